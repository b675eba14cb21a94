"""What a string of bytes is, and which of a record's strings are its pictures."""

from __future__ import annotations

import re
from typing import NamedTuple

from recordio.errors import DecodeError
from recordio.features.tensor import parse_tensor
from recordio.image import ImageInfo, image_info
from recordio.tasks import keys
from recordio.tools.record import Record

IMAGE_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")
# The Object Detection API's and ImageNet's keys, then those of TensorFlow Datasets and of common scripts.
NAME_KEYS = (keys.KEY_IMAGE_FILENAME, "file_name", "filename", keys.KEY_SOURCE_ID)

_IMAGE_START = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|BM.{4}\0\0\0\0|RIFF....WEBP", re.DOTALL)
_TENSOR_START = re.compile(rb"\x08[\x01-\x17]\x12")  # a dtype, then a shape
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")  # Text may hold white space and escapes.
_ANNOTATION = re.compile(r"mask|label|segment|annot|depth|panoptic", re.IGNORECASE)


class Content(NamedTuple):
    """`kind` is an image format, "TensorProto", "text", "binary" or "empty"; `detail` a size or a shape."""

    kind: str
    detail: str = ""


def identify(data: bytes) -> Content:
    if not data:
        return Content("empty")
    if info := image_header(data):
        return Content(info.format, f"{info.width}x{info.height}")
    if _TENSOR_START.match(data):
        try:
            tensor = parse_tensor(data)
        except DecodeError:
            pass
        except ModuleNotFoundError:
            return Content("TensorProto", "bfloat16")
        else:
            dtype = "bytes" if tensor.dtype == object else tensor.dtype.name
            return Content("TensorProto", f"{dtype}{list(tensor.shape)}")
    try:
        data.decode()
    except UnicodeDecodeError:
        return Content("binary")
    return Content("binary" if _CONTROL.search(data) else "text")


def abbreviated(text: bytes, characters: int) -> str:
    whole = text.decode()
    return whole if len(whole) <= characters else whole[: characters - 3] + "..."


def image_header(data: bytes) -> ImageInfo | None:
    """The header of an image, or None for any other bytes."""
    try:
        return image_info(data) if _IMAGE_START.match(data) else None
    except DecodeError:
        return None


def picture_key(record: Record) -> str | None:
    """The key of the record's main image, or of its frames."""
    if record.strings(keys.KEY_ENCODED_IMAGE):
        return keys.KEY_ENCODED_IMAGE
    found = [key for key in record.string_keys() if any(map(image_header, record.strings(key)))]
    return min(found, key=lambda key: bool(_ANNOTATION.search(key)), default=None)


def is_volume(record: Record) -> bool:
    """Whether the image and the label are both raw bytes, as in 3D segmentation."""
    image = record.strings(keys.KEY_ENCODED_IMAGE)
    return bool(image and record.strings(keys.KEY_CLASS_LABEL)) and not _IMAGE_START.match(image[0])


def stored_size(record: Record) -> tuple[int, int] | None:
    """The height and width that the record declares, if it declares both."""
    height, width = record.numbers(keys.KEY_IMAGE_HEIGHT), record.numbers(keys.KEY_IMAGE_WIDTH)
    return (height[0], width[0]) if height and width and -1 not in (height[0], width[0]) else None


def raw_shape(record: Record, data: bytes) -> tuple[int, int, int] | None:
    """(height, width, bytes a pixel) if `data` is bare pixels of the record's declared size."""
    height, width = stored_size(record) or (0, 0)
    if not data or not all(isinstance(side, int) and side > 0 for side in (height, width)):
        return None
    depth, rest = divmod(len(data), height * width)
    return None if rest or _IMAGE_START.match(data) else (height, width, depth)
