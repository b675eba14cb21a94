"""Each kernel gives the bits of its NumPy version. Parsing and images are tested with their callers."""

import os
import random

import numpy as np
import pytest
from crc32c import crc32c

import recordio as rio
from recordio.features.wire import varints
from recordio.records import framing
from recordio.records.riegeli.highway import highway_hash


@pytest.fixture
def both(use_kernels):
    def run(function):
        results = []
        for on in (False, True):
            use_kernels(on)
            results.append(function())
        assert results[0] == results[1]
        return results[0]

    return run


def test_frames_of_every_size_around_the_crc_stripes(both):
    rng = random.Random(0)
    payloads = [rng.randbytes(size) for size in (*range(40), *range(1528, 1546), 3072, 3079, 70_001)]
    data = both(lambda: framing.join(payloads))
    bounds = both(lambda: framing.split(data, 0, len(data)).tolist())
    assert np.diff(bounds).tolist() == [len(payload) + 16 for payload in payloads]


def test_splitting_stops_at_any_changed_byte_and_at_any_cut(both):
    data = framing.join([b"", b"one", bytes(20), b"four"])
    whole = framing.split(data, 0, len(data)).tolist()
    for at in range(len(data)):
        before = [bound for bound in whole if bound <= at]
        assert both(lambda at=at: framing.split(data[:at], 0, len(data)).tolist()) == before
        for flip in (1, 0x80):
            changed = data[:at] + bytes([data[at] ^ flip]) + data[at + 1 :]
            assert both(lambda changed=changed: framing.split(changed, 0, len(data)).tolist()) == before


@pytest.mark.parametrize("length", [2**31, 2**62, 2**63, 2**64 - 16, 2**64 - 1])
def test_a_valid_header_with_a_huge_length_reads_nothing_beyond_the_data(both, length):
    data = framing.join([b"x"]) + framing.header(length) + bytes(30)
    assert both(lambda: framing.split(data, 0, len(data)).tolist()) == [0, 17]


def test_the_crc_tables_stand_in_for_the_instruction():
    from recordio.kernels import compiler, crc

    add_word = compiler.helper(crc._add_word_by_tables)
    for seed in range(20):
        data = random.Random(seed).randbytes(8)
        register = add_word(np.uint64(0xFFFFFFFF), np.frombuffer(data, "<u8")[0])
        assert register ^ 0xFFFFFFFF == crc32c(data)


def test_highway_hash(both):
    data = random.Random(0).randbytes(300)
    assert len(set(both(lambda: [highway_hash(data[:size]) for size in range(300)]))) == 300


def test_varints_of_every_width(both):
    edges = [sign * (1 << bits) + step for bits in range(63) for sign in (1, -1) for step in (-1, 0, 1)]
    numbers = np.array(edges * 100)[::-1]
    both(lambda: [bytes(part) for part in varints(numbers)])


def test_serializing_columns(both):
    rng = random.Random(0)
    columns = {
        "id": np.arange(3000) ** 5,
        "tags": [[rng.randbytes(rng.randrange(9)) for _ in range(rng.randrange(4))] for _ in range(3000)],
        "text": [rng.randbytes(rng.randrange(300)) for _ in range(3000)],
        "x": np.ma.masked_less(np.random.default_rng(0).normal(size=3000), 0),
    }
    records = both(lambda: rio.serialize_examples(columns))
    assert records[7] == rio.serialize_example(
        {key: rows[7] for key, rows in columns.items() if rows[7] is not np.ma.masked}
    )


@pytest.mark.parametrize("lengths", [{"a": 9}, {"a": 12, "b": 9}])
def test_packing_chooses_the_same_rows(both, lengths):
    rng = np.random.default_rng(0)
    elements = [{key: rng.integers(1, 9, rng.integers(10)) for key in lengths} for _ in range(300)]
    rows = both(lambda: [row["a"].tolist() for row in rio.pack(lengths)(elements, rng)])
    assert np.sum(rows) == sum(element["a"].sum() for element in elements)


def test_following_headers(both):
    data = framing.join([bytes(size) for size in range(200)])
    for changed in (
        data,
        data[:-1],
        data[:9000] + b"!" * 200 + data[9200:],
        data + framing.header(2**64 - 1),
    ):
        assert len(both(lambda changed=changed: framing.hop(changed))) > 100


@pytest.mark.parametrize("damaged", [False, True])
def test_a_shuffled_read_of_several_files(both, tmp_path, damaged):
    records = [b"%d" % number * (number % 7) for number in range(600)]
    with rio.ShardedWriter(tmp_path / "data", num_shards=3) as writer:
        writer.write_many(records)
    if damaged:
        shard = tmp_path / "data-00001-of-00003"
        shard.write_bytes(shard.read_bytes()[:-1] + b"!")

    def read():
        errors = []
        return list(rio.dataset(tmp_path, shuffle=True, seed=0, on_corrupt=errors.append)), list(
            map(str, errors)
        )

    found, errors = both(read)
    assert (len(found), len(errors)) == (600 - damaged, damaged)
    assert set(found) <= set(records)


def test_a_compiled_read_notices_a_file_that_was_cut(use_kernels, tmp_path):
    use_kernels(True)
    with rio.RecordWriter(tmp_path / "data") as writer:
        writer.write_many([b"x"] * 100)
    source = rio.RecordSource(tmp_path / "data")
    assert source.__getitems__(list(range(100))) == [b"x"] * 100
    os.truncate(tmp_path / "data", 170)
    with pytest.raises(rio.FileChangedError):
        source.__getitems__(list(range(100)))
