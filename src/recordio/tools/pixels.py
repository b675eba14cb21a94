"""Finds the images in a record, however they are stored.

Besides image files, datasets store images as base64 text, as serialized tensors, as raw pixel bytes beside
keys that give the shape, and as lists of numbers with one key for each band.
"""

from __future__ import annotations

import contextlib
import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordio.tasks import keys
from recordio.tools.content import (
    ANNOTATION_KEY,
    TIFF_START,
    base64_image,
    image_header,
    image_key,
    is_text,
    stored_tensor,
)
from recordio.tools.record import OpenedRecord

Shape = tuple[int, ...]

_SHAPE_KEY = re.compile(r"(shape|size|height|rows|(^|[/_])h)$")
_SIZE_NAMES = (("height", "width"), ("rows", "cols"), ("h", "w"))
_CHANNEL_NAMES = ("channels", "num_channels", "n_channels", "channel", "depth", "bands", "c")
# How to read raw pixels when no key gives the channels: bytes in a pixel -> channels.
_USUAL_CHANNELS = {1: 1, 2: 1, 3: 3, 4: 4, 6: 3, 8: 1, 12: 3, 16: 4, 24: 3}
_MAX_CHANNELS = 16
# Shorter values fit a small shape by coincidence too often: file names, box coordinates, embeddings.
_MIN_AMBIGUOUS_LENGTH = 256


class RawLayout(NamedTuple):
    """How to turn a flat value into an array.

    Attributes:
        dtype: The dtype of the values. For raw bytes it is inferred from their length and contents.
        shape: The array's shape.
        shape_keys: The keys whose values, concatenated, give `shape` or all of it but the channels.
        channels: The last size of `shape` if it was inferred from the value's length, and otherwise None.
    """

    dtype: np.dtype[Any]
    shape: Shape
    shape_keys: tuple[str, ...]
    channels: int | None


class StoredImage(NamedTuple):
    """An image found in a record.

    Attributes:
        key: The feature that holds it.
        data: The bytes of an image file, or an array of shape (height, width, channels).
        guessed: Whether the shape is only a guess, because the number of values is a perfect square.
    """

    key: str
    data: bytes | NDArray[Any]
    guessed: bool = False


def find_images(
    record: OpenedRecord, key: str | None = None, shape: Shape | None = None
) -> list[StoredImage]:
    """Return the images under `key` or, if that is None, the record's main image, frames or bands.

    `shape` is (height, width) or (height, width, channels), for raw values whose record gives none.
    """
    if record.kind == "other":
        return list(_from_bytes(record, "payload", record.payload, shape))
    if key := key or image_key(record):
        return _images_under(record, key, shape)
    for candidate in sorted(record.string_keys(), key=lambda key: bool(ANNOTATION_KEY.search(key))):
        if images := _images_under(record, candidate, shape):
            return images
    bands = [image for key in record.features for image in _images_under(record, key, shape)]
    if not bands and shape and len(shape) == 3:  # The channels may be one key each.
        bands = [image for key in record.features for image in _images_under(record, key, shape[:2])]
        return bands if len(bands) == shape[2] else []
    return [band for band in bands if not band.guessed] or bands


def no_image_message(records: int, searched: Sequence[str], shape: Shape | None) -> str:
    """Return the error message for records in which `find_images` found nothing under the keys `searched`."""
    where = "".join(f' under "{key}"' for key in searched[:1])
    hint = "No value fits --shape" if shape else "If they hold raw pixels, give their --shape"
    return f"found no image{where} in {records:,} records. {hint}; `recordio inspect` shows what they hold"


def _images_under(record: OpenedRecord, key: str, shape: Shape | None) -> list[StoredImage]:
    if strings := record.strings(key):
        found = [list(_from_bytes(record, key, data, shape)) for data in strings]
        if not any(found) and key != keys.KEY_ENCODED_IMAGE:
            return []
        # A value that is not an image, among others that are, is kept so that decoding it reports the error.
        return [
            i for images, data in zip(found, strings, strict=True) for i in images or [StoredImage(key, data)]
        ]
    steps = record.lists.get(key) or [record.features.get(key)]
    return [
        image for values in steps if values is not None for image in _from_numbers(record, key, values, shape)
    ]


def _from_bytes(record: OpenedRecord, key: str, data: bytes, shape: Shape | None) -> Iterator[StoredImage]:
    if image_header(data) or TIFF_START.match(data):
        yield StoredImage(key, data)
        return
    if decoded := base64_image(data):
        yield StoredImage(key, decoded)
        return
    with contextlib.suppress(ModuleNotFoundError):  # A bfloat16 tensor, without the package that reads it.
        if (tensor := stored_tensor(data)) is not None:
            if tensor.dtype == object:
                yield from (StoredImage(key, item) for item in tensor.flat if image_header(item))
            elif tensor.ndim == 1:
                yield from _from_numbers(record, key, tensor, shape)
            else:
                yield from split_frames(key, tensor)
            return
    if layout := raw_layout(record, key, data, shape):
        yield from split_frames(key, np.frombuffer(data, layout.dtype).reshape(layout.shape))


def _from_numbers(
    record: OpenedRecord, key: str, values: NDArray[Any], shape: Shape | None
) -> Iterator[StoredImage]:
    if layout := raw_layout(record, key, values, shape):
        yield from split_frames(key, values.reshape(layout.shape))
    elif not shape and values.dtype.kind == "f" and len(values) >= _MIN_AMBIGUOUS_LENGTH:
        side = math.isqrt(len(values))
        if side * side == len(values):
            yield StoredImage(key, values.reshape(side, side, 1), guessed=True)


def split_frames(key: str, array: NDArray[Any]) -> Iterator[StoredImage]:
    """Split an array of rank 2 to 4 into (height, width, channels) images. Other arrays give none."""
    if array.dtype.kind not in "biuf" or not array.size or array.ndim not in (2, 3, 4):
        return
    if array.ndim == 2:
        array = array[..., None]
    elif array.shape[-3] in (1, 3, 4) and array.shape[-1] > 4:  # Channels first, as PyTorch stores them.
        array = np.moveaxis(array, -3, -1)
    elif array.ndim == 3 and array.shape[-1] > _MAX_CHANNELS:  # A stack of grey frames.
        array = array[..., None]
    yield from (StoredImage(key, frame) for frame in array.reshape(-1, *array.shape[-3:]))


def raw_layout(
    record: OpenedRecord, key: str, value: bytes | NDArray[Any], shape: Shape | None = None
) -> RawLayout | None:
    """Return the layout of raw bytes or a list of numbers, if it fits `shape` or a shape in the record."""
    if not len(value) or (isinstance(value, bytes) and image_header(value)):
        return None
    for dims, shape_keys in [(shape, ())] if shape else _declared_shapes(record, key):
        ratio, remainder = divmod(len(value), math.prod(dims))
        if remainder or (not shape and _is_coincidence(key, value)):
            continue
        if isinstance(value, bytes):
            channels = _USUAL_CHANNELS.get(ratio, ratio) if len(dims) == 2 else 1
            if ratio == 4 and (ANNOTATION_KEY.search(key) or _are_32_bit_numbers(value)):
                channels = 1
            dtype = _raw_dtype(value, ratio // channels)
        else:
            channels, dtype = ratio, value.dtype if len(dims) == 2 or ratio == 1 else None
        if dtype is not None and channels <= _MAX_CHANNELS:
            if channels > 1:
                return RawLayout(dtype, (*dims, channels), shape_keys, channels)
            return RawLayout(dtype, dims, shape_keys, None)
    return None


def _is_coincidence(key: str, value: bytes | NDArray[Any]) -> bool:
    if len(value) >= _MIN_AMBIGUOUS_LENGTH or key == keys.KEY_ENCODED_IMAGE:
        return False
    if isinstance(value, bytes):
        return is_text(value)
    return len(value) < 16 or "object" in key


def _are_32_bit_numbers(data: bytes) -> bool:
    """Distinguish 32-bit numbers from RGBA pixels. Read as a float, an opaque pixel is huge or NaN."""
    with np.errstate(invalid="ignore"):
        sizes = np.abs(np.frombuffer(data, "<f4"))
        return bool(np.mean(sizes < 1e20) > 0.99)


def _raw_dtype(data: bytes, itemsize: int) -> np.dtype[Any] | None:
    if itemsize in (1, 2):
        return np.dtype(f"<u{itemsize}")
    if itemsize not in (4, 8):
        return None
    # Small integers, read as floats, are denormal. Negative ones are NaN.
    floats = np.frombuffer(data, f"<f{itemsize}")
    with np.errstate(invalid="ignore"):
        has_denormals = ((floats != 0) & (np.abs(floats) < np.finfo(floats.dtype).tiny)).any()
        has_normals = (np.abs(floats) >= np.finfo(floats.dtype).tiny).any()
    return np.dtype(f"<{'i' if has_denormals and not has_normals else 'f'}{itemsize}")


@functools.lru_cache(4096)
def is_shape_key(key: str) -> bool:
    """Return whether `key` is named like an array's shape or height."""
    return bool(_SHAPE_KEY.search(key))


def _declared_shapes(record: OpenedRecord, key: str) -> Iterator[tuple[Shape, tuple[str, ...]]]:
    """Yield each shape that the record may give for `key`, with its keys. The closest names come first."""
    if not any(map(is_shape_key, record.features)):
        return
    stem = re.sub(r"[^/_]*$", "", key)  # "image/encoded" gives "image/", and "mask_raw" gives "mask_".
    for prefix in dict.fromkeys([f"{key}/", f"{key}_", stem, "image/", "image_", "img_", ""]):
        groups: list[tuple[str, ...]] = [("shape",), ("size",)]
        for names in _SIZE_NAMES:
            groups += [*((*names, channels) for channels in _CHANNEL_NAMES), names]
        for group in groups:
            shape_keys = tuple(prefix + name for name in group)
            if key in shape_keys or not all(map(record.numbers, shape_keys)):
                continue
            dims = tuple(number for name in shape_keys for number in record.numbers(name))
            is_complete = len(dims) == len(group) if len(group) > 1 else 2 <= len(dims) <= 4
            if is_complete and all(isinstance(size, int) and size > 0 for size in dims):
                yield dims, shape_keys
