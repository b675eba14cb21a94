import json
import pickle
import zlib

import numpy as np
import pytest

import recordio as rio
from recordio.tfds import PartialDecoding, SkipDecoding
from tests.tfds.folders import TEXT, image, node, sequence, shape, steps, tensor, write_folder
from tests.tfds.invalid import INVALID, nested, png


def open_folder(folder, *arguments, **info):
    return rio.tfds.builder_from_directory(write_folder(folder, *arguments, **info))


@pytest.mark.parametrize("batch_size", [None, 2])
@pytest.mark.parametrize("case", INVALID)
def test_an_invalid_record_is_named_and_dropped_alone(tmp_path, case, batch_size):
    feature, valid, invalid, message = INVALID[case]
    builder = open_folder(tmp_path, {"x": feature}, [valid, invalid, valid])
    with pytest.raises(rio.RecordError, match=f"d-train.tfrecord-00000-of-00001, record 1: .*{message}"):
        list(builder.as_dataset("train", batch_size=batch_size))
    errors = []
    kept = list(builder.as_dataset("train", batch_size=batch_size, on_corrupt=errors.append))
    assert (len(kept), [error.record for error in errors]) == (1 if batch_size else 2, [1])


def test_an_absent_text_is_none_and_an_empty_one_is_not(tmp_path):
    builder = open_folder(tmp_path, {"t": TEXT}, [{"t": "a"}, {"other": 1}, {"t": ""}])
    assert [example["t"] for example in builder.as_dataset("train")] == [b"a", None, b""]
    for transform in (None, dict):
        (batch,) = builder.as_dataset("train", batch_size=3, transform=transform)
        assert batch["t"].tolist() == [b"a", None, b""]


@pytest.mark.parametrize("dtype", ["uint32", "complex64", "complex128", "bfloat16"])
def test_raw_dtypes_that_tfds_cannot_write_or_read(tmp_path, dtype):
    values = np.array([3, 2**31], rio.tfds.features.numpy_dtype(dtype))
    builder = open_folder(tmp_path, {"x": tensor(dtype, 2, encoding="bytes")}, [{"x": values.tobytes()}])
    found = builder.as_data_source("train")[0]["x"]
    assert (found.dtype, found.tobytes(), found.flags.writeable) == (values.dtype, values.tobytes(), True)


def test_nested_sequences_of_fixed_inner_length_are_dense(tmp_path):
    builder = open_folder(tmp_path, {"x": sequence(sequence(tensor(), 2))}, [nested([1, 2, 3, 4], [2, 2])])
    assert builder.as_data_source("train")[0]["x"].tolist() == [[1, 2], [3, 4]]


def test_a_zlib_bomb_is_not_inflated(tmp_path, limits):
    limits.max_tensor_elements = 1000
    feature = tensor("uint8", None, encoding="zlib")
    builder = open_folder(tmp_path, {"x": feature}, [{"x": zlib.compress(bytes(1 << 20))}])
    with pytest.raises(rio.DecodeError, match="inflates to more than 1,000 bytes"):
        builder.as_data_source("train")[0]


def test_features_that_are_left_out_or_encoded_are_not_looked_at(tmp_path):
    features = {"n": tensor(), "broken": image(2, 2, 3), "mistyped": tensor("float32")}
    keys = {"input": "n", "output": "n"}
    builder = open_folder(
        tmp_path, features, [{"n": 7, "broken": b"junk", "mistyped": "a"}], supervisedKeys=keys
    )
    decoders = PartialDecoding({"n": True, "broken": True, "mistyped": False}, {"broken": SkipDecoding()})
    assert list(builder.as_dataset("train", decoders=decoders)) == [{"n": 7, "broken": b"junk"}]
    by_feature = PartialDecoding({"n": builder.info.features["n"]})
    assert list(builder.as_dataset("train", decoders=by_feature)) == [{"n": 7}]
    assert list(builder.as_dataset("train", as_supervised=True)) == [(7, 7)]


def test_batches_that_need_no_decoding_build_no_elements(tmp_path, monkeypatch):
    features = {"flag": tensor("bool"), "image": image(1, 1, 3), "rows": tensor("int8", None, 2)}
    examples = [{"flag": n, "image": b"file", "rows": [1, 2] * (n + 1)} for n in range(2)]
    batches = open_folder(tmp_path, features, examples).as_dataset(
        "train", decoders=SkipDecoding(), batch_size=2
    )
    monkeypatch.delattr("recordio.tfds.decoder.Decoder.element")
    (batch,) = batches
    assert (batch["flag"].tolist(), batch["rows"].shape, batch["rows"].dtype) == (
        [False, True],
        (2, None, 2),
        np.int8,
    )


@pytest.mark.parametrize(
    ("decoders", "error", "message"),
    [
        ({"m": SkipDecoding()}, ValueError, r"no feature 'm'; there are \['n', 's'\]"),
        (PartialDecoding({"s": {"b"}}), ValueError, "no feature 'b' in 's'"),
        (PartialDecoding({"n": {"x"}}), ValueError, "must be True or False"),
        (PartialDecoding("n"), TypeError, "a dict or a set"),
        (PartialDecoding(set()), ValueError, "no feature is selected"),
        ({"n": SkipDecoding}, TypeError, r"must be SkipDecoding\(\)"),
        (["n"], TypeError, "nested like the features"),
    ],
)
def test_invalid_decoders(tmp_path, decoders, error, message):
    with pytest.raises(error, match=message):
        open_folder(tmp_path, {"n": tensor(), "s": steps(a=tensor())}).as_dataset("train", decoders=decoders)


def test_a_class_in_the_metadata_is_never_imported(tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    custom = {"pythonClassName": "trap.Pose", "jsonFeature": {"json": json.dumps({"joints": 2})}}
    builder = open_folder(tmp_path, {"pose": custom}, [{"pose/angles": [0.5, 1.0], "pose/name": "arm"}])
    with pytest.raises(ValueError, match=r"'pose'.*trap\.Pose"):
        builder.as_dataset("train")
    pose = builder.as_data_source("train", decoders={"pose": SkipDecoding()})[0]["pose"]
    assert (pose["angles"].tolist(), pose["name"].tolist()) == ([0.5, 1.0], [b"arm"])


def test_audio_in_another_format_can_be_left_as_a_file(tmp_path):
    flac = node(
        "Audio", audio={"dtype": "int16", "shape": shape(None), "fileFormat": "flac", "lazyDecode": True}
    )
    builder = open_folder(tmp_path, {"speech": flac}, [{"speech": b"fLaC"}])
    with pytest.raises(ValueError, match=r"'speech'.*flac files"):
        builder.as_dataset("train")
    assert list(builder.as_dataset("train", decoders=SkipDecoding())) == [{"speech": b"fLaC"}]


def test_frames_are_decoded_with_any_leading_axes(tmp_path):
    features = open_folder(tmp_path, {"s": steps(frame=image(2, 1, 3))}).info.features
    decode = pickle.loads(pickle.dumps(features["s"]["frame"].decode_example))
    frame = png(2, 1, 3)
    assert decode(frame).shape == (2, 1, 3)
    assert decode(np.full((4, 5), np.array(frame, object))).shape == (4, 5, 2, 1, 3)
    assert decode(rio.Ragged.from_rows([[frame], [frame, frame]])).shape == (2, None, 2, 1, 3)
    assert decode([]).shape == (0, 2, 1, 3)
