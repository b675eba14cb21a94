import os
import pickle
import shutil

import pytest

import recordio as rio
from recordio.clusters.output import FolderOutput, StagedShards
from recordio.storage.stores import LocalStore


@pytest.fixture(params=["local", "remote"])
def folder(request, tmp_path):
    return str(tmp_path / "out") if request.param == "local" else f"memory://{tmp_path.name}/out"


def write(folder, mode, *tasks, compression=None):
    output = FolderOutput(folder, mode, compression, None)
    output.commit([pickle.loads(pickle.dumps(output)).write_attempt([records]) for records in tasks])


def fail_to_rename_shard(monkeypatch, number):
    def rename(self, source, target):
        if f"-{number:05d}-of-" in target:
            raise OSError("the disk is gone")
        os.replace(source, target)

    monkeypatch.setattr(LocalStore, "rename", rename)


def test_only_the_reported_attempts_are_published(folder):
    output = FolderOutput(folder, "overwrite", None, None)
    attempts = [output.write_attempt([[record]]) for record in (b"a", b"b", b"b")]
    with pytest.raises(FileNotFoundError):
        rio.count_records(folder)
    output.commit([attempts[0], None, attempts[2]])
    assert list(rio.read_records(f"{folder}/part@2.tfrecord")) == [b"a", b"b"]


def test_save_modes(folder):
    write(folder, "error", [b"a"], [], [b"b"])
    write(folder, "append", [b"c"], compression="zlib")
    write(folder, "append", [])
    write(folder, "ignore", [b"d"])
    with pytest.raises(FileExistsError, match="already holds files"):
        write(folder, "error", [b"e"])
    assert list(rio.read_records(folder)) == [b"a", b"b", b"c"]
    write(folder, "overwrite", [b"f"], [b"g"])
    write(folder, "overwrite", [b"h"], [b"i"])
    assert list(rio.read_records(folder)) == [b"h", b"i"]
    write(folder, "overwrite")
    assert rio.count_records(folder) == 0


def test_overwriting_removes_other_record_files_and_their_indexes(tmp_path):
    with rio.RecordWriter(tmp_path / "older", index=True) as writer:
        writer.write(b"old")
    (tmp_path / "README.md").touch()
    write(tmp_path, "overwrite", [b"new"])
    assert sorted(os.listdir(tmp_path)) == ["README.md", "_SUCCESS", "part-00000-of-00001.tfrecord"]


def test_appends_at_the_same_time_both_arrive(folder):
    outputs = [FolderOutput(folder, "append", None, None) for _ in range(2)]
    attempts = [output.write_attempt([[b"x"]]) for output in outputs]
    for output, attempt in zip(outputs, attempts, strict=True):
        output.commit([attempt])
    assert rio.count_records(folder) == 2


def test_an_interrupted_commit_keeps_its_shards_and_does_not_look_complete(tmp_path, monkeypatch):
    write(tmp_path, "append", [b"old"])
    output = FolderOutput(tmp_path, "overwrite", None, None)
    attempts = [output.write_attempt([[record]]) for record in (b"a", b"b")]
    with monkeypatch.context() as patch:
        fail_to_rename_shard(patch, 1)
        with pytest.raises(OSError, match="the disk is gone"):
            output.commit(attempts)
    output.discard()  # Ray and Spark do this after any failure.
    assert not (tmp_path / "_SUCCESS").exists()
    with pytest.raises(rio.UnfinishedShardsError):
        rio.count_records(tmp_path)
    rio.finish_shards(tmp_path / "part")
    assert list(rio.read_records(tmp_path)) == [b"a", b"b"]


@pytest.mark.parametrize("failing", [0, 1, 2])
def test_publishing_can_be_retried(tmp_path, monkeypatch, failing):
    shards = StagedShards(tmp_path / "train", "", "auto", None)
    prepared = shards.prepare([shards.write_attempt([[b"a"]])], min_shards=3)
    with monkeypatch.context() as patch:
        fail_to_rename_shard(patch, failing)
        with pytest.raises(OSError, match="the disk is gone"):
            shards.publish(prepared)
    assert shards.publish(prepared) == shards.publish(prepared) == sorted(map(str, tmp_path.iterdir()))
    assert list(rio.read_records(tmp_path / "train@3")) == [b"a"]


def test_a_worker_that_wrote_to_its_own_disk_is_noticed(tmp_path):
    output = FolderOutput(tmp_path / "out", "overwrite", None, None)
    attempt = output.write_attempt([[b"a"]])
    shutil.rmtree(tmp_path / "out")
    with pytest.raises(FileNotFoundError, match="Every worker must reach the output"):
        output.commit([attempt])


def test_bad_arguments(tmp_path):
    with pytest.raises(ValueError, match="mode must be"):
        FolderOutput(tmp_path, "replace", None, None)
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match="is a file"):
        FolderOutput(tmp_path / "file", "overwrite", None, None)


def test_a_job_that_finished_in_the_meantime_counts_for_error_and_ignore(folder):
    strict, lenient = (FolderOutput(folder, mode, None, None) for mode in ("error", "ignore"))
    attempts = [output.write_attempt([[b"late"]]) for output in (strict, lenient)]
    write(folder, "error", [b"first"])
    with pytest.raises(FileExistsError, match="already holds files"):
        strict.commit(attempts[:1])
    lenient.commit(attempts[1:])
    assert list(rio.read_records(folder)) == [b"first"]


def test_an_unfinished_set_counts_as_older_records(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        fail_to_rename_shard(patch, 0)
        with pytest.raises(OSError, match="the disk is gone"):
            write(tmp_path, "append", [b"old"])
    with pytest.raises(FileExistsError):
        write(tmp_path, "error", [b"new"])
    write(tmp_path, "overwrite", [b"new"])
    assert not list(tmp_path.glob(".*.publishing"))  # Finishing it would bring the old records back.
    assert list(rio.read_records(tmp_path)) == [b"new"]


@pytest.mark.parametrize("failing", [0, 1])
def test_overwriting_an_unfinished_overwrite_of_another_compression(tmp_path, monkeypatch, failing):
    with monkeypatch.context() as patch:
        fail_to_rename_shard(patch, failing)
        with pytest.raises(OSError, match="the disk is gone"):
            write(tmp_path, "overwrite", [b"a"], [b"b"], compression="gzip")
    write(tmp_path, "overwrite", [b"new"])
    assert list(rio.read_records(tmp_path)) == [b"new"]


def test_records_in_subfolders_count_as_the_folders_own(folder):
    write(f"{folder}/year=1/day=1", "append", [b"old"])
    with pytest.raises(FileExistsError, match=r"records in subfolders.*year=1"):
        FolderOutput(folder, "overwrite", None, None)
    with pytest.raises(FileExistsError, match="already holds files"):
        FolderOutput(folder, "error", None, None)
    write(folder, "ignore", [b"ignored"])
    write(folder, "append", [b"new"])
    assert sorted(rio.read_records(f"{folder}/**")) == [b"new", b"old"]


@pytest.mark.parametrize("mode", ["overwrite", "error", "ignore"])
def test_subfolders_without_records_do_not_count(tmp_path, mode):
    write(tmp_path / "_temporary", "append", [b"old"])
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_text("keep")
    write(tmp_path, mode, [b"new"])
    assert list(rio.read_records(tmp_path)) == [b"new"]
    assert (tmp_path / "notes/a.txt").read_text() == "keep"


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_a_tfds_folder_is_not_written_to(tmp_path, mode):
    rio.testing.write_tfds_samples(tmp_path)
    with pytest.raises(FileExistsError, match="only the shards that its metadata lists"):
        FolderOutput(tmp_path / "bars/1.0.0", mode, None, None)
