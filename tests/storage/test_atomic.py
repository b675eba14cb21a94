import builtins
import contextlib
import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import ClassVar

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.spec import AbstractBufferedFile

import recordio as rio
from recordio.storage.atomic import AtomicFile, remove_work_folder
from recordio.storage.stores import resolve
from tests.faults.injection import InlineExecutor
from tests.platforms import WINDOWS, needs_device_paths, needs_fcntl, needs_file_modes, needs_resource_limits
from tests.records.frames import frames

MEGABYTE = bytes(1 << 20)
WRITERS = [
    lambda path: rio.RecordWriter(f"{path}-00000-of-00001"),
    lambda path: rio.ShardedWriter(path),
    lambda path: rio.ShardedWriter(path, num_shards=1),
]


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def modes(folder):
    return {entry.stat().st_mode & 0o777 for entry in os.scandir(folder)}


def test_all_data_is_synced_before_the_rename(monkeypatch):
    synced = []
    with monkeypatch.context() as patch, AtomicFile("a") as file:
        patch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_size, os.path.exists("a"))))
        file.write(b"12345")
    assert synced == [(5, False)]


@pytest.mark.parametrize("make", WRITERS)
@needs_file_modes
def test_a_private_file_is_replaced_in_private(make):
    make("d/t").close()
    os.chmod("d/t-00000-of-00001", 0o600)
    with make("d/t"):
        assert (len(os.listdir("d")), modes("d")) == (2, {0o600})
    assert modes("d") == {0o600}


@pytest.mark.parametrize("inputs", [["in"], ["in", "in"]])
@needs_file_modes
def test_a_job_keeps_the_permissions_of_older_shards(inputs):
    def fn(record):
        assert os.stat("d/.t.job").st_mode & 0o007 == 0

    with rio.RecordWriter("in") as writer:
        writer.write(b"a")
    rio.ShardedWriter("d/t").close()
    os.chmod("d/t-00000-of-00001", 0o440)
    rio.map_records(fn, inputs, "d/t", executor=InlineExecutor(), overwrite=True)
    assert modes("d") == {0o440}


@pytest.mark.parametrize(
    "start",
    [
        *WRITERS,
        lambda path: rio.RecordWriter(path + "b" * 8, index=True),
        lambda path: rio.ShardedWriter(path[:-7], index=True),
        lambda path: rio.map_records(pytest.fail, "in", path, executor=InlineExecutor()),
    ],
)
def test_too_long_a_name_fails_at_the_start(start):
    with rio.RecordWriter("in") as writer:
        writer.write(b"a")
    with pytest.raises(OSError, match="too long"):
        start("d/" + "a" * 245)
    assert not list(Path("d").glob("*"))


@pytest.mark.parametrize("make", WRITERS)
def test_a_file_system_that_cannot_rename_fails_at_the_start(make, monkeypatch):
    def replace(source, target):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(OSError, match="s3://"):
        make("d/t")
    assert os.listdir("d") == []


def test_a_file_is_opened_once(monkeypatch):
    with rio.RecordWriter("a") as writer, monkeypatch.context() as patch:
        patch.setattr(builtins, "open", None)
        writer.write_many([MEGABYTE] * 3)
        writer.close()
    assert rio.count_records("a") == 3


@needs_resource_limits
def test_more_shards_than_descriptors():
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = max(map(int, os.listdir("/dev/fd"))) + 40
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, limits[1]))
    try:
        with rio.ShardedWriter("t", num_shards=allowed) as writer:
            writer.write_many([b"a"] * allowed)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert rio.count_records("t-*") == allowed


@needs_device_paths
def test_standard_output_that_is_a_file_is_written_in_place(tmp_path):
    (tmp_path / "in").write_bytes(frames([b"new"]))
    (tmp_path / "out").write_bytes(frames([b"old"]))
    with open("out", "ab") as output:
        command = [sys.executable, "-m", "recordio", "reshard", "in", "-o", "/dev/stdout"]
        subprocess.run(command, stdout=output, check=True)
    assert (tmp_path / "out").read_bytes() == frames([b"old", b"new"])


class Upload(AbstractBufferedFile):
    """Buffers a large block in memory, as the files of object stores do."""

    def _upload_chunk(self, final=False):
        self.fs.pipe_file(self.path, self.buffer.getvalue())
        self.fs.uploaded += self.buffer.tell()
        return True


class Bucket(MemoryFileSystem):
    protocol = "bucket"
    uploads: ClassVar[list] = []
    uploaded = 0

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("bucket://"))

    def pipe_file(self, path, value, **options):
        file = MemoryFileSystem._open(self, path, "wb")
        file.write(value)

    def _open(self, path, mode="rb", **options):
        if mode != "wb":
            return super()._open(path, mode, **options)
        self.uploads.append(Upload(self, path, mode, block_size=50 << 20))
        return self.uploads[-1]


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    for name, value in {"store": {}, "pseudo_dirs": [""], "uploads": []}.items():
        monkeypatch.setattr(Bucket, name, value)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    fsspec.register_implementation("bucket", Bucket)
    Bucket.clear_instance_cache()
    return fsspec.filesystem("bucket")


def test_remote_shards_wait_on_disk_and_not_in_memory(bucket):
    with rio.ShardedWriter("bucket://b/t", num_shards=4, index=True) as writer:
        writer.write_many([MEGABYTE] * 4)
        assert all(upload.closed for upload in bucket.uploads)
        assert WINDOWS or modes(".") == {0o600}
    assert list(rio.read_records("bucket://b/t@4")) == [MEGABYTE] * 4
    assert (len(bucket.ls("b")), os.listdir()) == (8, [])


@pytest.mark.parametrize("make", [*WRITERS, lambda path: rio.ShardedWriter(path, num_shards=2)])
def test_a_discarded_remote_file_is_not_uploaded(bucket, make):
    with pytest.raises(TypeError), make("bucket://b/t") as writer:
        writer.write_many([MEGABYTE, None])
    assert all(upload.closed for upload in bucket.uploads)
    assert (bucket.uploaded, bucket.find("b"), os.listdir()) == (0, [], [])


@pytest.mark.parametrize("make", WRITERS)
def test_a_cache_in_front_of_a_new_folder(tmp_path, make):
    with make(f"simplecache::file://{tmp_path}/new/t") as writer:
        writer.write(b"a")
    assert (os.listdir("new"), list(rio.read_records("new"))) == (["t-00000-of-00001"], [b"a"])


@pytest.fixture(params=["", "memory://", "local://"])
def root(request, tmp_path):
    return f"{request.param}{tmp_path.name if request.param == 'memory://' else tmp_path}"


def touch(path):
    with AtomicFile(path):
        pass


@pytest.mark.parametrize("name", ["d", "d/", "absent/"])
def test_a_folder_is_not_written_onto(root, name):
    touch(f"{root}/d/keep")
    with pytest.raises(IsADirectoryError, match="give a file's name"):
        rio.RecordWriter(f"{root}/{name}")


def test_a_folder_that_appears_later_does_not_swallow_the_file(root):
    writer = rio.RecordWriter(f"{root}/d")
    touch(f"{root}/d/keep")
    with pytest.raises(IsADirectoryError, match="are kept in"):
        writer.close()


def test_removing_never_reaches_into_a_folder(root):
    touch(f"{root}/d/keep")
    store, folder = resolve(f"{root}/d")
    for path in (folder, f"{folder}/*"):
        with contextlib.suppress(OSError):
            store.remove(path)
    store.remove_if_empty(folder)
    assert store.info(f"{folder}/keep")


def test_a_work_folder_loses_only_our_files(root):
    for name in ("1", ".2.0123456789ab.partial", "notes", "3/4"):
        touch(f"{root}/d/{name}")
    touch(f"{root}/e/1")
    store, path = resolve(root)
    for folder in ("d", "e", "absent"):
        remove_work_folder(store, f"{path}/{folder}", "[0-9]")
    assert sorted(os.path.basename(entry.path) for entry in store.listing(f"{path}/d")) == ["3", "notes"]
    assert not store.info(f"{path}/e")


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("is_supported", [False, True])
@needs_fcntl
def test_the_drives_cache_is_flushed_where_fsync_does_not(monkeypatch, append, is_supported):
    import fcntl

    def control(descriptor, command):
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        synced.append(command)

    writer, synced = rio.RecordWriter("a", append=append), []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append("fsync"))
    writer.close()
    assert synced == [51 if is_supported else "fsync"]
