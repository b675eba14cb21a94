import contextlib
import errno
import gc
import gzip
import io
import itertools
import os
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import recordio as rio
from recordio.cli import main
from recordio.clusters.output import FolderOutput, StagedShards
from recordio.storage.atomic import AtomicFile
from tests.platforms import needs_fork, needs_symlinks
from tests.records.frames import frames, random_records, until_error

RECORDS = random_records([0, 5, 700_000, 700_000, 40])
INFLATE = {None: bytes, "gzip": gzip.decompress, "zlib": zlib.decompress}


def write(path, records=RECORDS, **options):
    with rio.RecordWriter(path, **options) as writer:
        writer.write_many(records)


@pytest.mark.parametrize(
    ("name", "compression", "codec"),
    [
        ("a", "auto", None),
        ("a.gz", "auto", "gzip"),
        ("a.ZZ", "auto", "zlib"),
        ("a.deflate", "auto", "zlib"),
        ("a.gz-00000-of-00001", "auto", "gzip"),
        ("a.zst/b.array_record.tfrecord", "auto", None),
        ("a.gz", None, None),
        ("a", "GZIP", "gzip"),
        ("a", "Zlib", "zlib"),
        ("new/folder/a", "", None),
    ],
)
def test_bytes_written(tmp_path, name, compression, codec):
    write(tmp_path / name, compression=compression)
    assert INFLATE[codec]((tmp_path / name).read_bytes()) == frames(RECORDS)
    assert len(os.listdir((tmp_path / name).parent)) == 1


def test_kinds_of_record():
    example = rio.Example.FromString(rio.serialize_example({"a": 1}))
    reused, output = bytearray(b"1"), io.BytesIO()
    with rio.RecordWriter(output) as writer:
        writer.write_many([reused, memoryview(b"2"), example])
        reused[0] = 0
        for wrong in ("text", {"a": 1}, None):
            with pytest.raises(TypeError, match="bytes or a protobuf message"):
                writer.write(wrong)
        with pytest.raises(TypeError, match="use write for one"):
            writer.write_many(b"abc")
    assert output.getvalue() == frames([b"1", b"2", example.SerializeToString()])
    writer.close()
    with pytest.raises(ValueError, match="closed"):
        writer.write(b"")


def test_nothing_is_written_that_could_not_be_read(tmp_path, limits):
    limits.max_record_bytes = 4
    with pytest.raises(ValueError, match="max_record_bytes"):
        write(tmp_path / "a", [b"12345"])


def test_an_exception_leaves_the_old_file(tmp_path):
    def failing():
        yield from RECORDS
        raise KeyboardInterrupt

    write(tmp_path / "a", [b"old"])
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "a", failing(), index=True)
    assert os.listdir(tmp_path) == ["a"]
    assert list(rio.read_records(tmp_path)) == [b"old"]


@pytest.mark.parametrize("failing", ["write", "finish"])
def test_a_full_disk(tmp_path, monkeypatch, failing):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path / "a", [b"old"])
    writer = rio.RecordWriter(tmp_path / "a")
    with monkeypatch.context() as patch:
        patch.setattr(AtomicFile, failing, full)
        with pytest.raises(OSError, match="No space"):  # noqa: PT012
            writer.write_many(RECORDS)
            writer.close()
    with pytest.raises(ValueError, match="earlier error"):
        writer.close()
    assert os.listdir(tmp_path) == ["a"]
    assert list(rio.read_records(tmp_path)) == [b"old"]


@pytest.mark.parametrize("writer", ["RecordWriter('a-00000-of-00001')", "ShardedWriter('a', max_bytes=9000)"])
def test_a_kill(tmp_path, writer):
    write(tmp_path / "a-00000-of-00001", [b"old"])
    script = f"import recordio; w = recordio.{writer}; w.write_many([bytes(99_999)] * 30); input('ready\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as process:
        assert process.stdout.readline()
        process.kill()
    assert len(os.listdir(tmp_path)) > 1
    assert list(rio.read_records([tmp_path, tmp_path / "*"])) == [b"old"] * 2


def test_two_writers_at_one_path(tmp_path):
    first, second = rio.RecordWriter(tmp_path / "a"), rio.RecordWriter(tmp_path / "a")
    for record in RECORDS:
        first.write(record)
        second.write(record[::-1])
    first.close()
    assert list(rio.read_records(tmp_path)) == RECORDS
    second.close()
    assert list(rio.read_records(tmp_path)) == [record[::-1] for record in RECORDS]


def test_a_writer_never_closed_says_where_its_data_is(tmp_path):
    writer = rio.RecordWriter(tmp_path / "a.gz")
    writer.write_many(RECORDS)
    with pytest.warns(rio.RecordWarning, match="never closed") as caught:  # noqa: PT031
        del writer
        gc.collect()
    assert list(rio.read_records(str(caught[0].message).rpartition("are in ")[2])) == RECORDS
    assert not (tmp_path / "a.gz").exists()


def test_a_writer_still_open_at_exit_says_where_its_data_is(tmp_path):
    script = "import recordio; w = recordio.RecordWriter('a'); w.write(b'x')"
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert os.listdir(tmp_path)[0] in result.stderr


@needs_symlinks
def test_links_and_permissions_survive(tmp_path):
    write(tmp_path / "a", [b"old"])
    (tmp_path / "a").chmod(0o600)
    (tmp_path / "link").symlink_to("a")
    write(tmp_path / "link", [b"new"])
    assert list(rio.read_records(tmp_path / "a")) == [b"new"]
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_threads_may_share_a_writer(tmp_path, name):
    records = [bytes([n]) * 100_000 for n in range(200)]
    with rio.RecordWriter(tmp_path / name) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.write, records))
    assert sorted(rio.read_records(tmp_path / name)) == records


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@needs_fork
def test_a_forked_process_may_not_write(tmp_path):
    with rio.RecordWriter(tmp_path / "a") as writer:
        writer.write(b"once")
        if not (child := os.fork()):
            try:
                writer.write(b"lost")
            except ValueError as error:
                writer.__exit__(None)
                os._exit("another process" not in str(error))
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
    assert list(rio.read_records(tmp_path)) == [b"once"]


def test_a_write_that_races_with_close_is_stored_or_raises():
    def write_until_closed(writer, name):
        accepted = []
        with contextlib.suppress(ValueError):
            for count in itertools.count():
                writer.write(record := b"%d %d" % (name, count))
                accepted.append(record)
        return accepted

    for _ in range(5):
        with ThreadPoolExecutor(2) as pool, rio.RecordWriter(output := io.BytesIO()) as writer:
            accepted = pool.map(write_until_closed, [writer] * 2, range(2))
        stored = rio.read_records(io.BytesIO(output.getvalue()))
        assert sorted(stored) == sorted(itertools.chain(*accepted))


@pytest.mark.parametrize(
    "name",
    [
        "a.array_record",
        "a.ARRAY_RECORD-00000-of-00002",
        "a-0-of-2.riegeli",
        "a.array_record.gz",
        "a.x.zst",
        "a.bz2",
    ],
)
def test_a_name_that_implies_another_format_is_rejected(tmp_path, capsys, name):
    write(source := tmp_path / "in", [b"a"])
    path = tmp_path / "out" / name
    for start in (
        lambda: rio.RecordWriter(path),
        lambda: rio.RecordWriter(path, compression="gzip", append=True),
        lambda: rio.RecordWriter(f"memory://{name}", compression=None),
        lambda: rio.ShardedWriter(path),
        lambda: rio.map_records(bytes, source, path),
        lambda: StagedShards(path, "", "auto", None),
        lambda: StagedShards(tmp_path / "out/t", name[1:], "auto", None),
        lambda: FolderOutput(f"{path}/", "append", None, None),
    ):
        with pytest.raises(ValueError, match="writes only TFRecord"):
            start()
    with pytest.raises(SystemExit):
        main(["reshard", str(source), "-o", str(path)])
    assert "only TFRecord" in " ".join(capsys.readouterr().err.split())
    assert os.listdir(tmp_path) == ["in"]


def test_a_url_is_never_taken_for_a_pattern(tmp_path):
    folder = f"memory://{tmp_path.name}"
    write(f"{folder}/v1/.out.job/keep", [b"other"])
    write(f"{folder}/v[1]/a", [b"mine"])
    with ThreadPoolExecutor(1) as pool:
        rio.map_records(bytes, f"{folder}/v[1]/a", f"{folder}/v[1]/out", executor=pool)
    assert list(rio.read_records([f"{folder}/v[1]", f"{folder}/v1/.out.job"])) == [b"mine", b"mine", b"other"]


def test_a_file_system_with_real_folders(tmp_path):
    write(f"local://{tmp_path}/new/a")
    assert list(rio.read_records(tmp_path / "new")) == RECORDS


def test_reprs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with rio.RecordWriter("a") as single, rio.ShardedWriter("t") as sharded:
        assert repr(single) == "<RecordWriter 'a', open>"
    assert repr(sharded) == "<ShardedWriter 't', closed>"


@pytest.mark.parametrize("name", ["a", "a.gz", "a.zz"])
def test_flush_without_append_leaves_the_old_file(tmp_path, name):
    write(tmp_path / name, [b"old"])
    with rio.RecordWriter(tmp_path / name) as writer:
        writer.write(b"one")
        writer.flush()
        assert until_error(next(tmp_path.glob(".*.partial")))[0] == [b"one"]
        assert list(rio.read_records(tmp_path)) == [b"old"]
        writer.write(b"two")
    assert list(rio.read_records(tmp_path)) == [b"one", b"two"]


def test_flush_reaches_a_file_object(tmp_path):
    with open(tmp_path / "a", "wb") as file, rio.RecordWriter(file) as writer:
        writer.write(b"one")
        writer.flush()
        assert list(rio.read_records(tmp_path)) == [b"one"]


@pytest.mark.parametrize(("name", "options"), [("a.zst", {}), ("a", {"append": True})])
def test_a_rejected_url_is_shown_without_its_password(name, options):
    with pytest.raises(ValueError, match=r"ftp://\.\.\.@127"):
        rio.RecordWriter(f"ftp://user:secret@127.0.0.1/{name}", **options)
