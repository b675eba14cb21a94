"""Fuzzes index files: python fuzz/index.py -max_total_time=60

Whatever its index says, a file must give its own records.
"""

import tempfile
import warnings
from pathlib import Path

import atheris
from harness import fuzz

with atheris.instrument_imports(include=["recordio.records"]):
    import recordio as rio

RECORDS = [b"abc", b"", b"0123456789"]


def check(data):
    Path(f"{path}.idx").write_bytes(data)
    assert list(rio.RecordSource(path)) == RECORDS


if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", rio.RecordWarning)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "records")
        with rio.RecordWriter(path, index=True) as writer:
            writer.write_many(RECORDS)
        fuzz(check, [Path(f"{path}.idx").read_bytes()])
