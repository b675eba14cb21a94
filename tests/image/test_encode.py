import numpy as np
import pytest

from recordio.image import decode_image, decode_label, encode_image, image_info
from tests.image.writers import photo, saved


@pytest.mark.parametrize("format", ["jpeg", "Jpg", "PNG", "bmp", "gif", "WebP"])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_defaults_are_pillows(format, channels):
    pixels = photo(9, 12, channels)
    assert encode_image(pixels, format) == saved(pixels.squeeze(), format.replace("Jpg", "JPEG"))


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 5, 1), (5, 1, 2), (4, 5, 3), (4, 5, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float64])
def test_png_round_trip(shape, dtype):
    pixels = photo(*shape)[::-1]
    assert np.array_equal(decode_image(encode_image(pixels.astype(dtype), "png")), pixels)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(1, 1), (32, 32), (64, 64), (16384, 1), (1, 16384), (200, 200)])
def test_a_png_of_any_size_is_pillows(size, channels):
    noise = np.random.default_rng(0).integers(256, size=(*size, channels), dtype=np.uint8)[::-1]
    assert encode_image(noise, "png") == saved(noise[..., 0] if channels == 1 else noise, "PNG")


def test_booleans_become_0_and_1():
    assert decode_label(encode_image(np.array([[False, True]]), "png")).ravel().tolist() == [0, 1]


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_16_bit_grey(dtype):
    depth = np.array([[[1], [300], [65535]]], dtype)
    data = encode_image(depth, "png")
    assert image_info(data).bit_depth == 16
    assert np.array_equal(decode_label(data, np.uint16), depth)


def test_raw_and_quality():
    pixels = photo(20, 20)
    assert encode_image(pixels.astype("f4"), "raw") == pixels.astype("f4").tobytes()
    assert encode_image(pixels, "jpeg", quality=95) == saved(pixels, "JPEG", quality=95)


@pytest.mark.parametrize(
    ("pixels", "format", "keywords", "message"),
    [
        (photo(2, 2), "tiff", {}, "format must be"),
        (photo(2, 2, 4), "jpeg", {}, "needs shape"),
        (photo(0, 2), "png", {}, "needs shape"),
        (photo(2, 2) / 255, "png", {}, "whole numbers"),
        (np.array([[256]]), "png", {}, "whole numbers"),
        (np.array([[np.nan]]), "png", {}, "whole numbers"),
        (np.full((2, 2, 3), 300, np.uint16), "png", {}, "whole numbers"),
        (photo(2, 2), "png", {"quality": 9}, "quality is for"),
        (photo(2, 2), "jpeg", {"quality": 101}, "0 to 100"),
        (photo(1, 70_000), "jpeg", {}, "cannot be encoded"),
        (photo(1, 70_000), "gif", {}, "cannot be encoded"),
    ],
)
def test_what_does_not_fit_is_rejected(pixels, format, keywords, message):
    with pytest.raises(ValueError, match=message):
        encode_image(pixels, format, **keywords)
