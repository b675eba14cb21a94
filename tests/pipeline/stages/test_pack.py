import numpy as np
import pytest

import recordio as rio
from tests.pipeline.data import SPEC, TOTAL


def test_keys_are_packed_together_and_nothing_is_lost():
    rng = np.random.default_rng(0)
    sizes = rng.integers(0, 9, (300, 2)).tolist()
    elements = [
        {"id": i, "x": np.full(a, i, np.int16), "y": np.full((b, 2), i)} for i, (a, b) in enumerate(sizes)
    ]
    rows = list(rio.pack({"x": 16, "y": 12})(elements, rng))
    assert sorted(np.concatenate([row["id"] for row in rows])) == list(range(300))
    assert np.mean([row["y_segment_ids"] > 0 for row in rows]) > 0.9
    for row in rows:
        assert (row["x"].dtype, row["y"].shape, row["x_positions"].dtype) == (np.int16, (12, 2), np.int32)
        for key in "xy":
            ids, positions = row[f"{key}_segment_ids"], row[f"{key}_positions"]
            assert not row[key][ids == 0].any()
            for segment, number in enumerate(row["id"], 1):
                np.testing.assert_array_equal(row[key][ids == segment], elements[number][key])
                assert positions[ids == segment].tolist() == list(range(len(elements[number][key])))


def test_rows_stack_and_scalars_are_ragged(plain):
    (batch,) = rio.dataset(plain, SPEC, group=rio.pack({"tags": 30}), batch_size=8)
    assert (batch["tags"].shape, sorted(batch["id"].values)) == ((3, 30), list(range(TOTAL)))


@pytest.mark.parametrize(
    ("lengths", "transform", "message"),
    [
        ({"tags": 2}, dict, "part0000, record 2: 'tags' has 3 values, which do not fit in a row of 2"),
        ({"tokens": 9}, dict, "lacks 'tokens'"),
        ({"tags": 9}, lambda e: {**e, "labels": e["tags"]}, "give pack a length for 'labels'"),
        ({"tags": 9}, lambda e: {**e, "tags_positions": 0}, "which pack adds"),
        ({"tags": 9, "id": 9}, dict, "not a sequence"),
        ({"tags": 9}, lambda e: e["tags"], "takes dicts"),
    ],
)
def test_what_cannot_be_packed_is_an_error(plain, lengths, transform, message):
    with pytest.raises(ValueError, match=message):
        list(rio.dataset(plain, SPEC, transform=transform, group=rio.pack(lengths), on_corrupt="skip"))


@pytest.mark.parametrize(("lengths", "error"), [(8, TypeError), ({}, TypeError), ({"x": 0}, ValueError)])
def test_bad_lengths(lengths, error):
    with pytest.raises(error):
        rio.pack(lengths)


def test_a_row_has_the_dtype_that_joining_its_pieces_gives():
    text = np.dtypes.StringDType() if hasattr(np.dtypes, "StringDType") else object  # NumPy 1 lacks it.
    for piece in (np.array([1, 2], ">i4"), np.array(["a", "b"], text)):
        (row,) = rio.pack({"x": 5})([{"x": piece}] * 2, np.random.default_rng(0))
        expected = np.concatenate([piece, piece])
        assert (row["x"].dtype, row["x"][:4].tolist()) == (expected.dtype, expected.tolist())
