import io
import pickle
import random

import fsspec
import pytest

import recordio as rio
from recordio.records import boundaries
from recordio.records.reader import scan
from tests.records.array_record import array_record
from tests.records.frames import CODECS, flip, frames, random_records, skipping

RECORDS = random_records([0, 84, 1, 40_000, 300, 300, 20_000, 20_000, 7])


@pytest.fixture(params=["file", "memory"])
def store(request, tmp_path):
    def store(data):
        fsspec.filesystem(request.param).pipe(f"{tmp_path}/data", data)
        return f"{request.param}://{tmp_path}/data"

    return store


def places(errors):
    return [(error.path, error.offset, error.length, error.reason) for error in errors]


@pytest.mark.parametrize("split_bytes", [997, 20_016, 40_000])
def test_parts_are_accepted_wherever_files_are(store, split_bytes):
    parts = pickle.loads(pickle.dumps(rio.split_files(store(frames(RECORDS)), split_bytes)))
    assert len(parts) == -(-len(frames(RECORDS)) // split_bytes)
    assert max(part.num_bytes for part in parts) <= split_bytes
    assert max(len(pickle.dumps(part)) for part in parts) < 1000
    assert [record for part in parts for record in rio.read_records(part)] == RECORDS
    assert list(rio.RecordSource(parts)) == list(rio.dataset(parts)) == RECORDS
    assert sorted(rio.dataset(parts, shuffle=True)) == sorted(RECORDS)
    assert list(rio.read_records(rio.split_files(parts, 500))) == RECORDS


def test_a_part_has_the_records_that_start_in_it_and_resumes(store):
    records = [b"%084d" % number for number in range(10)]
    parts = rio.split_files(store(frames(records)), 250)
    assert [rio.count_records(part) for part in parts] == [3, 2, 3, 2]
    (block,) = scan(parts[2], recover=False, offset=600, number=1)
    assert (block.first, list(block.records)) == (1, records[6:8])
    assert len({part.signature() for part in parts}) == 4


def test_inference_over_a_part(store):
    parts = rio.split_files(store(frames([rio.serialize_example({key: 1}) for key in "ab"])), 30)
    assert [list(rio.infer_features(part)) for part in parts] == [["a"], ["b"]]


@pytest.mark.parametrize(
    "data", [b"", CODECS["gzip"](frames(RECORDS)), array_record(RECORDS), b"PAR1" + bytes(999)], ids=len
)
def test_other_files_stay_whole(store, data):
    (part,) = rio.split_files(store(data), 100)
    assert (part.byte_range, part.num_bytes) == (None, len(data))


def test_what_cannot_be_done(store):
    path = store(frames(RECORDS))
    with pytest.raises(ValueError, match="split_bytes"):
        rio.split_files(path, 0)
    with pytest.raises(ValueError, match="open file"):
        rio.split_files(io.BytesIO(), 1)
    parts = rio.split_files(path, 1000)
    with pytest.raises(ValueError, match="whole file"):
        rio.build_index(parts[0])
    store(frames(RECORDS[::-1]))
    with pytest.raises(rio.FileChangedError):
        skipping(parts[1])


def nested_payload(rng, depth=2):
    if not depth or rng.random() < 0.6:
        return rng.randbytes(rng.choice([0, 3, 30, 200]))
    inner = frames([nested_payload(rng, depth - 1) for _ in range(rng.randrange(1, 6))])
    return rng.randbytes(rng.choice([0, 5])) + inner[: rng.choice([None, -7])]


def damage(rng, data):
    at, size = rng.randrange(len(data)), rng.randrange(1, 150)
    cut = data[: at + 1]
    return rng.choice([flip(data, at), cut, cut + data[at + size :], cut + bytes(size) + data[at:]])


@pytest.mark.parametrize("chain_bytes", [None, 60], ids=["usual", "easily fooled"])
def test_parts_equal_the_whole_or_raise(tmp_path, monkeypatch, chain_bytes):
    if chain_bytes:
        monkeypatch.setattr(boundaries, "_LOCAL_CHAIN_BYTES", chain_bytes)
    path, rejected = tmp_path / "data", 0
    for seed in range(100):
        rng = random.Random(seed)
        data = frames([nested_payload(rng) for _ in range(rng.randrange(1, 12))])
        for _ in range(faults := rng.choice([0, 0, 1, 3])):
            data = damage(rng, data)
        path.write_bytes(data)
        expected, expected_errors = skipping(path)
        records, errors = [], []
        try:
            parts = rio.split_files(path, rng.choice([31, 100, 500]))
            records.extend(rio.read_records(parts, on_corrupt=errors.append))
        except rio.SplitError:
            rejected += 1
            assert faults or chain_bytes
            assert records == expected[: len(records)]
        else:
            assert (records, places(errors)) == (expected, places(expected_errors))
    assert 0 < rejected < 100 if chain_bytes else rejected < 8


def test_a_false_start_is_never_skipped(store):
    parts = rio.split_files(store(frames([b"a", frames([bytes(50_000)] * 60), b"z"])), 1_000_000)
    for read in (skipping, rio.RecordSource):
        with pytest.raises(rio.SplitError, match="read the file whole"):
            read(parts)
