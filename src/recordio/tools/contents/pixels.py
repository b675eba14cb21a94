"""Finds the images in a record, however they are stored.

Besides image files, datasets store images as base64 text, as serialized tensors, as raw pixel bytes beside
keys that give the shape, and as lists of numbers with one key for each band.
"""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError, shell_word
from recordio.tasks import keys
from recordio.tools.contents.axes import Shape, as_frames, holds_pixels
from recordio.tools.contents.content import (
    ANNOTATION_KEY,
    TIFF_START,
    base64_image,
    image_header,
    image_key,
    is_text,
    stored_tensor,
)
from recordio.tools.contents.events import read_event
from recordio.tools.contents.mixer import Mixer
from recordio.tools.contents.raw import MIN_AMBIGUOUS_LENGTH, RawLayout, raw_layout
from recordio.tools.contents.record import OpenedRecord
from recordio.tools.document import counted


class StoredImage(NamedTuple):
    """An image found in a record.

    Attributes:
        key: The feature that holds it.
        data: The bytes of an image file, or an array of shape (height, width, channels).
        guessed: Whether the shape is only a guess. It is a square, or has other channels than are stated.
        guessed_dtype: The name of the dtype, if raw bytes could as well be another, or text.
    """

    key: str
    data: bytes | NDArray[Any]
    guessed: bool = False
    guessed_dtype: str = ""


def find_images(
    record: OpenedRecord,
    key: str | None = None,
    shape: Shape | None = None,
    mixer: Mixer | None = None,
    dtype: str | None = None,
) -> list[StoredImage]:
    """Return the images under `key` or, if that is None, the record's main image, frames or bands.

    `shape` is (height, width) or (height, width, channels), for raw values whose record gives none. `mixer`
    describes the record's file, if that is an Earth Engine export. `dtype` is for raw bytes whose record
    names none.
    """
    if record.kind == "other":
        return (
            []
            if read_event(record.payload)
            else list(_from_bytes(record, "payload", record.payload, shape, dtype))
        )
    if mixer and (patches := list(_patches(record, key, shape, mixer))):
        return patches
    if key := key or image_key(record):
        return _images_under(record, key, shape, dtype)

    def rank(key: str) -> tuple[bool, bool]:
        return bool(ANNOTATION_KEY.search(key)), all(map(is_text, record.strings(key)))

    for candidate in sorted(record.string_keys(), key=rank):
        if images := _images_under(record, candidate, shape, dtype):
            return images
    bands = [image for key in record.features for image in _images_under(record, key, shape, dtype)]
    if not bands and shape and len(shape) == 3:  # The channels may be one key each.
        bands = [image for key in record.features for image in _images_under(record, key, shape[:2], dtype)]
        return bands if len(bands) == shape[2] else []
    return [band for band in bands if not band.guessed] or bands


def no_image_error(
    first: OpenedRecord | None,
    records: int,
    searched: Sequence[str],
    shape: Shape | None,
    option: str = "--shape",
) -> DecodeError:
    """Return the error for records in which `find_images` found nothing under the keys `searched`.

    `first` is the first of those records, and `option` is the name under which the caller takes `shape`.
    """
    if first is None:
        return DecodeError("there are no records to take images from")
    if first.kind == "other" and (read_event(first.payload) or ".tfevents." in first.path):
        folder = shell_word(os.path.dirname(first.path) or ".")
        advice = f"To see its images and curves, run `tensorboard --logdir {folder}`"
        return DecodeError(f"this is a TensorBoard event file. {advice}", path=first.path)
    where = "".join(f' under "{key}"' for key in searched[:1])
    hint = f"No value fits {option}" if shape else f"If they hold raw pixels, give their {option}"
    if searched and searched[0] not in (*first.features, *first.lists):
        hint = "The first has no such key"
    found = f"found no image{where} in {counted(records, 'record')}"
    return DecodeError(f"{found}. {hint}; `recordio inspect` shows what they hold")


def guess_error(record: OpenedRecord, image: StoredImage, mixer: Mixer | None) -> DecodeError:
    """Return the error for an image whose shape is a guess, for a caller that must not guess."""
    height, width, channels = np.shape(image.data)
    cause = "the record gives no shape that fits it"
    if mixer:
        cause = f"it is not the size that {mixer.name} states, as in an export with a kernelSize"
    sizes = f"{height},{width}" + f",{channels}" * (channels > 1)
    return DecodeError(
        f'the shape of "{image.key}" is unknown: {cause}. Give the height and width, such as --shape {sizes}',
        path=record.path,
        record=record.number,
    )


def dtype_error(record: OpenedRecord, image: StoredImage) -> DecodeError:
    """Return the error for an image whose dtype is a guess, for a caller that must not guess."""
    cause, cure = "can be read in several ways", "Give one that fits"
    if is_text(np.asarray(image.data).tobytes()):
        cause, cure = "are also plain text", "Choose another --key or, if they are pixels, give their dtype"
    return DecodeError(
        f'the dtype of "{image.key}" is unknown: the record names none, and its bytes {cause}. '
        f"{cure}, such as --dtype {image.guessed_dtype}",
        path=record.path,
        record=record.number,
    )


def _patches(
    record: OpenedRecord, key: str | None, shape: Shape | None, mixer: Mixer
) -> Iterator[StoredImage]:
    """Yield the bands of an Earth Engine patch. A key with several bands holds one after the other."""
    height, width = (shape or mixer.shape)[:2]
    for name in [key] if key else record.features:
        if (values := record.features.get(name)) is None:
            continue
        if values.dtype == object:  # A band of 8 bits is one string.
            values = np.frombuffer(b"".join(values), np.uint8)
        bands, remainder = divmod(len(values), height * width)
        # Without `shape`, a multiple of the size may as well be one band with a margin.
        if not remainder and (bands == 1 or (bands and shape)):
            yield from split_frames(name, values.reshape(bands, height, width), channels_first=True)


def _images_under(
    record: OpenedRecord, key: str, shape: Shape | None, dtype: str | None
) -> list[StoredImage]:
    if strings := record.strings(key):
        found = [list(_from_bytes(record, key, data, shape, dtype)) for data in strings]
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


def _from_bytes(
    record: OpenedRecord, key: str, data: bytes, shape: Shape | None, dtype: str | None
) -> Iterator[StoredImage]:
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
    if layout := raw_layout(record, key, data, shape, dtype):
        yield from _from_layout(key, data, layout)


def _from_numbers(
    record: OpenedRecord, key: str, values: NDArray[Any], shape: Shape | None
) -> Iterator[StoredImage]:
    if layout := raw_layout(record, key, values, shape):
        yield from _from_layout(key, values, layout)
    elif not shape and values.dtype.kind == "f" and len(values) >= MIN_AMBIGUOUS_LENGTH:
        side = math.isqrt(len(values))
        if side * side == len(values):
            yield StoredImage(key, values.reshape(side, side, 1), guessed=True)


def _from_layout(key: str, value: bytes | NDArray[Any], layout: RawLayout) -> Iterator[StoredImage]:
    dtype = layout.dtype.name if layout.is_ambiguous else ""
    for frame in as_frames(layout.array(value), layout.channels_first):
        if layout.is_bgr and frame.shape[-1] in (3, 4):
            frame = frame[..., [2, 1, 0, 3][: frame.shape[-1]]]
        yield StoredImage(key, frame, layout.contradicted, dtype)


def split_frames(key: str, array: NDArray[Any], channels_first: bool | None = None) -> Iterator[StoredImage]:
    """Split an array of rank 2 to 4 into (height, width, channels) images. Other arrays give none."""
    if holds_pixels(array):
        yield from (StoredImage(key, frame) for frame in as_frames(array, channels_first))
