"""Records as Apache Arrow tables, for pandas, Polars, DuckDB and cluster engines. Needs the `arrow` extra."""

from recordio.extras import require

require("pyarrow", "recordio.arrow")

from recordio.arrow.reading import infer_schema, read  # noqa: E402
from recordio.arrow.writing import serialize, write  # noqa: E402

__all__ = ["infer_schema", "read", "serialize", "write"]
