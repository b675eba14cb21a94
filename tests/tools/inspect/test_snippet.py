import base64
import warnings

import numpy as np
import pytest

import recordio as rio
from recordio import testing
from recordio.storage.files import expand
from recordio.tasks.segmentation import create_tfexample
from recordio.tools.inspect.snippet import make_snippet
from recordio.tools.inspect.summary import summarize
from tests.platforms import WINDOWS
from tests.tasks.samples import detection_record
from tests.tools.helpers import detection, encoded_image, palette_png, png, segmentation, wav, write


def run_snippet(path):
    snippet = make_snippet(summarize(expand(path)), [str(path)], {})
    printed = []
    # Without its `break`, so that the code runs on every record.
    with warnings.catch_warnings(action="ignore"):
        exec(snippet.code.replace("    break\n", ""), {"print": lambda *values: printed.append(values[0])})
    return snippet, printed


_MASK = png(np.zeros((20, 30), np.uint8))
_CASES = {
    "detection": ("detection", [testing.create_detection_test_example(8, 8, 3, 2)]),
    "classification": ("classification", [testing.create_classification_example(8, 8)]),
    "semantic": ("segmentation", [create_tfexample(encoded_image(), "jpeg", "a", _MASK, "png")]),
    "panoptic": ("segmentation", [create_tfexample(encoded_image(), "jpeg", "a", bytes(2400), "raw")]),
    "no file name": ("segmentation", [testing.create_segmentation_test_example(8, 8, 3)]),
    "volume": ("volumetric", [testing.create_3d_image_test_example(4, 4, 4, 1)]),
    "video": ("video", [testing.make_video_test_example((8, 8, 3))]),
    "empty image": ("detection", [detection(encoded=b"")]),
    "unpaired": ("detection", [detection_record(), detection_record({"image/object/class/label": None})]),
    "tfds": (None, [{"image": encoded_image(), "label": 3, "t": rio.serialize_tensor(np.eye(2))}]),
    "hostile keys": (None, [{"\"\\\n\x1b\u2028'é": 1, "{x}": "a"}, {"{x}": 2.0}]),
    "many keys": (None, [{f"k{n}": n for n in range(10_000)}, {}]),
    "many keys, one of two types": (None, [{f"k{n}": n for n in range(200)}, {"k1": 0.5}]),
    "lists": (None, [rio.serialize_sequence_example({}, {"a": v}) for v in ([[1], [2, 3]], [])]),
    "raw": (None, [b"one", b"", b"two"]),
    "nothing": (None, []),
}


@pytest.mark.parametrize("case", _CASES)
def test_the_code_runs_as_printed(tmp_path, case):
    task, records = _CASES[case]
    write(path := tmp_path / ("it's a file" if WINDOWS else 'it\'s "a" file'), records)
    snippet, printed = run_snippet(path)
    assert snippet.task == task
    assert bool(snippet.obstacle) == (case in ("empty image", "classification", "unpaired"))
    assert len(printed) == len(records)


def test_the_code_passes_over_damage_and_strays(tmp_path):
    write(path := tmp_path / "a", [{"n": 1}, b"stray", {"n": 2}, {"n": 3}, {"n": 4}])
    path.write_bytes(path.read_bytes()[:-1])
    assert [int(example["n"]) for example in run_snippet(path)[1]] == [1, 2, 3]


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("a", {"secret": "hunter2", "client_kwargs": {"aws_session_token": "hunter2"}}),
        ("a", {"headers": {"Cookie": "hunter2", "host": "hunter2"}, "auth": ["me", "hunter2"]}),
        ("a", {"passphrase": "hunter2", "token": "hunter2", "endpoint_url": "http://me:hunter2@localhost"}),
        ("https://me:hunter2@localhost/a?X-Amz-Signature=hunter2&hunter2", {}),
        ("simplecache::ftp://me:a@hunter2@localhost/a", {}),
    ],
)
def test_the_code_holds_no_credentials(tmp_path, path, options):
    assert "hunter2" not in make_snippet(summarize(write(tmp_path / "a", [b"x"])), [path], options).code


def test_the_code_keeps_harmless_options(tmp_path):
    options = {"anon": False, "token": "anon", "client_kwargs": {"endpoint_url": "http://localhost:9000"}}
    paths = ["s3://bucket/a-?", "https://localhost/a?download=true", "me@home/a?b"]
    code = make_snippet(summarize(write(tmp_path / "a", [b"x"])), paths, options).code
    assert all(text in code for text in (repr(options), *paths))


def test_the_code_runs_on_real_files(corpus):
    for file in expand(corpus):
        if not file.name.endswith("lfs_pointer.tfrecord"):
            assert len(run_snippet(file.path)[1]) == rio.count_records(file)


RNG = np.random.default_rng(0)
RGB = RNG.integers(256, size=(20, 30, 3), dtype=np.uint8)
RGBA = RNG.integers(256, size=(20, 30, 4), dtype=np.uint8)
DEPTH = RNG.integers(1 << 16, size=(20, 30, 1), dtype=np.uint16)
FLOATS = RNG.normal(size=(20, 30, 3)).astype(np.float32)
CLASSES = RNG.integers(4, size=(20, 30, 1), dtype=np.uint8)
SIGNED = RNG.integers(-1000, 1000, size=(20, 30))
WITH_GAPS = np.where(CLASSES[..., 0], FLOATS[..., 0], np.float32("nan"))
SIZE = {"height": 20, "width": 30}
NAMED = {"object__class__label": ..., "object__class__text": ["dog", "cat"]}
# For each case: a record, a key of the first printed value, and what that key must hold.
_VALUES = {
    "16-bit": ({"depth": png(DEPTH)}, "depth", DEPTH),
    "grey": ({"image": png(CLASSES)}, "image", CLASSES),
    "alpha": ({"image": png(RGBA)}, "image", RGBA),
    "palette": ({"mask": palette_png(CLASSES[..., 0])}, "mask", CLASSES),
    "frames": ({"frames": [png(RGB), png(~RGB)]}, "frames", np.stack([RGB, ~RGB])),
    "base64": ({"x": b"data:image/png;base64," + base64.b64encode(png(RGB)).rstrip(b"=")}, "x", RGB),
    "tensor": ({"x": rio.serialize_tensor(FLOATS)}, "x", FLOATS),
    "raw": ({"x": RGB.tobytes(), "depth": 3, **SIZE}, "x", RGB),
    "raw, channels inferred": ({"x": RGB.tobytes(), **SIZE}, "x", RGB),
    "raw RGBA": ({"x": RGBA.tobytes(), **SIZE}, "x", RGBA),
    "raw floats": ({"x": FLOATS.tobytes(), "x/shape": [20, 30, 3]}, "x", FLOATS),
    "raw uint16": ({"x": DEPTH.tobytes(), "shape": [20, 30, 1]}, "x", DEPTH),
    "raw int32": ({"mask": np.int32(CLASSES).tobytes(), **SIZE}, "mask", np.int32(CLASSES[..., 0])),
    "raw negative int32": ({"x": np.int32(SIGNED).tobytes(), **SIZE}, "x", np.int32(SIGNED)),
    "raw int16": ({"x": np.int16(SIGNED).tobytes(), **SIZE}, "x", np.int16(SIGNED)),
    "raw floats with NaN": ({"x": WITH_GAPS.tobytes(), **SIZE}, "x", WITH_GAPS),
    "raw, dtype given": (
        {"x": np.float16(FLOATS).tobytes(), "dtype": "tf.float16", **SIZE},
        "x",
        np.float16(FLOATS),
    ),
    "raw, the image's dtype given": (
        {"image/mask": np.int32(SIGNED).tobytes(), "image/dtype": "float32", **SIZE},
        "image/mask",
        np.int32(SIGNED),
    ),
    "raw shape": ({"x": RGB.tobytes(), "shape": np.int32(RGB.shape).tobytes()}, "x", RGB),
    "raw int64 shape": ({"x": RGB.tobytes(), "x_shape": np.int64([20, 30]).tobytes()}, "x", RGB),
    "raw square": ({"x": RGB[:, :20].tobytes(), "image_size": 20}, "x", RGB[:, :20]),
    "raw, keys in capitals": ({"Image": RGB.tobytes(), "Height": 20, "Width": 30}, "Image", RGB),
    "palette under a short key": ({"seg": palette_png(CLASSES[..., 0])}, "seg", CLASSES),
    "classification": ({"image/encoded": png(RGB), "image/class/label": 1}, "image/encoded", RGB),
    "numbers": ({"x": FLOATS.ravel(), "shape": [20, 30]}, "x", FLOATS),
    "16-bit detection": (detection(encoded=png(DEPTH)), "image", DEPTH.repeat(3, axis=2)),
    "16-bit classification": ({"image/encoded": png(DEPTH), "image/class/label": 1}, "image/encoded", DEPTH),
    "detection with alpha": (detection(encoded=png(RGBA)), "image/encoded", RGBA),
    "detection with depth": (detection(depth=png(DEPTH)), "image/depth", DEPTH),
    "class names": (detection(**NAMED), "groundtruth_classes", np.int64([2, 1])),
    "classes under another key": (
        detection(object__class__label=..., object__category=[7, 9]),
        "groundtruth_classes",
        np.int64([7, 9]),
    ),
    "16-bit label": (segmentation(png(DEPTH)), "label", DEPTH),
    "label in green": (segmentation(png(CLASSES * np.uint8([0, 1, 0]))), "label", CLASSES),
    "unlabelled clip": (
        rio.serialize_sequence_example({}, {"image/encoded": [png(RGB)] * 2}),
        "frames",
        np.stack([RGB, RGB]),
    ),
}


@pytest.mark.parametrize("case", _VALUES)
def test_the_code_gives_the_stored_values(tmp_path, case):
    record, key, expected = _VALUES[case]
    write(tmp_path / "a", [record])
    found = run_snippet(tmp_path / "a")[1][0][key]
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("make", [lambda data: {"image/segmentation/class/encoded": data}, segmentation])
def test_the_code_keeps_8_bit_values_among_16_bit_images(tmp_path, make):
    write(tmp_path / "a", [make(png(CLASSES)), make(png(DEPTH))])
    found = [example["image/segmentation/class/encoded"] for example in run_snippet(tmp_path / "a")[1]]
    np.testing.assert_array_equal(found, [CLASSES, DEPTH])


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"x": base64.b64encode(RGB.tobytes(), b"-_"), "channels": 3, **SIZE}, RGB),
        ({"x": RGB.transpose(2, 0, 1).tobytes(), "shape": (3, 20, 30)}, RGB.transpose(2, 0, 1)),
        ({"x": RGB.transpose(2, 0, 1).tobytes(), "layout": "CHW", **SIZE}, RGB.transpose(2, 0, 1)),
        ({"x": RGB.transpose(2, 0, 1).tobytes(), "layout": "CHW", "c": 3, **SIZE}, RGB.transpose(2, 0, 1)),
    ],
    ids=range(4),
)
def test_the_code_and_the_report_follow_the_stated_layout(tmp_path, record, expected):
    write(tmp_path / "a", [record])
    np.testing.assert_array_equal(run_snippet(tmp_path / "a")[1][0]["x"], expected)
    assert ", 30x20" in str(rio.inspect(tmp_path / "a"))


def test_the_code_reshapes_raw_images_whose_channels_vary(tmp_path):
    write(tmp_path / "a", [{"x": pixels.tobytes(), **SIZE} for pixels in (RGB, CLASSES)])
    for example, pixels in zip(run_snippet(tmp_path / "a")[1], (RGB, CLASSES), strict=True):
        np.testing.assert_array_equal(example["x"], pixels)


def test_the_code_says_what_it_leaves_out_or_guesses(tmp_path):
    write(tmp_path / "a", [detection(object__keypoint__x=[0.5, 0.5])])
    assert '"image/object/keypoint/x"' in run_snippet(tmp_path / "a")[0].code
    write(tmp_path / "b", [{"x": FLOATS.tobytes(), **SIZE}])
    assert "# The dtype is a guess." in run_snippet(tmp_path / "b")[0].code


def test_the_code_decodes_audio_and_feature_lists(tmp_path):
    lists = {"screen": [png(RGB), png(~RGB)], "masks": [[png(CLASSES)], []], "raw": [RGB.tobytes()]}
    write(
        tmp_path / "a", [rio.serialize_sequence_example({"audio": wav(np.int16([0, 16384])), **SIZE}, lists)]
    )
    exec(
        make_snippet(summarize(expand(tmp_path)), [str(tmp_path)], {}).code,
        scope := {"print": lambda *_: None},
    )
    audio, lists = scope["context"]["audio"], scope["lists"]
    assert (audio.audio.tolist(), audio.sample_rate) == ([[0], [0.5]], 16_000)
    np.testing.assert_array_equal(lists["screen"], [RGB, ~RGB])
    np.testing.assert_array_equal(lists["raw"], [RGB])
    assert [[mask.shape for mask in step] for step in lists["masks"]] == [[CLASSES.shape], []]


def test_the_code_handles_values_that_some_records_lack(tmp_path):
    full = {"a": png(RGB), "b": png(RGB), "raw": RGB.tobytes(), "numbers": FLOATS.ravel(), **SIZE}
    write(tmp_path / "a", [full, {"b": b""}])
    first, second = run_snippet(tmp_path / "a")[1]
    np.testing.assert_array_equal([first["a"][0], first["b"], first["raw"][0]], [RGB] * 3)
    np.testing.assert_array_equal(first["numbers"], FLOATS)
    assert (second["a"], second["b"], second["raw"], second["numbers"]) == ([], None, [], None)


def test_the_code_parses_records_that_are_tensors(tmp_path):
    write(tmp_path / "a", [rio.serialize_tensor(FLOATS)])
    np.testing.assert_array_equal(run_snippet(tmp_path / "a")[1], [FLOATS])
