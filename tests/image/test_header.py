import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import Image

from recordio import DecodeError
from recordio.image import decode_image, decode_label, image_info
from tests.image import writers
from tests.image.writers import chunk, photo, saved


@pytest.mark.parametrize(
    ("format", "mode", "channels", "depth"),
    [
        ("JPEG", "L", 1, 8),
        ("JPEG", "RGB", 3, 8),
        ("JPEG", "CMYK", 4, 8),
        ("PNG", "1", 1, 1),
        ("PNG", "LA", 2, 8),
        ("PNG", "I;16", 1, 16),
        ("PNG", "RGBA", 4, 8),
        ("GIF", "P", 1, 8),
        ("BMP", "RGB", 3, 8),
        ("BMP", "1", 1, 1),
        ("WEBP", "RGB", 3, 8),
        ("WEBP", "RGBA", 4, 8),
    ],
)
def test_info(format, mode, channels, depth):
    assert image_info(saved(Image.new(mode, (7, 5)), format)) == (5, 7, channels, format, depth, 1)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("order", "<>")
def test_orientation_is_reported_and_never_applied(format, order):
    pixels = photo(5, 7)
    for value in range(10):
        exif = Image.Exif()
        exif.endian = order
        exif.update({0x0100: 7, 0x0112: value})
        data = saved(pixels, format, exif=exif.tobytes())
        assert image_info(data) == (5, 7, 3, format, 8, value if 1 <= value <= 8 else 1)
        assert np.array_equal(decode_image(data), decode_image(saved(pixels, format)))


@pytest.mark.parametrize("tiff", [b"", b"II*\0", b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff"])
def test_damaged_exif_counts_as_none(tiff):
    assert image_info(saved(photo(5, 7), "JPEG", exif=b"Exif\0\0" + tiff)).orientation == 1


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "WEBP"])
def test_info_needs_no_pixels(format):
    assert image_info(saved(photo(80, 90), format)[:700])[:2] == (80, 90)


def declaring(format, side):
    """A tiny RGB file that claims to be `side` pixels square."""
    if format == "PNG":
        return writers.png_file(side, side, 8, 2, chunk(b"IDAT", zlib.compress(bytes(1000))))
    data = bytearray(saved(photo(8, 8), format))
    if format == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    elif format == "BMP":
        struct.pack_into("<ii", data, 18, side, side)
    elif format == "GIF":
        struct.pack_into("<HH", data, data.index(b",\0\0\0\0\x08\0\x08\0") + 5, side, side)
    else:
        canvas = b"VP8X\x0a" + bytes(7) + (side - 1).to_bytes(3, "little") * 2
        return b"RIFF" + struct.pack("<I", len(data) + 10) + b"WEBP" + canvas + data[12:]
    return data


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "BMP", "WEBP"])
@pytest.mark.parametrize(
    ("side", "message"), [(60_000, r"limits\.max_image_bytes"), (18_000, "cut short|too many for its")]
)
def test_a_huge_declared_size_allocates_nothing(format, side, message, either_way):
    data = declaring(format, side)
    tracemalloc.start()
    try:
        with pytest.raises(DecodeError, match=message):
            decode_image(data)
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


def test_two_thin_gif_frames_make_no_huge_canvas():
    frames = [writers.gif_frame(np.zeros(shape)) for shape in ((1, 18_000), (18_000, 1))]
    with pytest.raises(DecodeError, match="too many for its"):
        decode_image(writers.gif(frames, bytes(48)), expand_animations=False)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "BMP", "WEBP"])
def test_the_limit_counts_decoded_bytes(format, limits):
    data = saved(photo(10, 10), format)
    limits.max_image_bytes = 300
    assert decode_image(data).nbytes == 300
    with pytest.raises(DecodeError, match=r"declares 1,200 bytes.*max_image_bytes = 300"):
        decode_image(data, dtype=np.float32)


def test_the_limit_counts_frames_and_labels(limits):
    limits.max_image_bytes = 99
    frames = [writers.gif_frame(np.zeros((3, 3)))] * 4
    with pytest.raises(DecodeError, match="4 frames"):
        decode_image(writers.gif(frames, bytes(48)))
    with pytest.raises(DecodeError, match="max_image_bytes"):
        decode_label(writers.png(np.zeros((10, 10, 1)), 8, 3, chunk(b"PLTE", b"abc")))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF"])
def test_a_large_blank_image_is_believed(format):
    data = saved(Image.new("L", (4200, 4100)), format, optimize=format == "JPEG")
    assert decode_image(data).shape[-3:-1] == (4100, 4200)


def test_a_large_blank_lossless_webp_needs_a_higher_limit(limits):
    data = saved(Image.new("L", (4200, 4100)), "WEBP", lossless=True, method=0)
    with pytest.raises(DecodeError, match="max_image_bytes is at least 1,102,080,000"):
        decode_image(data)
    limits.max_image_bytes = 1_102_080_000
    assert decode_image(data).shape == (1, 4100, 4200, 3)
