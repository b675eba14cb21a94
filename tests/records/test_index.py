import pytest

import recordio as rio
from recordio.records import table
from tests.records.frames import CODECS, frames, random_records

RECORDS = random_records([3, 0, 10])
INDEX = b"0 19\n19 16\n35 26\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.tfrecord").write_bytes(frames(RECORDS))
    return tmp_path / "a.tfrecord"


@pytest.fixture
def _no_scan(monkeypatch):
    monkeypatch.delattr(table, "scan_bounds")


def test_build_index(path, tmp_path):
    assert rio.build_index(tmp_path) == [f"{path}.idx"]
    rio.build_index(tmp_path, index_dir=tmp_path / "indexes")
    assert (tmp_path / "a.tfrecord.idx").read_bytes() == INDEX
    assert (tmp_path / "indexes/a.tfrecord.idx").read_bytes() == INDEX


def test_the_writer_makes_the_same_index(tmp_path):
    with rio.RecordWriter(tmp_path / "a", index=True) as writer:
        writer.write_many(random_records([0, 20_000, 30_000, 5, 900_000, *[700] * 2000]))
    rio.build_index(tmp_path / "a", index_dir=tmp_path / "built")
    assert (tmp_path / "a.idx").read_bytes() == (tmp_path / "built/a.idx").read_bytes()


@pytest.mark.usefixtures("_no_scan")
@pytest.mark.parametrize("name", ["a.tfrecord.idx", "a.tfrecord.index", "a.tfindex", "other/a.tfrecord.idx"])
@pytest.mark.parametrize(
    "text",
    [
        INDEX,
        INDEX[:-1],
        b"\xef\xbb\xbf" + INDEX.replace(b"\n", b"\r\n") + b"\r\n",
        INDEX.replace(b" ", b"\t"),
    ],
)
def test_an_index_that_fits_is_used(path, tmp_path, name, text):
    (tmp_path / "other").mkdir()
    (tmp_path / name).write_bytes(text)
    assert list(rio.RecordSource(path, index_dir=tmp_path / "other")) == RECORDS


@pytest.mark.parametrize(
    "text",
    [
        b"",
        INDEX[:11],
        INDEX + b"61 16\n",
        b"0 16\n16 19\n35 26\n",
        b"0 61\n",
        b"\xff\xfe",
        b"0\n",
        b"0 " + b"9" * 30,
    ],
)
def test_an_index_that_does_not_fit_is_ignored(path, tmp_path, text):
    (tmp_path / "a.tfrecord.idx").write_bytes(text)
    with pytest.warns(rio.RecordWarning, match="does not fit"):
        assert list(rio.RecordSource(path)) == RECORDS


def test_two_files_cannot_share_an_index(path, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.tfrecord").write_bytes(b"")
    with pytest.raises(ValueError, match="would share the index"):
        rio.build_index([path, tmp_path / "sub"], index_dir=tmp_path / "indexes")


@pytest.mark.parametrize("use", [rio.build_index, rio.RecordSource])
def test_files_that_cannot_be_indexed(path, use):
    path.write_bytes(CODECS["gzip"](frames(RECORDS)))
    with pytest.raises(ValueError, match=r"gzip-compressed.*recordio reshard"):
        use(path)
    path.write_bytes(frames(RECORDS)[:-1])
    with pytest.raises(rio.CorruptRecordError, match="record 2, byte 35: the record is cut short"):
        use(path)
