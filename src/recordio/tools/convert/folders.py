"""Plans conversions of image folders: one folder for each class, or a folder of images and one of masks."""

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
from recordio.tools.convert.image import load_image, losses, name_of
from recordio.tools.convert.job import Built, ConversionPlan

_MASK_SUFFIXES = (".png", ".bmp", ".gif", ".tif", ".tiff")
# AVIF and HEIC are listed so that, if Pillow cannot read them, they get an error and are not skipped.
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


def plan_classes(
    root: Path, label_map: Mapping[str, int] | None = None, *, use_exif: bool = True
) -> ConversionPlan:
    """Plan classification records. Without `label_map`, classes are numbered from 0 in order of name."""
    notes: Counter[str] = Counter()
    entries = sorted(entry for entry in root.iterdir() if not _is_hidden(entry.name))
    notes.update("files outside any class folder passed over" for entry in entries if not entry.is_dir())
    # An empty folder keeps its number, so that splits with the same folders agree.
    folders = [(composed(name_of(entry, root)), entry) for entry in entries if entry.is_dir()]
    ids = class_numbers(sorted({name for name, _ in folders}), label_map, str(root))

    def build(path: Path, name: str) -> Built:
        image = load_image(path, use_exif=use_exif)
        labels = {keys.KEY_CLASS_LABEL: ids[name], "image/class/text": name}
        return Built(image.values(name_of(path, root)) | labels, image.notes)

    plan = ConversionPlan(
        [], {number: name for name, number in [*(label_map or {}).items(), *ids.items()]}, notes
    )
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
    image_suffix: str = "",
    mask_suffix: str = "",
    panoptic: bool = False,
    use_exif: bool = True,
) -> ConversionPlan:
    """Plan segmentation records. Masks are stored as grey PNG or, with `panoptic`, as raw int32.

    An image and its mask have the same relative path, once `image_suffix` and `mask_suffix` are removed from
    the ends of their names. Files without those suffixes are skipped.
    """
    image_suffix, mask_suffix = _without_extension(image_suffix), _without_extension(mask_suffix)
    notes: Counter[str] = Counter()
    by_stem: dict[str, list[Path]] = {}
    lossy: dict[str, list[Path]] = {}
    is_one_folder = images.samefile(masks)
    if is_one_folder and not (mask_suffix or image_suffix):
        raise ValueError("images and masks share a folder; say how masks' names end with --mask-suffix")

    mask_files = _images(masks, notes)
    for path in mask_files:
        # In one folder, a name can have both suffixes, as any name has "". The longer suffix decides.
        is_image = is_one_folder and len(image_suffix) > len(mask_suffix) and path.stem.endswith(image_suffix)
        if path.stem.endswith(mask_suffix) and not is_image:
            group = by_stem if path.suffix.lower() in _MASK_SUFFIXES else lossy
            group.setdefault(_stem(path, masks).removesuffix(mask_suffix), []).append(path)
    all_masks = {path.resolve() for paths in by_stem.values() for path in paths}
    image_files = mask_files if is_one_folder else _images(images, notes)
    image_paths = [p for p in image_files if p.stem.endswith(image_suffix) and p.resolve() not in all_masks]
    if not image_paths:
        ending = f' whose names end in "{image_suffix}"' if image_suffix else ""
        raise ParseError(f"found no images{ending}", path=str(images))
    unused = (
        {path.resolve() for path in (*mask_files, *image_files)}
        - all_masks
        - set(map(Path.resolve, image_paths))
    )
    notes.update(
        "files without the image or mask suffix passed over" for _ in unused if mask_suffix or image_suffix
    )
    stems = {path: _stem(path, images).removesuffix(image_suffix) for path in image_paths}
    wanted = {name for path, stem in stems.items() for name in (stem, stem + path.suffix)}
    notes.update("masks with no image passed over" for _ in by_stem.keys() - wanted)
    known = {number: name for name, number in (label_map or {}).items()}

    def build(path: Path) -> Built:
        stem = stems[path]
        found = by_stem.get(stem) or by_stem.get(stem + path.suffix, [])  # a.png, or a.jpg.png
        if not found and stem in lossy:
            reason = "a mask must be a PNG, BMP, GIF or TIFF file: lossy formats change class numbers"
            raise ParseError(reason, path=str(lossy[stem][0]))
        if len(found) != 1:
            expected = masks / f"{stem}{mask_suffix}.png"
            raise ParseError(f"has {len(found)} masks to choose from" if found else f"has no mask {expected}")
        mask = _load_mask(found[0], panoptic)
        image = load_image(path, (mask.shape[0], mask.shape[1]), use_exif=use_exif)
        image.notes.extend(losses(found[0].read_bytes()))
        if mask.shape != (image.height, image.width):
            sizes = f"is {mask.shape[1]}x{mask.shape[0]}, but its image is {image.width}x{image.height}"
            raise DecodeError(sizes, path=str(found[0]))
        stored = mask.astype("<i4").tobytes() if panoptic else encode_image(mask.astype(np.uint8), "png")
        labels = {keys.KEY_ENCODED_LABEL: stored, keys.KEY_LABEL_FORMAT: "raw" if panoptic else "png"}
        present = set(np.unique(mask).tolist())
        if present == {0, _IGNORE_LABEL} and _IGNORE_LABEL not in known:
            image.notes.append('masks of only 0 and 255, which many models take for background and "ignore"')
        unnamed = {} if panoptic and known else present - known.keys()
        classes = {n: "ignore" if n == _IGNORE_LABEL and not panoptic else f"class_{n}" for n in unnamed}
        return Built(image.values(name_of(path, images)) | labels, image.notes, classes)

    return ConversionPlan([(path, functools.partial(build, path)) for path in image_paths], known, notes)


def class_numbers(names: Iterable[str], label_map: Mapping[str, int] | None, source: str) -> dict[str, int]:
    """Look up each name in `label_map`, or number them from 0. `source` is the path for an error."""
    if label_map is None:
        return {name: number for number, name in enumerate(names)}
    known = {composed(name): number for name, number in label_map.items()}
    try:
        return {name: known[composed(name)] for name in names}
    except KeyError as error:
        raise ParseError(f'the class "{error.args[0]}" is not in the label map', path=source) from None


def _load_mask(path: Path, panoptic: bool) -> NDArray[Any]:
    """Return the class of each pixel. A palette image gives its indices, not its colours."""
    data = path.read_bytes()
    try:
        image = read_image(data)
        mask = np.asarray(image)
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        if (
            image.mode == "P" and (palette == palette[:, :1]).all()
        ):  # PNG optimizers store grey images with a palette.
            mask = np.asarray(image.convert("L"))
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
    """List every image below `folder` in sorted order, following links."""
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


def _without_extension(suffix: str) -> str:
    """Accept "_mask.png" for "_mask"."""
    stem, dot, extension = suffix.rpartition(".")
    return stem if stem and (dot + extension).lower() in _IMAGE_SUFFIXES else suffix


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _stem(path: Path, root: Path) -> str:
    return composed(os.path.splitext(name_of(path, root))[0])


def composed(name: str) -> str:
    """Normalize accents: macOS stores "é" in a file name as two characters, and editors as one."""
    return unicodedata.normalize("NFC", name)
