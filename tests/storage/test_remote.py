import io
import tarfile
import threading
import zipfile

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import recordio as rio
from recordio.storage import prefetch, remote, retry
from recordio.storage.files import expand
from tests.records.frames import frames, random_records, skipping

RECORDS = random_records([1008] * 3000)


@pytest.fixture
def put(tmp_path):
    def put(data, name="a"):
        fsspec.filesystem("memory").pipe(f"{tmp_path}/{name}", data)
        return f"memory://{tmp_path}/{name}"

    return put


@pytest.mark.parametrize("count", [10, 3000])
def test_a_file_that_is_replaced(put, monkeypatch, count):
    monkeypatch.setattr(remote, "_REQUEST_BYTES", 1 << 20)
    url = put(frames(RECORDS))
    source, files = rio.RecordSource(url), expand(url.removesuffix("a"))
    stream = files[0].open()
    assert (stream.read(1 << 20), source[5]) == (frames(RECORDS)[: 1 << 20], RECORDS[5])
    put(frames(RECORDS[::-1][:count]))
    for read in (lambda: stream.read(1), lambda: source[5], lambda: source[5:7].__getitems__([0, 1])):
        with pytest.raises(rio.FileChangedError):
            read()
    with pytest.raises(rio.FileChangedError):
        skipping(files)


@pytest.mark.parametrize("method", ["info", "ls", "cat_file"])
def test_every_kind_of_request_is_retried(put, monkeypatch, method):
    url, failures, real = put(frames([b"a"])), [TimeoutError()] * 2, getattr(MemoryFileSystem, method)

    def flaky(*arguments, **options):
        if failures:
            raise failures.pop()
        return real(*arguments, **options)

    monkeypatch.setattr(retry, "DELAYS", (0, 0))
    monkeypatch.setattr(MemoryFileSystem, method, flaky)
    assert (list(rio.read_records(url.removesuffix("a"))), failures) == ([b"a"], [])


def test_a_store_without_ranges_of_its_own_does_not_read_ahead(put, monkeypatch):
    data, fetched = frames(RECORDS), []
    source = rio.RecordSource(put(data))

    class Buffered(fsspec.spec.AbstractBufferedFile):
        def _fetch_range(self, start, end):
            fetched.append(end - start)
            return data[start:end]

    monkeypatch.setattr(MemoryFileSystem, "cat_file", fsspec.AbstractFileSystem.cat_file)
    monkeypatch.setattr(MemoryFileSystem, "_open", lambda *a, **k: Buffered(*a, **k))
    assert (source[5], fetched) == (RECORDS[5], [1024])


def test_an_object_that_is_decompressed_in_transit_is_rejected(put, monkeypatch):
    url, info = put(frames([b"a"])), MemoryFileSystem.info
    monkeypatch.setattr(MemoryFileSystem, "info", lambda *args: {**info(*args), "contentEncoding": "gzip"})
    with pytest.raises(rio.UnsupportedFormatError, match="Content-Encoding"):
        rio.read_records(url)


def write_archive(path, kind, data):
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a", data)
    else:
        with tarfile.open(path, "w") as archive:
            member = tarfile.TarInfo("a")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return f"{kind}://a::{path}"


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_members_of_archives(tmp_path, kind):
    records = RECORDS[:400]
    url = write_archive(tmp_path / f"x.{kind}", kind, frames(records))
    assert expand(url)[0].name == url
    assert list(rio.read_records([url, url])) == records * 2
    assert rio.RecordSource(url).__getitems__(range(400)) == records
    assert rio.build_index(url, index_dir=tmp_path) == [str(tmp_path / "a.idx")]
    with pytest.raises(ValueError, match="index_dir"):
        rio.build_index(url)
    before = expand(url)[0].signature()
    write_archive(tmp_path / f"x.{kind}", kind, frames(records[::-1]))
    assert expand(url)[0].signature() != before


def test_prefetching_is_bounded_and_keeps_order_and_errors(put, monkeypatch):
    monkeypatch.setattr(prefetch, "_MAX_BYTES", 3 * 1024)
    files = expand([put(frames([RECORDS[number]]), f"{number}") for number in range(9)])
    started, download = [], prefetch._download
    monkeypatch.setattr(prefetch, "_download", lambda file: started.append(file) or download(file))
    put(b"", "7")
    records = rio.read_records(files)
    for number in range(7):
        assert next(records) == RECORDS[number]
        assert len(started) <= number + 4
    with pytest.raises(rio.FileChangedError):
        next(records)


def test_a_large_file_is_read_ahead_by_a_fixed_amount(monkeypatch):
    monkeypatch.setattr(prefetch, "_PIECE_BYTES", 10)
    ahead = threading.Event()

    class Source(io.BytesIO):
        size = 256

        def read(self, size):
            data = super().read(size)
            if self.tell() == 40:
                ahead.set()
            return data

    source = Source(bytes(range(256)))
    stream = prefetch.ReadAhead(source, 0, 200)
    assert stream.read(1) == b"\0"
    assert ahead.wait(30)
    assert source.tell() == 40
    stream.seek(195)
    assert [stream.read(9), stream.read(2)] == [bytes(range(195, 200)), bytes([200, 201])]
    stream.close()
