import itertools

import numpy as np
import pytest

import recordio as rio
from tests.features.cases import exact

R = rio.RaggedFeature
KEYED = [R.RowSplits, R.RowLengths, R.RowStarts, R.RowLimits, R.ValueRowIds]
NESTED = rio.Ragged(rio.Ragged([1, 2, 3], [0, 1, 3, 3]), [0, 3])
SPARSE = {"x": rio.SparseFeature("i", "v", "int64", 3)}


def random_column(rng, partitions, size):
    splits = [np.cumsum([0, *rng.integers(0, 4, size)])]
    for partition in partitions:
        uniform = isinstance(partition, R.UniformRowLength)
        low, high = (2, 3) if uniform else (isinstance(partition, R.ValueRowIds), 3)
        splits.append(np.cumsum([0, *rng.integers(low, high, splits[-1][-1])]))
    column = rng.random(splits[-1][-1], np.float32)
    for rows in reversed(splits):
        column = rio.Ragged(column, rows)
    return column


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize("size", [0, 1, 7])
def test_every_stack_of_partitions_comes_back(depth, size):
    rng = np.random.default_rng(size)
    for kinds in itertools.product([*KEYED, None], repeat=depth):
        partitions = [kind(f"p{n}") if kind else R.UniformRowLength(2) for n, kind in enumerate(kinds)]
        features = {"x": R("float32", "v", partitions)}
        column = random_column(rng, partitions, size)
        records = rio.serialize_examples({"x": column}, features)
        parsed = rio.parse_example(records, features)
        assert parsed["x"].to_list() == column.to_list()
        assert rio.serialize_examples(parsed, features) == records


def test_every_kind_of_spec_together_with_shared_keys():
    stored = {"i": [[0, 2], [], [1]], "j": [[1, 0], [], [1]], "v": [["a", "b\0"], [], ["c"]], "n": [1, 2, 3]}
    records = rio.serialize_examples(stored)
    features = {
        "x": rio.SparseFeature(["i", "j"], "v", bytes, [3, 2]),
        "v": rio.VarLenFeature(bytes),
        "also": R("int64", "i"),
        "n": rio.FixedLenSequenceFeature([], "int64", allow_missing=True),
    }
    assert rio.serialize_examples(rio.parse_example(records, features), features) == records


def test_sparse_entries_may_come_in_any_order():
    records = rio.serialize_examples({"x": rio.Sparse([[1, 2], [0, 1]], [7, 8], [3, 3])}, SPARSE)
    expected = rio.Sparse([[0, 1], [1, 2]], [8, 7], [3, 3])
    assert exact(rio.parse_example(records, SPARSE)) == exact({"x": expected})


def test_the_sparse_corpus_file_comes_back(corpus):
    path = corpus / "ex_gdmix_sparse.tfrecord"
    records, features = list(rio.read_records(path)), rio.infer_features(path)
    columns = rio.parse_example(records, features)
    assert exact(rio.parse_example(rio.serialize_examples(columns, features), features)) == exact(columns)


@pytest.mark.parametrize(
    ("columns", "features", "error", "message"),
    [
        ({"x": NESTED}, None, TypeError, r"serialize_examples\(columns, features\)"),
        ({"x": NESTED}, {"x": R("int64", "v", [R.ValueRowIds("p")])}, ValueError, "would lose"),
        ({"x": NESTED}, {"x": R("int64", "v", [R.UniformRowLength(1)])}, ValueError, "length is not 1"),
        ({"x": NESTED.values}, {"x": R("int64", "v", [R.RowLengths("p")])}, TypeError, "each partition"),
        ({"x": [[1]]}, SPARSE, TypeError, "must be a Sparse"),
        ({"x": rio.Sparse([[0, 0]], [1], [1, 4])}, SPARSE, ValueError, "expected rows of"),
        ({"x": rio.Sparse([[1, 0]], [1], [1, 3])}, SPARSE, ValueError, "outside its 1 rows"),
        (
            {"x": rio.Sparse([[0, 0]], [1], [1, 3]), "v": [2]},
            SPARSE,
            ValueError,
            'different values under "v"',
        ),
        ({"x": [1]}, {"x": rio.FixedLenFeature([], "float32")}, ValueError, "do not fit.*expected float32"),
    ],
)
def test_columns_that_would_not_come_back_are_rejected(columns, features, error, message):
    with pytest.raises(error, match=message):
        rio.serialize_examples(columns, features)
