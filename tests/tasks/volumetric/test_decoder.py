import pickle
import tracemalloc

import numpy as np
import pytest

import recordio as rio
from recordio.tasks.volumetric import Decoder, Parser
from tests.tasks.samples import assert_same, noise

IMAGE = noise(2, 3, 4, 1) / np.float32(7)
LABEL = noise(2, 3, 4, 2) % 2


def test_decoder_gives_bytes_under_their_keys():
    record = rio.serialize_example({"image/encoded": b"1\0", "mask": b"2"})
    assert Decoder()(record) == {"image/encoded": b"1\0", "image/class/label": b""}
    assert pickle.loads(pickle.dumps(Decoder("scan", "mask")))(record) == {"scan": b"", "mask": b"2"}


@pytest.mark.parametrize("dtype", ["float32", np.float16, "bfloat16"])
@pytest.mark.parametrize("label_dtype", ["float32", np.dtype("uint8"), "int64", "bool"])
@pytest.mark.parametrize("is_training", [True, False])
def test_parser(dtype, label_dtype, is_training):
    parse = Parser([2, 3, 4], 2, 1, "x", "y", dtype, label_dtype).parse_fn(is_training)
    found = pickle.loads(pickle.dumps(parse))(
        {"x": IMAGE.tobytes(), "y": LABEL.astype(label_dtype).tobytes()}
    )
    assert_same(found, (IMAGE.astype(dtype), LABEL.astype(dtype)))
    assert all(array.flags.writeable for array in found)


def test_wide_values_are_rounded_to_float32_first():
    parse = Parser([1], 1, 1, "x", "y", "float16", "float64").parse_fn(False)
    assert parse({"x": bytes(4), "y": np.float64(1 + 2**-11 + 2**-40).tobytes()})[1].item() == 1


def test_a_wrong_size_names_what_would_fit():
    parse = Parser([2, 3, 4], 2, 1).parse_fn(False)
    with pytest.raises(rio.DecodeError, match=r"48 bytes; expected 192 for float32.*fit uint8") as caught:
        parse({"image/encoded": IMAGE.tobytes(), "image/class/label": LABEL.tobytes()})
    assert caught.value.key == "image/class/label"


@pytest.mark.parametrize("option", ["dtype", "label_dtype"])
def test_bad_dtypes(option):
    with pytest.raises(ValueError, match=f"^{option} must be one of"):
        Parser([1], 1, **{option: "complex64"})


def test_peak_memory_is_a_small_multiple_of_the_volume(tmp_path):
    half = bytes(4 * 128**3)
    with rio.RecordWriter(tmp_path / "a") as writer:
        writer.write(rio.serialize_example({"image/encoded": half, "image/class/label": half}))
    parse = Parser([128] * 3, 1, 1).parse_fn(False)
    tracemalloc.start()
    try:
        for record in rio.read_records(tmp_path / "a"):
            parse(Decoder()(record))
        assert tracemalloc.get_traced_memory()[1] < 4 * 2 * len(half)
    finally:
        tracemalloc.stop()
