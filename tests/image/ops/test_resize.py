from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from recordio.image import central_crop, convert_image_dtype, crop_to_bounding_box, resize
from recordio.image.ops.resize import resize_window
from tests.image.writers import photo


def plain_bilinear(image, size):
    result = image.astype(np.float32)
    for axis in (1, 0):
        step = np.float32(image.shape[axis]) / np.float32(size[axis])
        centres = (np.arange(size[axis], dtype=np.float32) + np.float32(0.5)) * step - np.float32(0.5)
        a, b = (result.take(side(centres).astype(int), axis, mode="clip") for side in (np.floor, np.ceil))
        result = a + (b - a) * (centres - np.floor(centres)).reshape(-1, *[1] * (2 - axis))
    return result


def test_a_window_is_the_same_as_scaling_resizing_and_cropping():
    rng = np.random.default_rng(0)
    for _ in range(400):
        image = photo(*rng.integers(1, 40, 2), rng.choice([1, 2, 3, 3, 3, 4]))
        image = image.astype(rng.choice(["u1", "u1", "u2", "f4", "f8"]))
        size = tuple(rng.integers(1, 40, 2).tolist())
        top, left = rng.integers(size).tolist()
        window = (top, left, *rng.integers(1, [size[0] - top + 1, size[1] - left + 1]).tolist())
        expected = crop_to_bounding_box(
            plain_bilinear(image.astype("f4") * np.float32(1 / 255), size), *window
        )
        out = np.empty(expected.shape, np.float32)
        assert resize_window(image, size, window, scale=1 / 255, out=out) is out
        assert np.array_equal(out, expected)


def test_any_memory_layout():
    image = photo(30, 41)
    views = [
        image[3:-2, 5:-4],
        image[::-1],
        image[:, ::-1],
        image[::2, ::3],
        image[:, ::-1, ::-1],
        image[:, :1],
    ]
    views += [np.asfortranarray(image), np.broadcast_to(image[:1], image.shape), photo(30, 41, 4)[..., :3]]
    views += [np.frombuffer(image.tobytes(), np.uint8).reshape(image.shape), image.astype(">u2")]
    for view in views:
        assert np.array_equal(resize(view, (7, 50)), plain_bilinear(view, (7, 50)))


def test_large_images_in_several_threads():
    image, sizes = photo(900, 500), [(700, 640), (310, 900), (40, 30), (1200, 333)] * 2
    buffer_size = np.getbufsize()
    with ThreadPoolExecutor(4) as pool:
        for size, result in zip(sizes, pool.map(lambda size: resize(image, size), sizes), strict=True):
            assert np.array_equal(result, plain_bilinear(image, size))
    resize(image, (2, 2))
    assert np.getbufsize() == buffer_size


def test_batches_and_aspect_ratio():
    batch = np.stack([photo(30, 40, seed=seed) for seed in range(2)])
    assert np.array_equal(resize(batch, (9, 9))[1], resize(batch[1], (9, 9)))
    assert resize(batch[:0], (9, 9)).shape == (0, 9, 9, 3)
    assert resize(batch, (20, 20), preserve_aspect_ratio=True).shape == (2, 15, 20, 3)
    assert resize(batch > 99, (5, 6), "nearest").dtype == bool


def test_an_unchanged_size_is_only_cast():
    image = np.array([[[np.inf], [-0.0]]], np.float32)
    assert resize(image, (1, 2)).tobytes() == image.tobytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image: resize(image, (2, 2), "cubic"), "method must be one of"),
        (lambda image: resize(image, (2, 0)), "positive"),
        (lambda image: resize(image, 224), "two integers"),
        (lambda image: resize(image, (2.5, 2)), "two integers"),
        (lambda image: resize(image[0], (2, 2)), "expected shape"),
        (lambda image: resize_window(image, (2, 2), (1, 1, 2, 1)), "not within"),
        (lambda image: resize_window(image, (2, 2), out=np.empty((2, 2, 3))), "float32"),
        (lambda image: central_crop(image, 0), "above 0"),
        (lambda image: crop_to_bounding_box(image, -1, 0, 2, 2), "not within"),
        (lambda image: crop_to_bounding_box(image, 0, 0, 0, 2), "not within"),
        (lambda image: crop_to_bounding_box(image, 0, 4, 2, 2), "not within"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(photo(4, 5))


def test_central_crop():
    image = photo(375, 500)
    assert np.array_equal(central_crop(image, 0.875), image[23:352, 31:469])
    assert central_crop(image[None], 1).shape == (1, 375, 500, 3)


@pytest.mark.parametrize(
    ("values", "source", "target", "expected"),
    [
        ([1, 255], "uint8", "uint16", [256, 65280]),
        ([511, 65535], "uint16", "uint8", [1, 255]),
        ([0.5, 1], "float32", "uint8", [127, 255]),
        ([-3, 1.5, np.inf], "float32", "uint8", [0, 255, 255]),
        ([1], "float32", "int32", [2**31 - 128]),
        ([1], "float64", "int64", [2**63 - 1024]),
        ([0, 0.5, 1], "float16", "uint16", [0, 32767, 65535]),
        ([3], "uint8", "float32", [np.float32(3) * np.float32(1 / 255)]),
    ],
)
def test_convert_image_dtype(values, source, target, expected):
    result = convert_image_dtype(np.array(values, source), target)
    assert (result.dtype, result.tolist()) == (target, expected)
