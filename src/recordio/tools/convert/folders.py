"""Plans for folders of images: one folder a class, or one of images beside one of masks."""

from __future__ import annotations

import functools
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError, ParseError
from recordio.image import encode_image
from recordio.tasks import keys
from recordio.tasks.segmentation import read_image
from recordio.tools.convert.image import load_photo, name_of
from recordio.tools.convert.job import Built, Plan

_MASK_SUFFIXES = (".png", ".bmp", ".gif", ".tif", ".tiff")
# The last are listed so that, where Pillow cannot read them, they are named and not passed over.
_IMAGE_SUFFIXES = (
    *_MASK_SUFFIXES,
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".webp",
    ".ppm",
    ".pgm",
    ".avif",
    ".heic",
)
_IGNORE_LABEL = 255


def plan_classes(root: Path, label_map: Mapping[str, int] | None = None, *, use_exif: bool = True) -> Plan:
    """Classes are numbered from 0 in the order of their folders' names, unless `label_map` numbers them."""
    notes: Counter[str] = Counter()
    entries = sorted(entry for entry in root.iterdir() if not _is_hidden(entry.name))
    notes.update("files outside any class folder passed over" for entry in entries if not entry.is_dir())
    # An empty folder keeps its number, so that splits with the same folders agree.
    folders = [(composed(name_of(entry, root)), entry) for entry in entries if entry.is_dir()]
    ids = class_numbers(sorted({name for name, _ in folders}), label_map, str(root))

    def build(path: Path, name: str) -> Built:
        photo = load_photo(path, use_exif=use_exif)
        labels = {keys.KEY_CLASS_LABEL: ids[name], "image/class/text": name}
        return Built(photo.values(name_of(path, root)) | labels, photo.notes)

    plan = Plan([], {number: name for name, number in [*(label_map or {}).items(), *ids.items()]}, notes)
    for name, folder in folders:
        paths = _images(folder, notes)
        notes.update([] if paths else ["classes with no images"])
        plan.builders += [(path, functools.partial(build, path, name)) for path in paths]
    if not plan.builders:
        raise ParseError("found no images in class folders, such as cat/001.jpg", path=str(root))
    return plan


def plan_masks(
    images: Path,
    masks: Path,
    label_map: Mapping[str, int] | None = None,
    *,
    mask_suffix: str = "",
    panoptic: bool = False,
    use_exif: bool = True,
) -> Plan:
    """An image's mask has its name, plus `mask_suffix`. Masks are stored as grey PNG, or as raw int32."""
    notes: Counter[str] = Counter()
    by_stem: dict[str, list[Path]] = {}
    unfit: dict[str, list[Path]] = {}
    for path in _images(masks, notes):
        if path.stem.endswith(mask_suffix):
            group = by_stem if path.suffix.lower() in _MASK_SUFFIXES else unfit
            group.setdefault(_stem(path, masks).removesuffix(mask_suffix), []).append(path)
    if not mask_suffix and images.samefile(masks):
        raise ValueError("images and masks share a folder; say how masks' names end with --mask-suffix")
    all_masks = {path.resolve() for paths in by_stem.values() for path in paths}
    photos = [path for path in _images(images, notes) if path.resolve() not in all_masks]
    if not photos:
        raise ParseError("found no images", path=str(images))
    notes.update(
        "masks with no image passed over" for _ in by_stem.keys() - {_stem(p, images) for p in photos}
    )
    known = {number: name for name, number in (label_map or {}).items()}

    def build(path: Path) -> Built:
        stem = _stem(path, images)
        found = by_stem.get(stem) or by_stem.get(stem + path.suffix, [])  # a.png, or a.jpg.png
        if not found and stem in unfit:
            reason = "a mask must be a PNG, BMP, GIF or TIFF file: lossy formats blur class numbers"
            raise ParseError(reason, path=str(unfit[stem][0]))
        if len(found) != 1:
            expected = masks / f"{stem}{mask_suffix}.png"
            raise ParseError(f"has {len(found)} masks to choose from" if found else f"has no mask {expected}")
        mask = _load_mask(found[0], panoptic)
        photo = load_photo(path, (mask.shape[0], mask.shape[1]), use_exif=use_exif)
        if mask.shape != (photo.height, photo.width):
            sizes = f"is {mask.shape[1]}x{mask.shape[0]}, but its image is {photo.width}x{photo.height}"
            raise DecodeError(sizes, path=str(found[0]))
        stored = mask.astype("<i4").tobytes() if panoptic else encode_image(mask.astype(np.uint8), "png")
        labels = {keys.KEY_ENCODED_LABEL: stored, keys.KEY_LABEL_FORMAT: "raw" if panoptic else "png"}
        present = set(np.unique(mask).tolist())
        if present == {0, _IGNORE_LABEL} and _IGNORE_LABEL not in known:
            photo.notes.append('masks of only 0 and 255, which many models take for background and "ignore"')
        unnamed = {} if panoptic and known else present - known.keys()
        classes = {n: "ignore" if n == _IGNORE_LABEL and not panoptic else f"class_{n}" for n in unnamed}
        return Built(photo.values(name_of(path, images)) | labels, photo.notes, classes)

    return Plan([(path, functools.partial(build, path)) for path in photos], known, notes)


def class_numbers(names: Iterable[str], label_map: Mapping[str, int] | None, source: str) -> dict[str, int]:
    if label_map is None:
        return {name: number for number, name in enumerate(names)}
    known = {composed(name): number for name, number in label_map.items()}
    try:
        return {name: known[composed(name)] for name in names}
    except KeyError as error:
        raise ParseError(f'the class "{error.args[0]}" is not in the label map', path=source) from None


def _load_mask(path: Path, panoptic: bool) -> NDArray[Any]:
    """The class of each pixel. A palette gives its indices, which upstream's decoder would turn to greys."""
    data = path.read_bytes()
    try:
        picture = read_image(data)
        mask = np.asarray(picture)
        palette = np.reshape(picture.getpalette() or [], (-1, 3))
        if picture.mode == "P" and (palette == palette[:, :1]).all():  # as an optimiser stores greys
            mask = np.asarray(picture.convert("L"))
        if mask.ndim == 3:
            if mask.shape[2] > 2 and (mask[..., :3] != mask[..., :1]).any():
                raise DecodeError(
                    "the mask is in colour; expected class numbers, as greys or palette indices"
                )
            mask = mask[..., 0]
        if mask.dtype.kind == "f":
            raise DecodeError("the mask holds floats; expected class numbers")
        if not panoptic and not 0 <= mask.min() <= mask.max() <= 255:
            raise DecodeError(
                f"the mask holds {mask.min()} to {mask.max()}; beyond 0 to 255, pass --panoptic"
            )
    except DecodeError as error:
        raise DecodeError(error.reason, path=str(path)) from None
    return mask.astype(np.uint8) if mask.dtype == bool else mask


def _images(folder: Path, notes: Counter[str]) -> list[Path]:
    """Every image below `folder`, through links, in order."""
    found = []
    for entry in sorted(folder.iterdir()):
        if _is_hidden(entry.name):
            continue
        if entry.is_dir():
            loops = entry.is_symlink() and any(entry.samefile(above) for above in entry.absolute().parents)
            found += [] if loops else _images(entry, notes)
        elif entry.suffix.lower() in _IMAGE_SUFFIXES:
            found.append(entry)
        else:
            notes["files that are not images passed over"] += 1
    return found


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _stem(path: Path, root: Path) -> str:
    return composed(os.path.splitext(name_of(path, root))[0])


def composed(name: str) -> str:
    """macOS stores "é" as two characters, and editors type it as one."""
    return unicodedata.normalize("NFC", name)
