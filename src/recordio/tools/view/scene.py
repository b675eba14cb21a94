"""What there is to see in a record, whichever of the usual layouts it has.

A fault never hides the rest: it becomes the scene's `problem`, beside whatever could be read.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError
from recordio.image import decode_image, decode_label
from recordio.tasks import keys
from recordio.tasks.declarations.detection import BOX_KEYS
from recordio.tasks.fields import bad_field, decode_field, raw_field, rgb_field
from recordio.tools.content import NAME_KEYS, image_header, is_volume, picture_key, raw_shape, stored_size
from recordio.tools.record import Record, as_text

T = TypeVar("T")

_CLASS_TEXT_KEYS = ("image/class/text", "clip/label/text")
_CLASS_KEYS = (keys.KEY_CLASS_LABEL, keys.KEY_CLIP_LABEL, "label", "labels")
_PLANE_KEYS = (
    keys.KEY_ENCODED_LABEL,
    keys.EncodedPanopticMaskFeatureKey().category_mask,
    "segmentation_mask",
    "segmentation_label",
)


@dataclass
class Annotation:
    """One object. `box` is ymin, xmin, ymax and xmax as fractions; `mask` is still encoded."""

    box: tuple[float, ...]
    number: int | None
    name: str
    mask: bytes | None


@dataclass
class Frame:
    """`pixels` is RGB, or None if unreadable. `classes` has a class for each pixel."""

    pixels: NDArray[np.uint8] | None
    classes: NDArray[Any] | None = None
    things: list[Annotation] = field(default_factory=list)
    tag: str = ""


@dataclass
class Scene:
    """One frame, or a strip of them from a clip or a volume."""

    record: Record
    title: str
    frames: list[Frame] = field(default_factory=list)
    problem: str | None = None

    def attempt(self, read: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return read(*arguments)
        except DecodeError as error:
            self.problem = self.problem or error.reason
            return None


def read_scene(
    record: Record,
    names: Mapping[int, str],
    strip: int,
    key: str | None,
    volume_shape: tuple[int, ...] | None,
) -> Scene:
    """`strip` is how many frames or slices to take, evenly spread. With no image, there are no frames."""
    scene = Scene(record, _title(record, names))
    key = key or picture_key(record)
    if record.kind == "other":
        strings = [record.payload] if image_header(record.payload) else []
    else:
        strings = record.strings(key) if key else []
    if not strings:
        return scene
    if key == keys.KEY_ENCODED_IMAGE and is_volume(record):
        scene.frames = scene.attempt(_slices, scene, strip, volume_shape) or [Frame(None)]
    elif len(strings) > 1:
        for index in _spread(len(strings), strip):
            pixels = scene.attempt(_pixels, record, strings[index], key)
            scene.frames.append(Frame(pixels, tag=f"frame {index}"))
    else:
        pixels = scene.attempt(_pixels, record, strings[0], key or "payload")
        scene.frames = [Frame(pixels, scene.attempt(_classes, record, pixels), _things(scene, names))]
    return scene


def decode_mask(data: bytes) -> NDArray[np.bool_]:
    """Masks hold 0 and 1, or 0 and 255, perhaps with soft edges."""
    levels = decode_field(decode_image, data, keys.KEY_OBJECT_MASK, channels=1, expand_animations=False)
    return np.asarray(levels[..., 0] > levels.max() // 2)


def _title(record: Record, names: Mapping[int, str]) -> str:
    numbers = next(filter(None, map(record.numbers, _CLASS_KEYS)), [])
    text = record.text(*_CLASS_TEXT_KEYS)
    if len(numbers) == 1 and text and numbers[0] not in names:
        return f"{text} ({numbers[0]})"
    return ", ".join(names.get(n, f"class {n}") for n in numbers[:8]) or text or _file_name(record)


def _file_name(record: Record) -> str:
    return re.split(r"[/\\]", record.text(*NAME_KEYS))[-1]


def _spread(total: int, count: int) -> list[int]:
    return sorted({round(position) for position in np.linspace(0, total - 1, count).tolist()})


def _pixels(record: Record, data: bytes, key: str) -> NDArray[np.uint8]:
    shape = raw_shape(record, data)
    if shape and shape[2] in (1, 3, 4):
        return np.frombuffer(data, np.uint8).reshape(shape)[..., [0, 0, 0] if shape[2] == 1 else [0, 1, 2]]
    return rgb_field(data, key)


def _classes(record: Record, pixels: NDArray[np.uint8] | None) -> NDArray[Any] | None:
    key = next((key for key in _PLANE_KEYS if record.strings(key)), None)
    if key is None or pixels is None:
        return None
    data, size = record.strings(key)[0], pixels.shape[:2]
    if not (info := image_header(data)):
        return raw_field(data, key, np.dtype(np.uint8 if len(data) == math.prod(size) else np.int32), size)
    if info[:2] != size:
        raise bad_field(key, f"is {info.width}x{info.height}, but the image is {size[1]}x{size[0]}")
    plane = decode_field(decode_label, data, key, dtype=np.uint16 if info.bit_depth == 16 else np.uint8)
    return np.asarray(plane.reshape(-1, *size)[0])


def _things(scene: Scene, names: Mapping[int, str]) -> list[Annotation]:
    record = scene.record
    sides = [record.numbers(key) for key in BOX_KEYS]
    numbers = record.numbers(keys.KEY_OBJECT_LABEL) or record.numbers("image/object/bbox/label")
    if corners := record.numbers("objects/bbox"):  # TensorFlow Datasets
        sides, numbers = [corners[side::4] for side in range(4)], record.numbers("objects/label")
    elif not any(sides) and (size := stored_size(record)) and min(size) > 0:
        sides = [[v / size[i % 2] for v in record.numbers(f"{key}_pixels")] for i, key in enumerate(BOX_KEYS)]
    if len(set(map(len, sides))) > 1:
        scene.problem = scene.problem or "the lists of box coordinates differ in length"
    texts, masks = record.strings(keys.KEY_OBJECT_TEXT), record.strings(keys.KEY_OBJECT_MASK)
    things = []
    for index, box in enumerate(zip(*sides, strict=False)):
        number = numbers[index] if index < len(numbers) and isinstance(numbers[index], int) else None
        name = as_text(texts[index]) if index < len(texts) else ""
        if number is not None:
            name = names.get(number) or name
        things.append(Annotation(box, number, name, masks[index] if index < len(masks) else None))
    return things


def _slices(scene: Scene, strip: int, shape: tuple[int, ...] | None) -> list[Frame]:
    record = scene.record
    image, label = (record.strings(key)[0] for key in (keys.KEY_ENCODED_IMAGE, keys.KEY_CLASS_LABEL))
    guess = "" if shape else ", a guess; set it with --shape"
    shape = shape or _cube(len(image) // 4, len(label))
    voxels = math.prod(shape)
    scene.title = "x".join(map(str, shape)) + guess
    channels = max(len(image) // (4 * voxels), 1)
    volume = raw_field(image, keys.KEY_ENCODED_IMAGE, np.dtype(np.float32), (*shape, channels))[..., 0]
    finite = volume[np.isfinite(volume)].astype(np.float64)
    low, high = np.percentile(finite, [0.5, 99.5]) if finite.size else (0, 1)
    classes = scene.attempt(_voxel_classes, label, shape)
    frames = []
    for index in _spread(shape[2], strip + 2)[1:-1] if shape[2] >= strip + 2 else _spread(shape[2], strip):
        grey = np.interp(np.nan_to_num(volume[:, :, index]), [low, max(high, low + 1e-30)], [0, 255])
        pixels = grey.astype(np.uint8)[..., None].repeat(3, axis=2)
        frames.append(Frame(pixels, None if classes is None else classes[:, :, index], tag=f"slice {index}"))
    return frames


def _cube(floats: int, label_bytes: int) -> tuple[int, int, int]:
    """Records hold no shape. With up to 4 channels, at most one cube fits, but other shapes fit too."""
    for channels in range(1, 5):
        side = round(math.cbrt(floats / channels))
        if side and channels * side**3 == floats and label_bytes % side**3 == 0:
            return side, side, side
    raise DecodeError(f"a volume of {floats:,} floats is no cube; give its shape with --shape")


def _voxel_classes(data: bytes, shape: tuple[int, ...]) -> NDArray[Any]:
    """From one score a class, or from class numbers. Small integers read as float32 are denormal."""
    voxels = math.prod(shape)
    floats = np.frombuffer(data, "<f4", len(data) // 4)
    is_float = len(data) % (4 * voxels) == 0 and not ((floats != 0) & (np.abs(floats) < 1e-30)).any()
    dtype = np.dtype(np.float32 if is_float else np.uint8)
    depth = max(len(data) // (dtype.itemsize * voxels), 1)
    scores = raw_field(data, keys.KEY_CLASS_LABEL, dtype, (*shape, depth))
    classes: NDArray[Any] = scores.argmax(-1) if depth > 1 else np.nan_to_num(scores[..., 0]).clip(0, 255)
    return classes.astype(np.int32)
