"""Under any damage and any split, a job sees the records that `read_records` gives."""

import os
import tempfile

import fsspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recordio as rio
from tests.faults.damage import damages
from tests.faults.injection import InlineExecutor
from tests.records.frames import frames

# Payloads that hold valid frames can mislead a reader that starts in the middle of a file.
PAYLOADS = st.binary(max_size=40) | st.lists(st.binary(max_size=8), min_size=1, max_size=3).map(frames)


@pytest.fixture(autouse=True)
def _no_sync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def copy(path, split_bytes, **options):
    return rio.map_records(
        bytes,
        path,
        path + "-out",
        executor=InlineExecutor(),
        split_bytes=split_bytes,
        progress=False,
        **options,
    )


@pytest.mark.filterwarnings("ignore:ignoring .*idx")
@pytest.mark.parametrize("protocol", ["file", "memory"])
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(PAYLOADS, min_size=1, max_size=20),
    st.lists(damages, max_size=3),
    st.integers(1, 8),
    st.booleans(),
)
def test_a_job_sees_what_a_reader_sees(protocol, records, changes, parts, index):
    with tempfile.TemporaryDirectory() as folder:
        path, data = f"{protocol}://{folder}/in", frames(records)
        with rio.RecordWriter(path, index=index) as writer:
            writer.write_many(records)
        for change in changes:
            data = change(data)
        fsspec.filesystem(protocol).pipe_file(path, data)
        expected_errors, errors = [], []
        expected = list(rio.read_records(path, on_corrupt=expected_errors.append))
        result = copy(path, len(data) // parts + 1, on_corrupt=errors.append)
        assert list(rio.read_records(result.paths)) == expected
        assert sorted((e.offset, e.length) for e in errors) == [(e.offset, e.length) for e in expected_errors]
        assert (result.read, result.errors) == (len(expected), len(errors))


@pytest.mark.parametrize("protocol", ["file", "memory"])
def test_a_zeroed_sector_in_an_indexed_file(tmp_path, protocol):
    path, records = f"{protocol}://{tmp_path}/in", [b"%08d" % n + bytes(92) for n in range(10_000)]
    with rio.RecordWriter(path, index=True) as writer:
        writer.write_many(records)
    data = frames(records)
    fsspec.filesystem(protocol).pipe_file(path, data[:40960] + bytes(4096) + data[45056:])
    result = copy(path, 400_000, on_corrupt=lambda error: None)
    assert (len(result.paths), result.errors) == (3, 1)
    assert list(rio.read_records(result.paths)) == records[:353] + records[389:]
