"""Records and specs whose output is far larger, or smaller, than their bytes."""

import tracemalloc

import numpy as np
import pytest

import recordio as rio
from recordio.features.parsing.parse import make_parser

ROW_IDS = {"r": rio.RaggedFeature("int64", "v", [rio.RaggedFeature.ValueRowIds("ids")])}


def with_ids(*ids):
    return rio.serialize_example({"v": [1] * len(ids), "ids": ids})


def test_the_row_limit_applies_to_each_record_and_not_to_a_batch(limits):
    limits.max_tensor_elements = limits.max_empty_rows = 1001
    assert rio.parse_example([with_ids(1000)] * 50, ROW_IDS)["r"].row_lengths().tolist() == [1001] * 50


@pytest.mark.parametrize(
    ("ids", "empty"), [((3,), 3), ((0, 0, 4), 3), ((1, 2, 2, 5), 3), ((0, 1, 2, 3, 4), 0)]
)
def test_only_empty_rows_count_against_their_limit(limits, ids, empty):
    limits.max_empty_rows = empty
    rows = rio.parse_single_example(with_ids(*ids), ROW_IDS)["r"]
    assert rows.row_lengths().tolist() == np.bincount(ids).tolist()
    limits.max_empty_rows = empty - 1
    with pytest.raises(rio.ParseError, match=f"declares {empty} rows, over .*max_empty_rows"):
        rio.parse_single_example(with_ids(*ids), ROW_IDS)


@pytest.mark.parametrize("row_id", [2**28 - 2, 2**40, 2**63 - 1])
def test_a_huge_row_id_is_rejected_before_allocating(row_id):
    tracemalloc.start()
    block, errors = make_parser(ROW_IDS).parse_valid([with_ids(1), with_ids(row_id), with_ids(0)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert block.batch(0, 2)["r"].to_list() == [[[], [1]], [[1]]]
    assert [(row, error.key) for row, error in errors] == [(1, "ids")]
    assert "over the limit" in str(errors[0][1])
    assert peak < 1 << 20


def test_large_defaults_shorten_blocks():
    spec = rio.FixedLenFeature([16384], "float32", default_value=np.zeros(16384))
    assert make_parser(dict.fromkeys("abcd", spec)).block_records * 4 * 16384 * 4 <= 32 << 20


@pytest.mark.parametrize("shape", [[0], [2, 0]])
def test_a_context_feature_may_have_no_elements(shape):
    spec = {"k": rio.FixedLenFeature(shape, "int64")}
    records = [rio.serialize_example({"k": value}) for value in (np.zeros(0, int), None)]
    for record in records:
        assert rio.parse_single_sequence_example(record, spec)[0]["k"].shape == tuple(shape)
    assert rio.parse_sequence_example(records * 300, spec)[0]["k"].shape == (600, *shape)
    for values, message in [
        ({}, "absent"),
        ({"k": 1}, "has 1 values"),
        ({"k": np.zeros(0)}, "holds float32"),
    ]:
        with pytest.raises(rio.ParseError, match=message):
            rio.parse_sequence_example([rio.serialize_example(values)] * 600, spec)
