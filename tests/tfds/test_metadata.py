import json
import os

import pytest

import recordio as rio
from recordio.storage import folder as folder_module
from tests.platforms import needs_any_file_name
from tests.tfds.folders import features_dict, image, label, node, sequence, tensor, write_folder


def info_of(folder, *arguments, **info):
    return rio.tfds.builder_from_directory(write_folder(folder, *arguments, **info)).info


def split(**fields):
    return [{"name": "train", "shardLengths": ["1"], **fields}]


def old(kind, content):
    return {"type": f"tensorflow_datasets.core.features.module.{kind}", "content": content}


def test_the_old_format_and_its_mixtures_with_the_new(tmp_path):
    vector = old("Tensor", {"shape": [None, 2], "dtype": "float32", "encoding": "zlib"})
    content = {
        "frames": old("Video", {"shape": [None, 4, 4, 3], "encoding_format": "png", "ffmpeg_extra_args": []}),
        "image": old("Image", {"shape": [None, None, 3], "dtype": "uint8", "encoding_format": None}),
        "label": old("ClassLabel", {"num_classes": 3}),
        "mask": node("LabeledImage", jsonFeature={"json": json.dumps({"shape": [2, 2, 1], "labels": 5})}),
        "proto": old("Tensor", json.dumps(tensor("bool", 3)["tensor"])) | {"proto_cls": "TensorFeature"},
        "rows": old("Sequence", {"feature": vector, "length": None}),
        "text": old("Text", {"use_encoder": False}),
    }
    (write_folder(tmp_path) / "features.json").write_text(json.dumps(old("FeaturesDict", content)))
    assert str(rio.tfds.builder_from_directory(tmp_path).info.features).splitlines()[1:-1] == [
        "    'frames': Video(Image(shape=(4, 4, 3), dtype=uint8)),",
        "    'image': Image(shape=(None, None, 3), dtype=uint8),",
        "    'label': ClassLabel(shape=(), dtype=int64, num_classes=3),",
        "    'mask': LabeledImage(shape=(2, 2, 1), dtype=uint8, num_classes=5),",
        "    'proto': Tensor(shape=(3,), dtype=bool),",
        "    'rows': Sequence(Tensor(shape=(None, 2), dtype=float32, encoding=zlib)),",
        "    'text': Text(shape=(), dtype=string),",
    ]


def test_features_may_be_inside_dataset_info(tmp_path):
    (write_folder(tmp_path) / "features.json").unlink()
    with pytest.raises(FileNotFoundError, match=r"no features\.json"):
        rio.tfds.builder_from_directory(tmp_path)
    info = {
        "name": "d",
        "splits": [{"name": "train", "shard_lengths": [1]}],
        "features": features_dict({"n": tensor()}),
    }
    (tmp_path / "dataset_info.json").write_text(json.dumps(info), encoding="utf-8-sig")
    assert list(rio.tfds.builder_from_directory(tmp_path).as_dataset("train")) == [{"n": 0}]


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("{SPLIT}/{DATASET}.{SHARD_INDEX}", "train/d.00000"),
        ("part-{SHARD_INDEX}_{NUM_SHARDS}.{FILEFORMAT}", "part-00000_00001.tfrecord"),
        ("data [v2]", "data [v2]"),
        pytest.param("data*", "data*", marks=needs_any_file_name),
    ],
)
def test_file_name_templates(tmp_path, template, name):
    write_folder(tmp_path, splits=split(filepathTemplate=template))
    os.renames(tmp_path / "d-train.tfrecord-00000-of-00001", tmp_path / name)
    assert list(rio.tfds.builder_from_directory(tmp_path).as_dataset("train")) == [{"n": 0}]


@pytest.mark.parametrize("text", ["cat\ndog\n", "\ufeffcat \r\n\r\ndog\r\n\r\n"])
def test_label_files(tmp_path, text):
    (tmp_path / "a.b-c.labels.txt").write_bytes(text.encode())
    features = info_of(tmp_path, {"a/b": sequence(features_dict({"c": label(2)}))}).features
    assert features["a/b"]["c"].names == ["cat", "dog"]


def test_a_label_file_with_another_count_is_an_error(tmp_path):
    (tmp_path / "x.labels.txt").write_text("cat\ndog\n")
    with pytest.raises(ValueError, match=r"numClasses is 3, but .*x\.labels\.txt lists 2"):
        info_of(tmp_path, {"x": label(3)})


@pytest.mark.parametrize("name", ["../secret", "..\\secret", "{folder}/secret"])
def test_a_label_path_cannot_lead_outside(tmp_path, name):
    (tmp_path / "secret.labels.txt").write_text("leaked")
    name = name.format(folder=tmp_path)
    assert info_of(tmp_path / "inner", {name: label(1)}).features[name].names == ["0"]


def deep(levels):
    return tensor() if not levels else sequence(deep(levels - 1))


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"x": 3}, r"featuresDict\.features\.x must be an object, not 3"),
        ({"x": {}}, r"x\.pythonClassName is missing"),
        ({"x": node("Tensor")}, r"x\.tensor is missing"),
        ({"x": tensor("object_of_mine")}, r"x\.tensor\.dtype must be one of"),
        ({"x": tensor("int64", encoding="lzma")}, r"x\.tensor\.encoding must be one of"),
        ({"x": tensor("int64", -2)}, r"dimensions\[0\] must be an integer"),
        ({"x": tensor("int64", *[1] * 40)}, "dimensions has 40 items"),
        ({"x": tensor("int64", 2**30, 2**30)}, "shape declares more than"),
        ({"x": sequence(tensor("int64", 2**30), 2**30)}, "values for 'x'"),
        ({"x": image(2, 2)}, r"x\.image\.shape is not that of"),
        ({"x": label(10**30)}, "numClasses must be an integer"),
        ({"x": deep(40)}, "nested too deeply"),
        ({"x" * 2000: tensor()}, "2,000 characters"),
        ({"a/b": tensor(), "a": features_dict({"b": tensor()})}, "both stored as 'a/b'"),
        ({"\x1b[2J": 3}, r"\\x1b\[2J must be"),
    ],
)
def test_malformed_features(tmp_path, features, message):
    with pytest.raises(ValueError, match=rf"features\.json: .*{message}"):
        info_of(tmp_path, features)


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ({"name": None}, "name is missing"),
        ({"fileFormat": "csv"}, "fileFormat must be one of"),
        ({"splits": {}}, "splits must be a list"),
        ({"splits": split() * 2}, r"splits\[1\]\.name repeats"),
        ({"splits": split(shardLengths=["-1"])}, r"shardLengths\[0\] must be an integer"),
        ({"splits": split(shardLengths=[1.5])}, r"shardLengths\[0\] must be an integer"),
        ({"splits": split(shardLengths=[1] * 200_001)}, "shardLengths has 200,001 items"),
        ({"splits": split(shardLengths=None, numShards="4")}, "shardLengths is missing"),
        ({"splits": split(shardLengths=[1, 1], filepathTemplate="same")}, "the same name to all 2"),
        ({"splits": split(filepathTemplate="{SPLIT.__class__}")}, "filepathTemplate has"),
        ({"splits": split(filepathTemplate="../{SPLIT}")}, "filepathTemplate .* not a path inside"),
        ({"splits": split(filepathTemplate="/etc/{SPLIT}")}, "filepathTemplate .* not a path inside"),
        ({"splits": split(filepathTemplate="memory://{SPLIT}")}, "filepathTemplate .* not a path inside"),
        ({"splits": split(name="/../../x")}, "not a path inside"),
        ({"name": "../d"}, "not a path inside"),
        (
            {"supervisedKeys": {"tuple": {"items": [{"tuple": {"items": [{"featureKey": "n"}] * 600}}] * 2}}},
            "1,000 supervised keys",
        ),
        ({"supervisedKeys": {"tuple": {"items": [{}]}}}, r"items\[0\]\.featureKey is missing"),
    ],
)
def test_malformed_info(tmp_path, info, message):
    with pytest.raises(ValueError, match=rf"dataset_info\.json: .*{message}"):
        info_of(tmp_path, **info)


@pytest.mark.parametrize("file", ["dataset_info.json", "features.json"])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not valid JSON"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (b"[]", "must be an object"),
        (b"\xff\xfe{", "not UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        (None, "too large"),
    ],
    ids=["empty", "pointer", "list", "utf-16", "deep", "large"],
)
def test_files_that_are_not_metadata(tmp_path, file, data, message):
    path = write_folder(tmp_path) / file
    if data is None:
        os.truncate(path, folder_module.MAX_JSON_BYTES + 1)
    else:
        path.write_bytes(data)
    with pytest.raises(ValueError, match=f"{file}.*{message}"):
        rio.tfds.builder_from_directory(tmp_path)
