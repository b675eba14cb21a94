import functools
import io
import random

import brotli
import pyarrow
import pytest
import zstandard

import recordio as rio
from recordio.records.riegeli import framing, read_chunks, write_records
from recordio.records.riegeli.framing import frame
from recordio.records.riegeli.highway import highway_hash
from recordio.records.riegeli.simple import pack
from recordio.records.varint import varint

BLOCK = 65536
snappy = functools.partial(pyarrow.compress, codec="snappy", asbytes=True)
COMPRESSORS = {b"b": brotli.compress, b"z": zstandard.compress, b"s": snappy}


def simple(*records):
    return b"r", pack(records), len(records), sum(map(len, records))


def compressed(codec, values, declared=None):
    """A chunk of one record."""
    size = len(values) if declared is None else declared
    sizes = varint(len(varint(size))) + COMPRESSORS[codec](varint(size))
    return b"r", codec + varint(len(sizes)) + sizes + varint(size) + COMPRESSORS[codec](values), 1, size


def file_of(*chunks):
    data = frame(0, b"s")
    for chunk in chunks:
        data += frame(len(data), *chunk)
    return data


def read(data):
    items = list(read_chunks(io.BytesIO(data).read))
    records = [record for item in items if isinstance(item, tuple) for record in item[1]]
    return records, [item for item in items if isinstance(item, rio.CorruptRecordError)]


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


def test_the_signature_is_the_published_one():
    assert highway_hash(b"").to_bytes(8, "little").hex() == "e19f13c0e9b1c372"
    assert file_of().hex() == (
        "83af70d10d884a3f00000000000000004000000000000000"
        "91bac23c9287e1a90000000000000000e19f13c0e9b1c37273000000000000000000000000000000"
    )


@pytest.mark.parametrize("sizes", [[], [0], [0] * 70_000, [1, 1 << 20, 2], range(300)], ids=len)
def test_round_trip(sizes):
    records = list(map(random.Random(0).randbytes, sizes))
    file = io.BytesIO()
    write_records(file.write, iter(records))
    assert read(file.getvalue()) == (records, [])


def test_chunks_may_end_anywhere_near_a_block_boundary():
    for end in (-41, -40, -39, -1, 0, 1, 2):
        first = bytes(BLOCK - 109 + end)
        assert read(file_of(simple(first), simple(b"next"))) == ([first, b"next"], [])


@pytest.mark.parametrize("codec", COMPRESSORS)
@pytest.mark.parametrize("values", [b"", b"abc" * 1_000_000], ids=len)
def test_compressed_chunks(codec, values):
    assert read(file_of(compressed(codec, values))) == ([values], [])


def test_metadata_and_padding_are_skipped():
    assert read(file_of((b"m", b"notes"), simple(b"a"), (b"p", bytes(9)), (b"?",))) == ([b"a"], [])


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        ((b"t", b"any", 1, 1), "transposed"),
        ((b"?", b"any", 1, 1), "unknown type"),
        ((b"r", b"s\3\1\1a", 1, 1), "Snappy data is damaged"),
        ((b"r", b"?\1\1a", 1, 1), "unknown codec"),
        ((b"r", b"", 1, 1), "cut short"),
        ((b"r", b"\0" + b"\xff" * 20, 1, 1), "too long"),
        ((b"r", pack([b"a"]), 2, 1), "cut short"),
        ((b"r", pack([b"a", b""]), 1, 1), "do not match"),
        ((b"r", pack([b"a"]) + b"b", 1, 2), "do not match"),
        ((b"r", b"b\5\1\xff\xff\xff\xff", 1, 1), "bad Brotli"),
        ((b"r", b"z\5\1junk", 1, 1), "bad Zstandard"),
        ((b"r", b"z\1\x7f", 1, 1), "at most 10"),
        *((compressed(codec, bytes(1200 << 10), 3), "does not expand") for codec in COMPRESSORS),
        *((compressed(codec, b"a", 3), "does not expand") for codec in COMPRESSORS),
    ],
)
def test_an_unreadable_chunk_costs_only_itself(chunk, message):
    records, (error,) = read(file_of(chunk, simple(b"next")))
    assert (records, error.offset, error.length) == ([b"next"], 64, 40 + len(chunk[1]))
    assert message in error.reason


def test_every_flipped_bit_and_every_cut_inside_a_chunk_is_noticed():
    data = file_of(simple(b"one"), simple(b"two"))
    for position in range(1, len(data)):
        records, errors = read(flip(data, position))
        assert errors
        assert set(records) <= {b"one", b"two"}
        records, errors = read(data[:position])
        assert records == [b"one"] * (position >= 110)
        assert len(errors) == (position not in (64, 110))


@pytest.mark.parametrize(("size", "resumed"), [(BLOCK - 109, BLOCK), (BLOCK, BLOCK + 133)])
def test_block_headers_lead_past_a_damaged_chunk_header(size, resumed):
    records, (error,) = read(flip(file_of(simple(bytes(size)), simple(b"next")), 70))
    assert (records, error.offset, error.offset + error.length) == ([b"next"], 64, resumed)


def test_a_damaged_block_header_loses_no_record():
    data = flip(file_of(simple(bytes(2 * BLOCK)), simple(b"next")), BLOCK + 9)
    records, (error,) = read(data)
    assert (records, error.offset) == ([bytes(2 * BLOCK), b"next"], BLOCK)
    assert read(flip(data, 70))[0] == [b"next"]


def test_an_array_record_index_is_left_out_only_if_the_postscript_points_at_it():
    def postscript(offset):
        return simple(*[b"\x08" + varint(offset) + b"\x10" + varint(0x71930E704FDAE05E)] * 3)

    assert read(file_of(simple(b"one"), simple(b"index"), (b"p",), postscript(110))) == ([b"one"], [])
    assert read(file_of(simple(b"one"), postscript(110))) == ([b"one"], [])


def test_the_record_limit_costs_only_the_large_record(limits):
    limits.max_record_bytes = 3
    records, (error,) = read(file_of(simple(b"one", b"three", b"two")))
    assert records == [b"one", b"two"]
    assert "max_record_bytes" in error.reason


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ((2**63, 0, 0x172, 1), "max_record_bytes"),
        ((1, 0, 0x172, 2**63), "max_record_bytes"),
        ((2**30, 0, 0x172, 1), "ends inside"),
        ((0, highway_hash(b""), 2**63 | 0x72, 0), "ends inside"),
    ],
)
def test_huge_declared_sizes_are_rejected_unread(header, message):
    with pytest.raises(rio.CorruptRecordError, match=message):
        list(rio.read_records(io.BytesIO(file_of() + framing._pack_header(*header) + b"data")))
