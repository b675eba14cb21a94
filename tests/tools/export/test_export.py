import base64
import json
import os

import numpy as np
import pyarrow.parquet as pq
import pytest

import recordio as rio
from recordio.records.reader import read_blocks
from recordio.storage.atomic import AtomicFile
from recordio.tools.contents import table
from recordio.tools.contents.record import open_records
from recordio.tools.contents.table import read_tables
from recordio.tools.export import parquet, tables
from recordio.tools.export.images import extract_images
from recordio.tools.output import OverwritePolicy
from tests.platforms import needs_symlinks
from tests.tools.helpers import encoded_image, put, write

INTS = [-(2**63), 2**63 - 1, 2**53 + 1]
FLOATS = np.float32([0.1, -0.0, 1e-45, 3.4028235e38, np.nan, np.inf, -np.inf])
STRINGS = [b"", b"\xff\x00", "é\u2028\x1b[2J".encode(), b"a\0"]
RECORDS = [{"i": INTS, "f": FLOATS, "s": STRINGS, "unset": None}, {"i": np.int64([]), "late": 1}]


def json_rows(files):
    chunks = []
    tables.write_json_lines(open_records(files), chunks.append, ())
    return [json.loads(line, parse_constant=pytest.fail) for line in b"".join(chunks).decode().splitlines()]


def parquet_rows(files, tmp_path):
    with AtomicFile(tmp_path / "out.parquet") as file:
        parquet.write_parquet(lambda: read_tables(read_blocks(files)), file, ())
    return pq.read_table(tmp_path / "out.parquet").to_pylist()


def test_json_is_strict_and_exact(tmp_path):
    first, second = json_rows(write(tmp_path / "a", RECORDS))
    assert (first["i"], first["unset"], second) == (INTS, None, {"i": [], "late": [1]})
    assert np.array(first["f"], np.float32).tobytes() == FLOATS.tobytes()
    assert [
        s.encode() if isinstance(s, str) else base64.b64decode(s["base64"]) for s in first["s"]
    ] == STRINGS


def test_parquet_is_exact_across_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 1)
    monkeypatch.setattr(table, "_MAX_ROWS", 1)
    first, second = parquet_rows(write(tmp_path / "a", RECORDS), tmp_path)
    assert (first["i"], first["s"], first["late"]) == (INTS, STRINGS, None)
    assert np.array(first["f"], np.float32).tobytes() == FLOATS.tobytes()
    assert second == {"i": [], "late": [1], "f": None, "s": None, "unset": None}


def test_feature_lists_and_other_payloads(tmp_path):
    record = rio.serialize_sequence_example({"a": 1}, {"a": [[2, 3], []], "b": [[0.5]]})
    files = write(tmp_path / "a", [record, b"raw"])
    row = {"a": [1], "feature_lists/a": [[2, 3], []], "b": [[0.5]]}
    assert json_rows(files) == [row, {"payload": "raw"}]
    assert parquet_rows(files, tmp_path) == [
        row | {"payload": None},
        dict.fromkeys(row) | {"payload": b"raw"},
    ]


def test_parquet_names_a_key_of_two_types(tmp_path):
    files = write(tmp_path / "a", [{"x": np.float32([])}, {"x": 1}, {"x": "one"}])
    with pytest.raises(rio.ParseError, match='record 2: "x" is bytes here, but int64 earlier'):
        parquet_rows(files, tmp_path)
    assert os.listdir(tmp_path) == ["a"]


def test_parquet_keeps_records_with_no_keys(tmp_path):
    assert len(parquet_rows(write(tmp_path / "a", [{}, {}]), tmp_path)) == 2


def test_stored_names_stay_in_the_folder_and_lose_no_image(tmp_path):
    names = ["a.JPEG", "a.JPEG", "a-2.JPEG", "../../up.png", "/etc/x", "C:\\y\\z.jpg", "..", "", ".hidden"]
    names += ["NUL.jpg", "conout$", "-rf", "é" * 500, "a\0\n\x1b[2J", b"\xff\xfe"]
    images = [encoded_image(height) for height in range(1, len(names) + 1)]
    records = [{"image/encoded": i, "image/filename": n} for i, n in zip(images, names, strict=True)]
    files = write(tmp_path / "in/a", [*records, {"no": "image"}])
    result = extract_images(open_records(files), str(tmp_path / "x/out"), (), OverwritePolicy())
    written = {path.name: path.read_bytes() for path in (tmp_path / "x/out").iterdir()}
    assert (result.images, result.without_image) == (len(names), 1)
    assert sorted(written.values()) == sorted(images)
    assert {"a.JPEG", "a-1.JPEG", "up.jpg", "z.jpg", "rf.jpg", "hidden.jpg"} < written.keys()
    assert {"_NUL.jpg", "_conout$.jpg"} < written.keys()
    assert all(name.isprintable() for name in written)
    assert (sorted(os.listdir(tmp_path)), os.listdir(tmp_path / "x")) == (["in", "x"], ["out"])


@pytest.mark.parametrize("link", [os.link, pytest.param(os.symlink, marks=needs_symlinks)])
def test_images_replace_nothing_unasked_and_follow_no_link(tmp_path, link):
    files = write(tmp_path / "a", [{"image": encoded_image(), "filename": name} for name in "ab"])
    other = put(tmp_path / "other", b"mine")
    (folder := tmp_path / "out").mkdir()
    link(other, folder / "b.jpg")
    with pytest.raises(FileExistsError, match="--force"):
        extract_images(open_records(files), str(folder), (), OverwritePolicy())
    assert os.listdir(folder) == ["b.jpg"]
    extract_images(open_records(files), str(folder), (), OverwritePolicy(force=True))
    assert (other.read_bytes(), (folder / "b.jpg").read_bytes()) == (b"mine", encoded_image())


def test_chosen_keys_are_told_apart(tmp_path):
    files = write(tmp_path / "a", [{"image": encoded_image(), "o/mask": [encoded_image(format="PNG")] * 2}])
    extract_images(open_records(files), str(tmp_path / "out"), ("image", "o/mask"), OverwritePolicy())
    expected = ["000000.image.jpg", "000000.o_mask.0000.png", "000000.o_mask.0001.png"]
    assert sorted(os.listdir(tmp_path / "out")) == expected
