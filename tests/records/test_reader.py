import bz2
import gzip
import io
import lzma
import pickle
import random
import tarfile
import tracemalloc
import zipfile
from itertools import accumulate

import fsspec
import pytest

import recordio as rio
from recordio.records.reader import read_blocks
from tests.records.frames import CODECS, Trickle, flip, frames, header, random_records, skipping, until_error

SMALL = random_records([5, 0, 31, 1, 12])
BOUNDS = [0, *accumulate(len(record) + 16 for record in SMALL)]
LONG = random_records([60_000] * 30 + [5, 3_000_000] + [20_000] * 50)
MIXED = random_records([3, 20_000, 70_000, 0, 16_383, 16_384, 300_000, *[900] * 700, 40_000, 7])
SOURCES = pytest.mark.parametrize("source", [io.BytesIO, Trickle])


def test_frames_that_tensorflow_wrote():
    data = bytes.fromhex("0000000000000000 29039807 d8ea82a2 0300000000000000 b099490e 616263 6e57f121")
    assert list(rio.read_records(io.BytesIO(data))) == [b"", b"abc"]


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("records", [[], [b""], SMALL, MIXED], ids=["none", "empty", "small", "mixed"])
def test_contents_decide_the_compression(tmp_path, either_way, codec, records):
    path = tmp_path / ("data.gz" if codec is None else "data.tfrecord")
    path.write_bytes(CODECS[codec](frames(records)))
    assert list(rio.read_records(path)) == records
    assert list(rio.read_records(path, compression=codec and codec.upper())) == records
    assert list(rio.read_records(Trickle(path.read_bytes(), 4099))) == records
    assert rio.count_records(path) == len(records)


@pytest.mark.parametrize("size", [559_903, 40_056])
def test_a_length_that_spells_a_compression_magic(size):
    records = random_records([size, 4])
    assert list(rio.read_records(io.BytesIO(frames(records)))) == records
    if size == 40_056:
        assert skipping(io.BytesIO(flip(frames(records), 9)))[0] == records[1:]


@pytest.mark.parametrize(("stored", "asked"), [("gzip", None), (None, "gzip"), ("zlib", "gzip")])
def test_a_wrong_explicit_compression_is_named(stored, asked):
    with pytest.raises(rio.CorruptRecordError, match=f"compression={asked!r}"):
        list(rio.read_records(io.BytesIO(CODECS[stored](frames(SMALL))), compression=asked))


@pytest.mark.parametrize("scheme", ["file", "memory"])
def test_a_long_file_of_large_records(tmp_path, scheme):
    url, data = f"{scheme}://{tmp_path}/a", frames(LONG)
    fsspec.filesystem(scheme).pipe(url, data)
    assert list(rio.read_records(url)) == LONG
    fsspec.filesystem(scheme).pipe(url, flip(flip(data, 70_000), 2_097_152)[:-1])
    assert skipping(url)[0] == LONG[:1] + LONG[2:31] + LONG[32:-1]


def test_arguments_are_checked_at_the_call():
    with pytest.raises(ValueError, match="compression must be"):
        rio.read_records(io.BytesIO(), compression="lz4")
    with pytest.raises(ValueError, match="on_corrupt must be"):
        rio.read_records(io.BytesIO(), on_corrupt="ignore")


def test_blocks_say_where_records_lie():
    blocks = list(read_blocks(io.BytesIO(frames(MIXED))))
    assert [o for block in blocks for o in block.offsets] == [0, *accumulate(len(r) + 16 for r in MIXED[:-1])]
    assert [block.first for block in blocks] == [0, *accumulate(len(block.records) for block in blocks[:-1])]


@SOURCES
def test_every_cut(source):
    for cut in range(BOUNDS[-1]):
        whole = sum(bound <= cut for bound in BOUNDS[1:])
        records, error = until_error(source(frames(SMALL)[:cut]))
        assert records == SMALL[:whole]
        assert (error and (error.record, error.offset)) == (None if cut in BOUNDS else (whole, BOUNDS[whole]))


@SOURCES
def test_every_flipped_bit(source):
    for at in range(BOUNDS[-1]):
        hit = sum(bound <= at for bound in BOUNDS[1:])
        for bit in range(8):
            damaged = flip(frames(SMALL), at, bit)
            records, error = until_error(source(damaged))
            assert (records, error.record, error.offset) == (SMALL[:hit], hit, BOUNDS[hit])
        records, errors = skipping(source(damaged))
        assert records == SMALL[:hit] + SMALL[hit + 1 :]
        assert [(e.offset, e.length) for e in errors] == [(BOUNDS[hit], len(SMALL[hit]) + 16)]


@pytest.mark.parametrize("tail", [b"\0", bytes(11), bytes(12), bytes(100_000), b"\n", b"junk" * 9])
def test_trailing_bytes(tail):
    records, errors = skipping(io.BytesIO(frames(SMALL) + tail))
    assert records == SMALL
    assert [(error.offset, error.length) for error in errors] == [(BOUNDS[-1], len(tail))]


@pytest.mark.parametrize("seed", range(30))
def test_skipping_loses_only_what_was_hit(seed):
    rng = random.Random(seed)
    records = random_records([rng.choice([9, 300, 5000, 20_000, 90_000]) for _ in range(30)], seed)
    damage = [
        lambda f: flip(f, rng.randrange(len(f))),
        lambda f: f[: rng.randrange(1, len(f) - 3)],
        lambda f: f[rng.randrange(4, len(f)) :],
        lambda f: f[:14] + rng.randbytes(rng.randrange(1, 70_000)) + f[14:],
        lambda f: bytes(len(f)),
    ]
    hit = set(rng.sample(range(30), 6))
    data = b"".join(
        rng.choice(damage)(frames([r])) if i in hit else frames([r]) for i, r in enumerate(records)
    )
    valid = [record for i, record in enumerate(records) if i not in hit]
    for source in (io.BytesIO(data), Trickle(data, 10_007), io.BytesIO(gzip.compress(data, 1))):
        found, errors = skipping(source)
        assert found == valid
        assert sum(error.length for error in errors) == len(data) - len(frames(valid))


def test_skip_warns_with_what_was_lost(tmp_path):
    (tmp_path / "a").write_bytes(flip(frames(SMALL), BOUNDS[2] + 20))
    with pytest.warns(rio.RecordWarning, match=r"skipped 47 bytes at .*a, record 2, byte 37: .*checksum"):
        assert rio.count_records(tmp_path / "a", on_corrupt="skip") == 4


def test_errors_pickle():
    error = skipping(io.BytesIO(flip(frames(SMALL), 13)))[1][0]
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (rio.CorruptRecordError, str(error), vars(error))


def _archive(kind):
    output = io.BytesIO()
    if kind == "ZIP":
        with zipfile.ZipFile(output, "w") as archive:
            archive.writestr("a", frames(SMALL))
    else:
        with tarfile.open(fileobj=output, mode="w:gz") as archive:
            archive.addfile(tarfile.TarInfo("a"))
    return output.getvalue()


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 1\r\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>404</title>", "HTML"),
        (b'{"images": []}', "JSON"),
        (b"x^2,y\n1,2\n3,4\n5,6\n", "text"),
        (b"PAR1" + bytes(40), "Parquet"),
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "PNG"),
        (bz2.compress(frames(SMALL)), "bzip2"),
        (lzma.compress(frames(SMALL)), "xz"),
        (gzip.compress(gzip.compress(frames(SMALL))), "compressed twice"),
        (_archive("ZIP"), "ZIP"),
        (_archive("tar"), "tar"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_called_what_they_are(data, name):
    with pytest.raises(rio.CorruptRecordError, match=f"not a TFRecord file but .*{name}"):
        list(rio.read_records(io.BytesIO(data)))


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(("length", "cause"), [(1 << 62, "max_record_bytes"), (2_000_000_000, "cut short")])
def test_a_huge_length_allocates_nothing(tmp_path, codec, length, cause):
    (tmp_path / "a").write_bytes(CODECS[codec](header(length) + bytes(1000)))
    tracemalloc.start()
    try:
        assert cause in str(until_error(tmp_path / "a")[1])
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_the_record_limit_is_adjustable(limits):
    limits.max_record_bytes = 30
    records, errors = skipping(io.BytesIO(frames(SMALL)))
    assert records == SMALL[:2] + SMALL[3:]
    assert "declares 31 bytes, over the limit recordio.limits.max_record_bytes = 30" in str(errors[0])


@pytest.mark.parametrize("codec", [None, "gzip"])
def test_memory_does_not_follow_the_file(tmp_path, codec):
    (tmp_path / "a").write_bytes(CODECS[codec](frames([bytes(1000)]) * 40_000))
    tracemalloc.start()
    try:
        assert rio.count_records(tmp_path / "a") == 40_000
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_damage_in_every_other_record():
    records, errors = skipping(io.BytesIO((frames([b"valid"]) + flip(frames([b"hit"]), 13)) * 2000))
    assert (records, len(errors)) == ([b"valid"] * 2000, 2000)


def test_records_that_swap_checksums_are_both_rejected():
    one, two = frames([b"one"]), frames([b"two"])
    records, errors = skipping(io.BytesIO(frames([b""]) + one[:-4] + two[-4:] + two[:-4] + one[-4:]))
    assert (records, len(errors)) == ([b""], 2)
