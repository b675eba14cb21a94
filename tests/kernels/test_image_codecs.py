"""The kernels of the image decoders give the pixels of their NumPy versions."""

import zlib

import numpy as np
import pytest

from recordio import DecodeError, image
from recordio.image.codecs import jpeg
from tests.image import writers


def outcome(function, *arguments):
    try:
        return function(*arguments).tolist()
    except DecodeError as error:
        return error.reason


def random_window(rng, height, width):
    top, left = rng.integers(height), rng.integers(width) // 8 * 8 + rng.choice([0, 0, 1])
    return [top, left, rng.integers(height - top) + 1, rng.integers(width - left) + 1]


@pytest.mark.parametrize("options", [{"subsampling": 1}, {"subsampling": 2}, {"progressive": True}])
def test_jpeg_windows(options, use_kernels, either_way):
    rng = np.random.default_rng(0)
    for height, width in [(37, 53), (48, 34), (2, 21)]:
        data = writers.saved(writers.photo(height, width), "JPEG", **options)
        windows = [random_window(rng, height, width) for _ in range(60)]
        use_kernels(False)
        expected = [image.decode_and_crop_jpeg(data, window).tolist() for window in windows]
        use_kernels(True)
        assert [image.decode_and_crop_jpeg(data, window).tolist() for window in windows] == expected


@pytest.mark.usefixtures("both_routes")
@pytest.mark.parametrize("options", [{}, {"restart_marker_blocks": 3}])
def test_skipping_the_rows_below_a_window_changes_no_pixel_and_hides_no_truncation(options, monkeypatch):
    rng = np.random.default_rng(1)
    data = writers.saved(writers.photo(70, 53), "JPEG", **options)
    scan = data.index(b"\xff\xda")
    files = [data, data + b"junk", data[:-2], data[: scan + 200], data[: scan + 200] + b"\xff\xd9"]
    for at in [*range(scan, scan + 14), *rng.integers(scan, len(data), 100)]:
        files.append(data[:at] + bytes([rng.choice([0, 0xFF, rng.integers(256)])]) + data[at + 1 :])
    calls = [(file, random_window(rng, 70, 53)) for file in files for _ in range(2)]
    found = [outcome(image.decode_and_crop_jpeg, *call) for call in calls]
    assert all("cut short" in reason for reason in found[6:8])
    monkeypatch.setattr(jpeg.Jpeg, "stop_after", lambda self, rows: None)
    assert found == [outcome(image.decode_and_crop_jpeg, *call) for call in calls]


@pytest.mark.usefixtures("both_routes")
@pytest.mark.parametrize("filters", [[0], [1], [2], [3], [4], [4, 2, 3, 1, 0, 3, 4]])
def test_png_filters(filters):
    rng = np.random.default_rng(0)
    for height, width in [(1, 1), (3, 8), (9, 41), (20, 64)]:
        blocks = rng.choice(np.uint8([0, 0, 1, 255]), (height, width, 1)).repeat(4, 0).repeat(19, 1)
        for pixels in (blocks[:height, :width], rng.integers(256, size=(height, width, 1), dtype=np.uint8)):
            assert np.array_equal(image.decode_png(writers.png(pixels, 8, 0, filters=filters)), pixels)


@pytest.mark.usefixtures("both_routes")
def test_an_unknown_png_filter_is_an_error():
    data = writers.png_file(2, 1, 8, 0, writers.chunk(b"IDAT", zlib.compress(bytes([0, 7, 5, 7]))))
    with pytest.raises(DecodeError, match="filter 5"):
        image.decode_png(data)
