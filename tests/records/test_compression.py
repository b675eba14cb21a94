import gzip
import io
import zlib

import pytest

import recordio as rio
from tests.records.frames import CODECS, Trickle, flip, frames, random_records, skipping, until_error

RECORDS = [b"record %d " % i * (i % 7) for i in range(40)]
DATA = frames(RECORDS)

pytestmark = pytest.mark.usefixtures("either_way")
each_codec = pytest.mark.parametrize("codec", ["gzip", "zlib"])


@each_codec
@pytest.mark.parametrize("source", [io.BytesIO, Trickle])
def test_joined_streams_are_read_whole(codec, source):
    parts = [b"", DATA[:100], b"", DATA[100:105], DATA[105:], b""]
    assert list(rio.read_records(source(b"".join(map(CODECS[codec], parts))))) == RECORDS


@each_codec
def test_every_cut_is_noticed_after_all_that_inflates(codec):
    packed = CODECS[codec](DATA)
    for cut in range(1, len(packed)):
        records, error = until_error(io.BytesIO(packed[:cut]))
        assert error is not None
        assert records == until_error(io.BytesIO(zlib.decompressobj(47).decompress(packed[:cut])))[0]
        assert skipping(io.BytesIO(packed[:cut]))[0] == records


@each_codec
def test_no_flipped_bit_changes_a_record_silently(codec):
    packed = CODECS[codec](DATA)
    for at in range(len(packed)):
        records, error = until_error(io.BytesIO(flip(packed, at, at % 8)))
        # Damage can repeat an earlier frame whole, which only the stream's trailer reveals.
        assert set(records) <= set(RECORDS)
        assert error is not None or records == RECORDS


@each_codec
def test_a_bad_trailer_comes_after_every_record(codec):
    records, error = until_error(io.BytesIO(flip(CODECS[codec](DATA), len(CODECS[codec](DATA)) - 2)))
    assert records == RECORDS
    assert f"the {codec} stream is damaged" in str(error)


@each_codec
@pytest.mark.parametrize("junk", [b"\0", b"\0\0\0\0", b"trailing text"])
def test_junk_after_the_stream(codec, junk):
    records, errors = skipping(io.BytesIO(CODECS[codec](DATA) + junk))
    assert records == RECORDS
    assert ["is followed by bytes" in str(error) for error in errors] == [True]


@pytest.mark.parametrize("damage", [lambda m: m[: len(m) // 2], lambda m: flip(m, 12), lambda m: flip(m, 0)])
def test_skipping_finds_the_next_gzip_member(damage):
    members = [gzip.compress(frames(RECORDS[i : i + 10])) for i in range(0, 40, 10)]
    members[1] = damage(members[1])
    records, errors = skipping(io.BytesIO(b"".join(members)))
    assert (records[:10], records[-20:]) == (RECORDS[:10], RECORDS[20:])
    assert errors


def test_damage_deep_in_a_large_file(tmp_path):
    records = random_records([1000] * 3000)
    deflater = zlib.compressobj(wbits=31)
    valid = deflater.compress(frames(records[:2500])) + deflater.flush(zlib.Z_FULL_FLUSH)
    (tmp_path / "a").write_bytes(valid + b"\xff" * 100)
    found, error = until_error(tmp_path / "a")
    assert found == records[:2500]
    assert (error.record, error.offset) == (2500, 2500 * 1016)
