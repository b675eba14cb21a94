import pickle

import numpy as np
import pytest

from recordio import Ragged, Sparse

ROWS = [[1, 2], [], [3], [4, 5, 6]]
NESTED = [[[1], [2, 3]], [], [[], [4]]]


@pytest.mark.parametrize("rows", [ROWS, NESTED])
@pytest.mark.parametrize(
    "index", [slice(1, 3), slice(-2, None), slice(3, 1), slice(None, None, -2), [2, 0, 0], []]
)
def test_selecting_rows_is_as_for_a_list(rows, index):
    ragged = Ragged.from_rows(rows if rows is ROWS else map(Ragged.from_rows, rows))
    assert ragged[index].to_list() == (rows[index] if isinstance(index, slice) else [rows[i] for i in index])
    assert pickle.loads(pickle.dumps(ragged)) == ragged


def test_single_rows():
    ragged = Ragged.from_rows(ROWS)
    assert (len(ragged), ragged.shape, ragged.dtype) == (4, (4, None), np.dtype(int))
    assert [row.tolist() for row in ragged] == [ragged[row].tolist() for row in range(-4, 0)] == ROWS
    with pytest.raises(IndexError, match="row 4 is out of range for 4 rows"):
        ragged[4]


def test_to_dense():
    nested = Ragged.from_rows(map(Ragged.from_rows, NESTED))
    assert nested.to_dense(9).tolist() == [[[1, 9], [2, 3]], [[9, 9], [9, 9]], [[9, 9], [4, 9]]]
    assert Ragged.from_rows([[b"a\0"], []]).to_dense().tolist() == [[b"a\0"], [b""]]
    assert Ragged.from_rows([[b"a"], []]).to_dense(b"\0").tolist() == [[b"a"], [b"\0"]]
    assert Ragged.from_rows([np.ones((1, 4)), np.ones((0, 4))]).to_dense().shape == (2, 1, 4)
    assert Ragged.from_rows([]).to_dense().shape == (0, 0)


@pytest.mark.parametrize("splits", [[], [1, 3], [0, 2], [0, 2, 1, 3], [0.0, 3.0]])
def test_bad_row_splits(splits):
    with pytest.raises(ValueError, match="row_splits"):
        Ragged([1, 2, 3], splits)


def test_a_ragged_does_not_pass_for_an_array():
    with pytest.raises(TypeError, match="to_dense"):
        np.asarray(Ragged.from_rows(ROWS))


def test_sparse_rows_stack():
    stacked = Sparse.from_rows([Sparse([[2]], [7], [3]), Sparse([], np.array([], int), [3])])
    assert stacked == Sparse([[0, 2]], [7], [2, 3])
    assert stacked.to_dense(-1).tolist() == [[-1, -1, 7], [-1, -1, -1]]


@pytest.mark.parametrize(
    ("indices", "message"), [([[0], [3]], "outside"), ([[0], [-1]], "outside"), ([[1], [1]], "repeated")]
)
def test_to_dense_loses_no_sparse_value(indices, message):
    with pytest.raises(ValueError, match=message):
        Sparse(indices, [1, 2], [3]).to_dense()


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([None, 1], [[1], [9], [3]]),
        ([2, 3], [[1, 2, 9], [9, 9, 9]]),
        ([4, -1], [[1, 2], [9, 9], [3, 9], [9, 9]]),
        ([1, 2], [[1, 2]]),
        ([3, 0], [[], [], []]),
    ],
)
def test_to_dense_pads_or_truncates_to_a_shape(shape, expected):
    rows = Ragged.from_rows([[1, 2], [], [3]])
    dense = rows.to_dense(9, shape=shape)
    assert dense.tolist() == expected
    assert not np.shares_memory(dense, rows.values)


@pytest.mark.parametrize("shape", [[3], [3, 2, 1], [3, -2]])
def test_to_dense_rejects_a_shape_that_cannot_fit(shape):
    with pytest.raises(ValueError, match="shape must have 2 sizes"):
        Ragged.from_rows([[1]]).to_dense(0, shape)
