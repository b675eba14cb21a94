import pytest

import recordio as rio
from recordio import testing

STARTS = {
    "tfrecord": b"\x0d\0\0\0",
    "TFRecords": b"\x0d\0\0\0",
    "tfrecord_compressed": b"\x1f\x8b",
    "tfrecords_gzip": b"\x1f\x8b",
    "Riegeli": bytes.fromhex("83af70d10d884a3f"),
}


@pytest.mark.parametrize("file_type", STARTS)
def test_the_type_decides_the_format_not_the_name(tmp_path, file_type):
    examples = [testing.create_detection_test_example(4, 4, 3, 1), testing.make_video_test_example((4, 4, 3))]
    testing.dump_to_tfrecord(tmp_path / "a.gz", [b"thirteen long", *examples], file_type)
    assert (tmp_path / "a.gz").read_bytes().startswith(STARTS[file_type])
    _, first, second = rio.read_records(tmp_path / "a.gz")
    assert [rio.Example.FromString(first), rio.SequenceExample.FromString(second)] == examples


@pytest.mark.parametrize(
    ("file_type", "error"), [("tfrecord", TypeError), ("riegeli", TypeError), ("csv", ValueError)]
)
def test_a_failure_leaves_the_old_file(tmp_path, file_type, error):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(error):
        testing.dump_to_tfrecord(tmp_path / "a", [b"new", 7], file_type)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
