import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import recordio as rio
from tests.features.writing.test_nulls import BIG, stored

VALUES = [BIG, None, -1]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(VALUES, dtype="Int64"),
        pd.Series(VALUES, dtype="int64[pyarrow]"),
        pd.Series(VALUES, dtype="Int64").astype("category"),
        pd.array(VALUES, dtype="Int64"),
        pd.Categorical(VALUES),
        pd.Series([[BIG], None, [-1]], dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
        pl.Series(VALUES),
        pl.Series([[BIG], None, [-1]]),
    ],
)
def test_integers_stay_integers_and_a_null_is_an_absent_feature(column):
    assert stored(column) == [("i", [BIG]), None, ("i", [-1])]


@pytest.mark.parametrize("column", [pd.Series(["a", None], dtype="string"), pl.Series(["a", None])])
def test_null_text(column):
    assert stored(column) == [("O", [b"a"]), None]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([[BIG, None]], dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
        pd.array([[BIG, None]], dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
        [pd.Series([BIG, None], dtype="Int64")],
        pl.Series([[BIG, None]]),
        pl.Series([[BIG, None]], dtype=pl.Array(pl.Int64, 2)),
    ],
)
def test_a_null_inside_a_list_is_an_error(column):
    with pytest.raises((TypeError, ValueError), match=r"null|None"):
        rio.serialize_examples({"x": column})
