"""The faults that one record can show.

Some are faults only in certain company: a record with no image is fine unless others have one. Such a fault
names a fact in `only_if`, and counts if any record establishes that fact.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from recordio.errors import DecodeError
from recordio.image import ImageInfo, decode_image, image_info
from recordio.tasks import keys
from recordio.tasks.declarations.detection import BOX_KEYS
from recordio.tools.content import image_header, is_volume, picture_key, raw_shape, stored_size
from recordio.tools.record import Record

WARNINGS = frozenset(
    [
        "format-mismatch",
        "exif-rotation",
        "no-objects",
        "empty-box",
        "names-without-ids",
        "non-finite",
        "unchecked",
    ]
)

_ROUNDING = 1e-6  # How far float32 arithmetic can push a box over an edge.
_IMAGENET_BOX_LABEL = "image/object/bbox/label"
_TFDS_BOXES, _TFDS_LABELS = "objects/bbox", "objects/label"
_PER_OBJECT = re.compile(
    r"image/object/(class/(label|text)|bbox/(label|confidence)|attribute/.*"
    r"|area|is_crowd|mask|difficult|truncated|occluded|view|group_of|weight)"
)
_IMAGES = (keys.KEY_ENCODED_IMAGE, keys.KEY_ENCODED_PREV_IMAGE, keys.KEY_ENCODED_NEXT_IMAGE)
_PANOPTIC = keys.EncodedPanopticMaskFeatureKey()
_PLANES = (
    keys.KEY_ENCODED_LABEL,
    keys.KEY_ENCODED_PREV_LABEL,
    keys.KEY_ENCODED_NEXT_LABEL,
    keys.KEY_ENCODED_DEPTH,
    _PANOPTIC.category_mask,
    _PANOPTIC.instance_mask,
)
_REQUIRED_IF_USED = (
    keys.KEY_ENCODED_IMAGE,
    keys.KEY_CLASS_LABEL,
    keys.KEY_ENCODED_LABEL,
    keys.KEY_CLIP_LABEL,
)


class Fault(NamedTuple):
    kind: str
    key: str
    detail: str
    only_if: str = ""
    unless: str = ""


class Checked:
    """The `faults` of one record, and the `facts` that it establishes."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.faults: list[Fault] = []
        self.facts: set[str] = set()
        if record.kind == "other":
            self._add(
                "not-an-example", "", "the payload is not an Example, as others are", only_if="examples"
            )
            self._add(
                "unchecked", "", "the payloads are not Examples; only checksums apply", unless="examples"
            )
            return
        if record.features or record.lists:
            self.facts.add("examples")
        self._check_presence()
        self._check_floats()
        self._check_objects()
        if is_volume(record):
            self._check_volume()
        else:
            self._check_images()

    def _add(self, kind: str, key: str, detail: str, only_if: str = "", unless: str = "") -> None:
        self.faults.append(Fault(kind, key, detail, only_if, unless))

    def _check_presence(self) -> None:
        for key in _REQUIRED_IF_USED:
            if self.record.count(key) or self.record.lists.get(key):
                self.facts.add(key)
            elif key not in self.record.features or key in (keys.KEY_ENCODED_IMAGE, keys.KEY_ENCODED_LABEL):
                # An empty list of labels is how a multi-label record says "none".
                self._add("missing", key, "has no value here, but has in other records", only_if=key)

    def _check_floats(self) -> None:
        columns = [(key, [values]) for key, values in self.record.features.items() if key not in BOX_KEYS]
        for key, steps in (*columns, *self.record.lists.items()):
            if any(v is not None and v.dtype.kind == "f" and not np.isfinite(v).all() for v in steps):
                self._add("non-finite", key, "holds NaN or infinity")

    def _check_volume(self) -> None:
        size = len(self.record.strings(keys.KEY_ENCODED_IMAGE)[0])
        if size % 4 or not size:
            self._add("undecodable-image", keys.KEY_ENCODED_IMAGE, f"{size:,} bytes are no float32 volume")

    def _check_objects(self) -> None:
        record = self.record
        if _TFDS_BOXES in record.features:
            corners = record.numbers(_TFDS_BOXES)
            if _TFDS_LABELS in record.features and len(corners) != 4 * record.count(_TFDS_LABELS):
                detail = f"{record.count(_TFDS_LABELS)} values for {len(corners) / 4:g} boxes"
                self._add("length-mismatch", _TFDS_LABELS, detail)
            elif len(corners) % 4 == 0:
                self._check_boxes([_TFDS_BOXES] * 4, [corners[side::4] for side in range(4)])
        count = max(map(record.count, BOX_KEYS))
        for key in (*BOX_KEYS, *filter(record.count, filter(_PER_OBJECT.fullmatch, record.features))):
            if record.count(key) != count:
                self._add("length-mismatch", key, f"{record.count(key)} values for {count} boxes")
        sides = [record.numbers(key) for key in BOX_KEYS]
        if all(len(side) == count for side in sides):
            self._check_boxes(list(BOX_KEYS), sides)
        classified = keys.KEY_CLASS_LABEL in record.features and keys.KEY_OBJECT_LABEL not in record.features
        if not classified:
            self._check_classes(count)

    def _check_classes(self, count: int) -> None:
        record, key = self.record, keys.KEY_OBJECT_LABEL
        if keys.KEY_BOX_XMIN in record.features:
            self.facts.add("boxes")
        if not count:
            self._add("no-objects", keys.KEY_BOX_XMIN, "the image has no boxes", only_if="boxes")
        elif record.count(key):
            self.facts.add(key)
        elif record.count(keys.KEY_OBJECT_TEXT) and key not in record.features:
            self._add("length-mismatch", key, f"0 values for {count} boxes", only_if=key)
            self._add("names-without-ids", key, "is absent, so decoding needs a label map", unless=key)
        elif not record.count(_IMAGENET_BOX_LABEL):
            self._add("length-mismatch", key, f"0 values for {count} boxes")

    def _check_boxes(self, names: list[str], sides: list[list[float]]) -> None:
        for index, box in enumerate(zip(*sides, strict=True)):
            for key, value in zip(names, box, strict=True):
                if not -_ROUNDING <= value <= 1 + _ROUNDING:
                    hint = ", perhaps in pixels" if 2 <= value < np.inf else ""
                    self._add("box-out-of-range", key, f"box {index} has {value:.7g}{hint}; expected 0 to 1")
            for key, low, high in zip(names, box, box[2:], strict=False):
                if low > high:
                    self._add("box-inverted", key, f"box {index} starts at {low:.7g} and ends at {high:.7g}")
                elif low == high:
                    self._add("empty-box", key, f"box {index} starts and ends at {low:.7g}")

    def _check_images(self) -> None:
        record, main = self.record, picture_key(self.record)
        size = stored_size(record)
        if main:
            size = self._check_main(main) or size
        for key in record.string_keys():
            if key == main:
                continue
            aligned = key in _PLANES or key in _IMAGES or key == keys.KEY_OBJECT_MASK
            for index, data in enumerate(record.strings(key)):
                if key in _PLANES and not image_header(data) and self._format(key) in ("", "RAW"):
                    self._check_raw_plane(key, data, size)
                elif not aligned and not image_header(data):
                    self._add(
                        "undecodable-image", key, "is not an image, as others are", only_if=f"images {key}"
                    )
                    break
                elif (info := self._decode(key, data)) and aligned and size and info[:2] != size:
                    kind = "size-mismatch" if key in _IMAGES else "mask-size"
                    which = f"mask {index} " if key == keys.KEY_OBJECT_MASK else ""
                    self._add(kind, key, f"{which}is {_size(info)}, but the image is {_size(size)}")

    def _check_main(self, key: str) -> tuple[int, int] | None:
        """Checks the image, or each frame, and gives the true size."""
        record, declared = self.record, stored_size(self.record)
        strings = record.strings(key)
        stated = self._format(key)
        if stated in ("", "RAW") and raw_shape(record, strings[0]):
            return declared
        if stated == "RAW" and not image_header(strings[0]):
            if declared:
                self._add("size-mismatch", key, f"{len(strings[0]):,} raw bytes do not fit {_size(declared)}")
            return declared
        infos = [info for data in strings if (info := self._decode(key, data))]
        if not infos:
            return None
        first = infos[0]
        for index, info in enumerate(infos):
            if key in record.lists and info[:2] != first[:2]:
                self._add(
                    "size-mismatch", key, f"frame {index} is {_size(info)}, but frame 0 is {_size(first)}"
                )
        for name, actual in ((keys.KEY_IMAGE_HEIGHT, first.height), (keys.KEY_IMAGE_WIDTH, first.width)):
            if record.numbers(name)[:1] not in ([], [-1], [actual]):
                self._add(
                    "size-mismatch", name, f"is {record.numbers(name)[0]}, but the image is {_size(first)}"
                )
        return first.height, first.width

    def _check_raw_plane(self, key: str, data: bytes, size: tuple[int, int] | None) -> None:
        # DeepLab2's "raw" is int32. The builder's "RAW" masks keep their own dtype.
        itemsizes = (4,) if self.record.text(_format_key(key)) == "raw" else (1, 2, 4, 8)
        if size and len(data) not in [size[0] * size[1] * itemsize for itemsize in itemsizes]:
            self._add("mask-size", key, f"{len(data):,} raw bytes do not fit an image of {_size(size)}")

    def _decode(self, key: str, data: bytes) -> ImageInfo | None:
        try:
            decode_image(data, 3 if key in _IMAGES else None, expand_animations=False)  # as decoders do
            info = image_info(data)
        except DecodeError as error:
            self._add("undecodable-image", key, error.reason)
            return None
        self.facts.add(f"images {key}")
        if (stated := self._format(key)) and stated != info.format:
            self._add(
                "format-mismatch", _format_key(key), f"says {stated[:20]}, but the image is {info.format}"
            )
        if info.orientation != 1:
            self._add(
                "exif-rotation", key, f"has orientation {info.orientation}: viewers turn it, decoders do not"
            )
        return info

    def _format(self, key: str) -> str:
        stated = self.record.text(_format_key(key)) if key.endswith("/encoded") else ""
        return stated.upper().removeprefix("IMAGE/").lstrip(".").replace("JPG", "JPEG")


def _format_key(key: str) -> str:
    """Neighbouring frames share the first one's format."""
    return key.removeprefix("prev_").removeprefix("next_").removesuffix("encoded") + "format"


def _size(size: ImageInfo | tuple[int, int]) -> str:
    return f"{size[1]}x{size[0]}"
