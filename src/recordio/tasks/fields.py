"""One feature's bytes to an array, with errors that name the feature."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError
from recordio.image import decode_image
from recordio.tasks.declarations.volumetric import LABEL_DTYPES

T = TypeVar("T")


def bad_field(key: str, reason: str) -> DecodeError:
    """The error for a feature that parses but makes no sense; `reason` continues a sentence about it."""
    return DecodeError(f'"{key}" {reason}', key=key)


def decode_field(decode: Callable[..., T], data: bytes, key: str, **options: Any) -> T:
    """`decode(data, **options)`, for the image that feature `key` holds."""
    if not data:
        raise bad_field(key, "is empty or absent; expected an encoded image")
    try:
        return decode(data, **options)
    except DecodeError as error:
        raise bad_field(key, f"cannot be decoded: {error.reason}") from None


def rgb_field(data: bytes, key: str) -> NDArray[np.uint8]:
    """An image of any format, or its first frame, as uint8 (H, W, 3)."""
    return decode_field(decode_image, data, key, channels=3, expand_animations=False)


def raw_field(
    data: bytes, key: str, dtype: np.dtype[Any], shape: tuple[int, ...], if_png: str = "it is not raw"
) -> NDArray[Any]:
    """A read-only view of little-endian `data`, which must fill `shape` exactly."""
    count = math.prod(shape)
    if min(shape) < 1:
        raise bad_field(key, f"cannot have the shape {shape}")
    if len(data) == count * dtype.itemsize:
        return np.frombuffer(data, dtype.newbyteorder("<")).reshape(shape)
    reason = f"holds {len(data):,} bytes; expected {count * dtype.itemsize:,} for {dtype} of shape {shape}"
    if data.startswith(b"\x89PNG"):
        reason += f". It is a PNG file: {if_png}"
    elif fitting := [name for name, size in LABEL_DTYPES.items() if size * count == len(data)]:
        reason += f". That would fit {' or '.join(fitting)}"
    raise bad_field(key, reason)
