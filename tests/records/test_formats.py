import bz2
import io
import struct
import sys
import tarfile

import pyarrow
import pytest

import recordio as rio
from tests.records.frames import Trickle, flip, frames, random_records, skipping

RECORDS = [b"%d" % number for number in range(50)] + random_records([100_000, 9])


def hadoop(data, block=70_000, piece=40_000, codec="snappy"):
    output = b""
    for start in range(0, len(data), block):
        values = data[start : start + block]
        output += struct.pack(">I", len(values))
        for at in range(0, len(values), piece):
            stored = pyarrow.compress(values[at : at + piece], codec, asbytes=True)
            output += struct.pack(">I", len(stored)) + stored
    return output


@pytest.mark.parametrize("source", [io.BytesIO, lambda data: Trickle(data, 999)])
@pytest.mark.parametrize("count", [1, 50, 52])
def test_hadoop_snappy_is_read(source, count):
    assert list(rio.read_records(source(hadoop(frames(RECORDS[:count])) + bytes(4)))) == RECORDS[:count]


def test_no_damage_to_hadoop_snappy_goes_unnoticed():
    data = hadoop(frames(RECORDS[:8]), block=85)
    for at in range(1, len(data)):
        records, errors = skipping(io.BytesIO(flip(data, at, at % 8)))
        assert set(records) <= set(RECORDS)
        assert errors or records == RECORDS[:8]
        records, errors = skipping(io.BytesIO(data[:at]))
        assert errors or records == RECORDS[:5]  # Cut between two blocks, and also between two records.


@pytest.mark.parametrize("size", [9, 90, 70_000])
def test_a_damaged_first_header_is_not_taken_for_hadoop_snappy(size):
    data = flip(flip(frames([bytes(size), b"next"]), 0, 0), 5, 0)
    data = data[:8] + b"\x80\x80\x04" + data[11:]  # A checksum that reads as a plausible Snappy size.
    records, (error,) = skipping(io.BytesIO(data))
    assert (records, error.length) == ([b"next"], size + 16)


def test_snappy_without_pyarrow_is_unsupported(monkeypatch):
    data = hadoop(frames(RECORDS))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    records, (error,) = skipping(io.BytesIO(data))
    assert (records, type(error)) == ([], rio.UnsupportedFormatError)
    assert "pip install pyarrow" in error.reason


def tar_of(data):
    output, member = io.BytesIO(), tarfile.TarInfo("a")
    member.size = len(data)
    with tarfile.open(fileobj=output, mode="w") as archive:
        archive.addfile(member, io.BytesIO(data))
    return output.getvalue()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (bz2.compress(frames(RECORDS)), "bzip2 data; decompress it"),
        (tar_of(frames(RECORDS)), "tar archive; unpack it"),
        (hadoop(frames(RECORDS[:50]), codec="lz4_raw"), "Hadoop's LZ4"),
        (b"SEQ\x06" + bytes(99), "SequenceFile"),
        (b"a,b\n1,2\n" * 999, "text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_one_error_that_says_what_to_do(data, words):
    records, (error,) = skipping(io.BytesIO(data))
    assert (records, type(error)) == ([], rio.UnsupportedFormatError)
    assert error.reason.startswith("unsupported")
    assert words in error.reason


def test_records_behind_stray_text_are_recovered():
    records, (error,) = skipping(io.BytesIO(b"a line of a log\n" * 40 + frames(RECORDS)))
    assert (records, type(error), error.length) == (RECORDS, rio.CorruptRecordError, 640)
