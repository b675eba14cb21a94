"""The PNG kernel gives the stored pixels, and the same errors as Pillow."""

import itertools
import zlib

import numpy as np
import pytest

from recordio import DecodeError, image, serialize_example
from recordio.image.codecs.png_samples import read_simple_stack
from recordio.tasks.detection import TfExampleDecoder
from tests.image import writers


@pytest.mark.usefixtures("both_routes")
@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("colour_type", [0, 2, 4, 6])
def test_every_pixel_size_with_every_mix_of_filters(depth, colour_type):
    rng, dtype = np.random.default_rng(0), np.dtype(f"u{depth // 8}")
    # The sizes surround those at which several rows are decoded at once.
    for height, width in [(8, 16), (9, 15), (9, 16), (10, 17), (16, 18), (17, 19), (30, 70)]:
        shape = (height, width, writers.SAMPLES[colour_type])
        extremes = rng.choice(np.uint8([0, 1, 2, 127, 128, 254, 255]), (*shape, dtype.itemsize))
        for pixels in (extremes.view(dtype)[..., 0], rng.integers(1 << depth, size=shape, dtype=dtype)):
            for filters in ([1], [2], [3], [4], rng.integers(5, size=height)):
                data = writers.png(pixels, depth, colour_type, filters=filters)
                assert np.array_equal(image.decode_png(data, dtype=dtype), pixels)


@pytest.mark.usefixtures("both_routes")
def test_an_unknown_filter_in_a_colour_image_is_an_error():
    rows = np.full((20, 1 + 3 * 20), 4, np.uint8)
    rows[12, 0] = 5
    with pytest.raises(DecodeError, match="PNG"):
        image.decode_png(writers.png_file(20, 20, 8, 2, writers.chunk(b"IDAT", zlib.compress(rows))))


def streams():
    """Yield flat, sparse and noisy images, each with its rows deflated in many ways."""
    rng = np.random.default_rng(0)
    strategies = [zlib.Z_DEFAULT_STRATEGY, zlib.Z_FIXED, zlib.Z_RLE, zlib.Z_HUFFMAN_ONLY]
    for pixels in (
        np.zeros((1, 1), np.uint8),
        rng.geometric(0.2, (25, 31)).astype(np.uint8),
        rng.choice(np.uint8([0, 1, 255]), (20, 30)).repeat(15, 0).repeat(23, 1),
        np.tile(rng.integers(256, size=(3, 7), dtype=np.uint8), (40, 700)),
    ):
        rows = writers.filtered(pixels[..., None], 8, [0])
        for level, window, memory, strategy in itertools.product([0, 1, 9], [9, 15], [1, 8], strategies):
            deflater = zlib.compressobj(level, wbits=window, memLevel=memory, strategy=strategy)
            yield pixels, deflater.compress(rows) + deflater.flush()


def outcome(pixels, stream):
    try:
        return image.decode_png(
            writers.png_file(*pixels.shape, 8, 0, writers.chunk(b"IDAT", stream))
        ).tobytes()
    except DecodeError as error:
        return error.reason


@pytest.mark.usefixtures("both_routes")
def test_every_way_of_deflating():
    for pixels, stream in streams():
        assert outcome(pixels, stream) == pixels.tobytes()


def test_the_kernel_inflates_ordinary_streams_itself():
    from recordio.kernels import png

    for pixels in {pixels.shape: pixels for pixels, _ in streams()}.values():
        stream, found = (
            zlib.compress(writers.filtered(pixels[..., None], 8)),
            np.empty_like(pixels[..., None]),
        )
        assert png.inflate_and_unfilter(np.frombuffer(stream, np.uint8), found)
        assert np.array_equal(found[..., 0], pixels)


def test_a_damaged_stream_gives_what_the_libraries_give(use_kernels):
    rng = np.random.default_rng(0)
    for pixels, stream in streams():
        flipped = bytearray(stream)
        flipped[rng.integers(min(len(stream), 80))] ^= 1 << rng.integers(8)
        for damaged in (bytes(flipped), stream[:-1], stream + b"\0") if len(stream) < 5000 else ():
            use_kernels(False)
            expected = outcome(pixels, damaged)
            use_kernels(True)
            assert outcome(pixels, damaged) == expected


def test_masks_decode_alike_together_and_one_by_one(use_kernels):
    rng = np.random.default_rng(0)
    masks = rng.choice(np.uint8([0, 0, 1, 255]), (3, 4, 5, 1)).repeat(30, 1).repeat(70, 2)
    good = [writers.png(mask, 8, 0, filters=rng.integers(5, size=len(mask))) for mask in masks]
    others = [
        good[2],
        writers.png(masks[2, 1:], 8, 0),
        writers.png(masks[2].repeat(3, 2), 8, 2),
        writers.png(masks[2].astype(np.uint16), 16, 0),
        writers.png_file(120, 350, 8, 0, writers.chunk(b"IDAT", good[2][41:-17] + b"\xff")),
        image.encode_image(masks[2], "jpeg"),
        b"x" + good[2][1:],
        good[2][:20],
        b"",
    ]

    def decoded(last, threshold):
        record = serialize_example({"image/encoded": good[0], "image/object/mask": [*good[:2], last]})
        try:
            sample = TfExampleDecoder(include_mask=True, mask_binarize_threshold=threshold)(record)
        except DecodeError as error:
            return error.reason
        return sample["groundtruth_instance_masks"].tobytes()

    results = []
    for on in (False, True):
        use_kernels(on)
        results.append([decoded(last, threshold) for last in others for threshold in (None, 1)])
    assert results[0] == results[1]
    assert results[1][:2] == [masks.astype(np.float32).tobytes(), (masks > 1).astype(np.float32).tobytes()]
    assert read_simple_stack(good, 1) is not None
