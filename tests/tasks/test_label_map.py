import fsspec
import pytest

import recordio as rio
from recordio.tasks.detection import TfExampleDecoder, read_label_map
from tests.platforms import needs_any_file_name
from tests.tasks.samples import detection_record

CLEAN = "# pets\nitem {\n  id: 1\n  name: 'cat'\n}\nitem {\n  id: 2\n  name: 'café'\n}\n"
SPELLINGS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no-break spaces": CLEAN.replace("  ", "\xa0\xa0"),
    "octal": CLEAN.replace("é", r"\303\251"),
    "colons": CLEAN.replace("item", "item:"),
    "roboflow": 'item {\n name: "cat",\n id: 1,\n display_name: "cat"\n}\n'
    'item {\n name: "café",\n id: 2,\n},\n',
    "display names only": CLEAN.replace("name", "display_name"),
    "unknown fields": CLEAN.replace(
        "id: 1",
        "frequency: FREQUENT, keypoints { id: 9, label: 'nose' }; ancestor_ids: [3, 4] id: 1 weight: -0.5",
    ),
}


def save(tmp_path, text):
    path = tmp_path / "labels [1].pbtxt"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def classes(label_map, texts, **options):
    record = detection_record({"image/object/class/text": texts})
    return TfExampleDecoder(label_map=label_map, **options)(record)["groundtruth_classes"].tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(tmp_path, spelling):
    assert read_label_map(save(tmp_path, SPELLINGS[spelling])) == {"cat": 1, "café": 2}


def test_names_win_over_display_names_and_shared_ones_are_left_out(tmp_path):
    items = [("a", 1, "crane"), ("b", 2, "crane"), ("c", 3, "a"), ("d", 0, "dog")]
    text = "".join(f"item {{ name: {name!r} id: {id} display_name: {shown!r} }}" for name, id, shown in items)
    assert read_label_map(save(tmp_path, text)) == {"a": 1, "b": 2, "c": 3, "d": 0, "dog": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found none"),
        ("cat\ndog\n", "not a valid label map"),
        (CLEAN.replace("id: 2", "ID: 2"), r"item 2 \('café'\) has no id"),
        (CLEAN.replace("name: 'cat'", ""), "item 1 has no name"),
        (CLEAN.replace("item", "iten", 1), "iten"),
        (CLEAN.replace("café", "cat"), "two ids, 1 and 2"),
        (CLEAN.replace("'cat'", "\u2018cat\u2019"), "4:9"),
        (CLEAN.replace("}", "", 1) + "}", "before the next item"),
        (CLEAN[:-3], "not a valid label map"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("cp1252"), "UTF-8"),
    ],
    ids=range(11),
)
def test_bad_files_name_the_cause(tmp_path, text, message):
    path = save(tmp_path, text)
    with pytest.raises(rio.ParseError, match=message) as caught:
        read_label_map(path)
    assert caught.value.path == str(path)


def test_classes_come_from_their_text(tmp_path):
    fsspec.filesystem("memory").pipe("/maps/pets.pbtxt", CLEAN.encode())
    maps = (
        save(tmp_path, CLEAN),
        "memory://maps/pets.pbtxt",
        {"cat": 1, "café".encode(): 2},
        {1: "cat", 2: "café"},
    )
    for label_map in maps:
        assert classes(label_map, ["café", "cat", "café"]) == [2, 1, 2]


def test_a_record_without_text_keeps_its_labels():
    assert classes({"cat": 7}, None) == [1, 2, 3]


def test_an_unknown_class_is_an_error():
    with pytest.raises(rio.DecodeError, match=r'"Cat", which is not in the label map\. Did you mean "cat"'):
        classes({"cat": 7}, ["Cat"])


def test_bad_mappings():
    with pytest.raises(TypeError, match="integer ids"):
        TfExampleDecoder(label_map={"1": "cat"})
    with pytest.raises(ValueError, match="empty"):
        TfExampleDecoder(label_map={})


@pytest.mark.parametrize("name", ["b[1].pbtxt", pytest.param("a::b.pbtxt", marks=needs_any_file_name)])
def test_a_local_name_is_taken_literally(name, tmp_path):
    path = tmp_path / name
    path.write_text("item { id: 1 name: 'a' }")
    assert read_label_map(path) == {"a": 1}
