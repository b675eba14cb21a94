import numpy as np
import pytest
from PIL import Image

import recordio as rio
from recordio.tasks.builder import TfExampleBuilder
from recordio.tasks.segmentation import create_tfexample, read_image
from tests.image.test_header import declaring

SMALL = rio.image.encode_image(np.zeros((10, 10, 3), np.uint8), "png")


@pytest.mark.parametrize("side", [13_000, 60_000])
@pytest.mark.parametrize(
    "write",
    [
        lambda data: create_tfexample(data, "png", "a"),
        lambda data: create_tfexample(SMALL, "png", "a", data, "png"),
        lambda data: TfExampleBuilder().add_encoded_image_feature(data),
    ],
)
def test_writers_reject_a_huge_declared_size_by_our_limit(write, side):
    with pytest.raises(rio.DecodeError, match="max_image_bytes"):
        write(declaring("PNG", side))


def test_pillows_own_limit_is_named(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(rio.DecodeError, match="MAX_IMAGE_PIXELS = 10"):
        read_image(SMALL)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "HTML"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 10 10\n", "PostScript"),
    ],
)
def test_what_is_no_image_is_called_what_it_is(data, message):
    with pytest.raises(rio.DecodeError, match=message):
        read_image(data)
