import ftplib
import shutil
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import recordio as rio
from tests.platforms import needs_any_file_name
from tests.storage import suite
from tests.storage.suite import Place, fill


class TestLocal(suite.Writing):
    @pytest.fixture(params=["", "file://", "local://"])  # The last goes through fsspec.
    def place(self, tmp_path, request):
        return lambda files: Place(f"{request.param}{fill(tmp_path / 'root', files)}/{{}}")


class TestMemory(suite.Writing):
    @pytest.fixture
    def place(self, tmp_path):
        def place(files):
            fs = fsspec.filesystem("memory")
            for name, data in files.items():
                path = f"{tmp_path.as_posix()}/{name}"
                fs.makedirs(path, exist_ok=True) if name.endswith("/") else fs.pipe(path, data)
            return Place(f"memory://{tmp_path.as_posix()}/{{}}")

        return place


class LikeFtp(MemoryFileSystem):
    """Its paths leave out the host, and removing an absent file is not a FileNotFoundError."""

    protocol = "likeftp"

    def __init__(self, host):
        super().__init__()
        assert host == "ann:secret@host"

    @staticmethod
    def _get_kwargs_from_urls(url):
        return {"host": url.split("/")[2]}

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + path.split("/", 3)[3].rstrip("/") if "://" in path else path.rstrip("/")

    def rm_file(self, path):
        if not self.isfile(path):
            raise ftplib.error_perm("550 No such file or directory.")
        super().rm_file(path)


def test_shards_on_a_server_whose_paths_lack_its_name(tmp_path):
    fsspec.register_implementation("likeftp", LikeFtp, clobber=True)
    prefix = f"likeftp://ann:secret@host/{tmp_path.name}/t"
    with rio.ShardedWriter(prefix, num_shards=2) as writer:
        writer.write_many([b"a", b"b"])
    assert list(rio.read_records(f"{prefix}@2")) == [b"a", b"b"]
    assert rio.list_files(f"{prefix}@2")[0].name == f"likeftp://...@host/{tmp_path.name}/t-00000-of-00002"


class TestArchives(suite.Reading):
    @pytest.fixture(params=["zip", "tar"])
    def place(self, tmp_path, request):
        def place(files):
            folder = fill(tmp_path / "root" / "top", files).parent
            archive = shutil.make_archive(tmp_path / "archive", request.param, folder, "top")
            return Place(f"{request.param}://top/{{}}::{archive}")

        return place


class TestCaches(suite.Reading):
    @pytest.fixture(params=["simplecache", "filecache"])
    def place(self, tmp_path, request):
        options = {request.param: {"cache_storage": str(tmp_path / "cache")}}
        return lambda files: Place(f"{request.param}::local://{fill(tmp_path / 'root', files)}/{{}}", options)


@pytest.mark.parametrize("path", [Path("memory://bucket/a"), "dbfs:/out/a", Path("simplecache::s3://b/a")])
@pytest.mark.parametrize("use", [rio.RecordWriter, rio.ShardedWriter, rio.read_records])
def test_a_url_that_has_lost_a_slash(tmp_path, monkeypatch, path, use):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="lost a slash"):
        use(path)
    assert list(tmp_path.iterdir()) == []


@needs_any_file_name
def test_local_paths_that_look_like_one(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path, suite.contents(["run:/a"])))
    assert rio.count_records(["run:/a", f"file:{tmp_path}/run:/a"]) == 2


@pytest.mark.parametrize(
    ("pattern", "names"), [("d[1]/*", ["d[1]/a"]), ("d[1]/**", ["d[1]/a", "d[1]/s/b"]), ("d[12]/*", ["d1/c"])]
)
def test_a_remote_folder_that_exists_is_no_pattern(tmp_path, pattern, names):
    place = Place(f"memory://{tmp_path.name}/{{}}")
    for name in ("d[1]/a", "d[1]/s/b", "d1/c"):
        place.write(name, name)
    assert place.read(pattern) == names


def test_a_relative_url_of_the_local_disk_gets_an_absolute_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").touch()
    assert rio.list_files("local://./a")[0].name.endswith(f"{tmp_path.name}/a")
