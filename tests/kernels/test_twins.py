"""Each kernel gives the bits of its NumPy twin. Parsing and images are tested with their callers."""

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
