"""An array from `flat_map` gives the batches that a list of its rows gives."""

import numpy as np
import pytest

import recordio as rio

N = {"n": rio.FixedLenFeature([], "int64")}


def pairs(element):
    return np.arange(element["n"] % 4 * 2).reshape(-1, 2) + 10 * element["n"]


def scalars(element):
    return pairs(element).ravel()


def columns(element):
    return pairs(element).T.astype(">f4")[:, :1].repeat(3, 1) if element["n"] % 4 else np.empty((0, 3))


def mixed_dtypes(element):
    return pairs(element).astype("u1" if element["n"] < 20 else "f4")


def mixed_kinds(element):
    return list(pairs(element)) if element["n"] % 7 == 3 else pairs(element)


class AsList:
    def __init__(self, function):
        self.function = function

    def __call__(self, element):
        return list(self.function(element))


@pytest.fixture
def path(tmp_path):
    with rio.RecordWriter(tmp_path / "data") as writer:
        writer.write_many(rio.serialize_examples({"n": np.arange(60)}))
    return tmp_path / "data"


def described(batches):
    return [(batch.dtype, batch.flags.c_contiguous, batch.tolist()) for batch in batches]


@pytest.mark.parametrize("function", [pairs, scalars, columns, mixed_dtypes, mixed_kinds])
@pytest.mark.parametrize("workers", [0, 2])
def test_batches_and_resuming(path, function, workers):
    expected = described(rio.dataset(path, N, flat_map=AsList(function), batch_size=7))
    data = rio.dataset(path, N, flat_map=function, batch_size=7, num_workers=workers)
    assert described(data) == expected
    for steps in (1, 2, 5):
        first, second = iter(data), iter(data)
        head = [next(first) for _ in range(steps)]
        second.load_state_dict(first.state_dict())
        assert described([*head, *second]) == expected


@pytest.mark.parametrize("options", [{"worker_type": "process", "num_workers": 1}, {"padded_shapes": [3]}])
def test_processes_and_padding(path, options):
    found, expected = (
        rio.dataset(path, N, flat_map=f, batch_size=7, **options) for f in (pairs, AsList(pairs))
    )
    assert described(found) == described(expected)


def test_a_reused_buffer_is_copied(path):
    buffer = np.zeros((2, 1), np.int64)

    def overwrite(element):
        buffer[:] = element["n"]
        return buffer

    (batch,) = rio.dataset(path, N, flat_map=overwrite, batch_size=120, num_workers=2)
    assert batch.ravel().tolist() == np.arange(60).repeat(2).tolist()


def test_rows_of_another_shape_name_their_record(path):
    data = rio.dataset(path, N, flat_map=lambda e: np.zeros((2, 1 + (e["n"] == 5))), batch_size=16)
    with pytest.raises(ValueError, match="shapes") as caught:
        list(data)
    assert "record 5" in f"{caught.value} {getattr(caught.value, '__notes__', '')}"
