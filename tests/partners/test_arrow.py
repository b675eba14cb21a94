import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import recordio as rio

COLUMNS = {"id": [2**62 + 1, None, 3], "name": ["Rex", "é" * 20, None], "xs": [[0.5, 1.5], [], None]}


@pytest.fixture
def path(tmp_path):
    return rio.arrow.write(pa.table(COLUMNS), tmp_path / "pets")[0]


def test_pandas(path):
    frame = rio.arrow.read(path).read_pandas(types_mapper=pd.ArrowDtype)
    assert frame["id"][0] == 2**62 + 1
    assert rio.arrow.serialize(frame) == list(rio.read_records(path))


def test_a_pandas_index_is_stored_only_if_it_has_a_name():
    frame = pd.DataFrame({"kind": pd.Categorical(["a", "b", "a"]), "x": [0.1, np.nan, 2.0]}).iloc[[2, 0, 1]]
    rows = [{"kind": "a", "x": 2.0}, {"kind": "a", "x": 0.1}, {"kind": "b"}]
    assert rio.arrow.serialize(frame) == list(map(rio.serialize_example, rows))
    assert rio.arrow.serialize(frame.set_index("kind")) == list(map(rio.serialize_example, rows))


def test_ids_that_pandas_made_floats_are_not_rounded():
    with pytest.raises(ValueError, match='column "id", row 0'):
        rio.arrow.serialize(pd.DataFrame({"id": [123456789, None]}))


def test_polars(path):
    frame = pl.DataFrame(rio.arrow.read(path))
    assert frame.to_dict(as_series=False) == COLUMNS
    assert rio.arrow.serialize(frame) == list(rio.read_records(path))
    assert rio.arrow.serialize(frame.cast({"name": pl.Categorical})) == list(rio.read_records(path))
    tags = pl.DataFrame({"tags": [["a", "b"], None, ["c"]]})
    assert rio.arrow.serialize(tags) == rio.arrow.serialize(tags.to_arrow())


def test_duckdb(path):
    query = duckdb.from_arrow(rio.arrow.read(path)).query("pets", "SELECT id FROM pets WHERE len(xs) = 2")
    assert rio.arrow.serialize(query) == [rio.serialize_example({"id": 2**62 + 1})]


def test_an_error_reaches_the_query(path):
    with open(path, "ab") as file:
        file.write(b"junk")
    with pytest.raises(duckdb.Error, match="pets, record 3"):
        duckdb.from_arrow(
            rio.arrow.read(path, rio.arrow.infer_schema(path, limit=1), columns=["id"])
        ).fetchall()


def test_hugging_face_datasets(path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    assert datasets.Dataset(rio.arrow.read(path).read_all()).to_dict() == COLUMNS
