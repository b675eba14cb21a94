"""How a file's large records are read changes neither the records nor the errors."""

import io
import os
import random
import threading
import tracemalloc

import pytest

import recordio as rio
from recordio.records import huge, scanner
from tests.platforms import needs_fork
from tests.records.frames import flip, frames, random_records, skipping, until_error

HUGE = 30_000
SIZES = [HUGE, 40_000, 50_000, 35_000, 10, HUGE - 1, 20_000, 300_000, 31_000, 0, 17_000, 45_000, HUGE]


@pytest.fixture
def smaller_threshold(monkeypatch):
    monkeypatch.setattr(huge, "HUGE_RECORD", HUGE)
    monkeypatch.setattr(scanner, "HUGE_RECORD", HUGE)


def damaged(data, rng):
    starts = [len(frames(random_records(SIZES[:count]))) for count in range(len(SIZES))]
    at = rng.choice([rng.randrange(len(data)), rng.choice(starts) + rng.randrange(-4, 12)]) % len(data)
    return rng.choice([flip(data, at), data[:at], data[:at] + data[at + 12 :], data[:at] + b"x" + data[at:]])


def described(error):
    return error and (error.reason, error.record, error.offset, error.length)


@pytest.mark.usefixtures("both_routes")
@pytest.mark.parametrize("are_huge", [False, True])
def test_a_damaged_file_reads_as_its_bytes_in_memory_do(tmp_path, request, monkeypatch, are_huge):
    monkeypatch.setattr("recordio.records.reader._THREAD_BYTES", 0)
    if are_huge:
        request.getfixturevalue("smaller_threshold")
    rng, path, whole = random.Random(0), tmp_path / "data", frames(random_records(SIZES))
    for data in (whole, *(damaged(whole, rng) for _ in range(40))):
        path.write_bytes(data)
        (found, error), (expected, expected_error) = until_error(path), until_error(io.BytesIO(data))
        assert (found, described(error)) == (expected, described(expected_error))
        (found, errors), (expected, expected_errors) = skipping(path), skipping(io.BytesIO(data))
        assert (found, [*map(described, errors)]) == (expected, [*map(described, expected_errors)])


@pytest.fixture
def written(tmp_path):
    records = random_records([huge.HUGE_RECORD + number for number in range(6)])
    (tmp_path / "data").write_bytes(frames(records))
    return tmp_path / "data", records


def test_parts_and_saved_states_start_at_the_right_record(written):
    path, records = written
    parts = rio.split_files(path, 2 * huge.HUGE_RECORD + 1000)
    assert [record for part in parts for record in rio.read_records(part)] == records
    first, second = iter(rio.dataset(path)), iter(rio.dataset(path))
    assert [next(first), next(first)] == records[:2]
    second.load_state_dict(first.state_dict())
    assert list(first) == list(second) == records[2:]


def test_a_record_over_the_limit_is_refused(written, limits):
    path, records = written
    limits.max_record_bytes = len(records[2])
    found, error = until_error(path)
    assert found == records[:3]
    assert "max_record_bytes" in error.reason


def test_a_file_that_is_cut_during_the_read_is_reported_as_changed(written):
    path, _ = written
    reader = rio.read_records(path)
    next(reader)
    os.truncate(path, 4 * huge.HUGE_RECORD)
    with pytest.raises(rio.FileChangedError):
        list(reader)


def test_records_too_large_to_read_ahead_take_twice_their_size(written, monkeypatch):
    path, records = written
    monkeypatch.setattr(huge, "_AHEAD_BYTES", huge.HUGE_RECORD - 1)
    monkeypatch.setattr("recordio.records.reader.warm_heap", lambda: None)
    tracemalloc.start()
    try:
        sizes = [len(record) for record in rio.read_records(path)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sizes == list(map(len, records))
    assert peak < 2.5 * huge.HUGE_RECORD


def test_leaving_the_loop_ends_the_threads(written):
    before = set(threading.enumerate())
    reader = rio.read_records(written[0])
    next(reader)
    del reader
    assert set(threading.enumerate()) <= before


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_reads_on(written):
    path, records = written
    reader = rio.read_records(path)
    next(reader)
    if not (child := os.fork()):
        try:
            os._exit(list(reader) != records[1:])
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
