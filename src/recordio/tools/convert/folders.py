"""Plans conversions of image folders: one folder for each class, or a folder of images and one of masks."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError, ParseError
from recordio.image import encode_image
from recordio.tasks import keys
from recordio.tasks.images import losses, open_image, upright
from recordio.tools.convert.files import (
    IMAGE_SUFFIXES,
    MASK_SUFFIXES,
    in_order,
    is_hidden,
    is_image,
    leave_out,
    list_images,
    stem_of,
)
from recordio.tools.convert.image import accept_losses, load_image, name_of
from recordio.tools.convert.job import Built, ConversionPlan
from recordio.tools.convert.label_maps import IGNORE_LABEL, Neighbours, composed, number_classes, placeholder
from recordio.tools.convert.losses import accept


def plan_classes(
    root: Path,
    label_map: Mapping[str, int] | None = None,
    *,
    neighbours: Neighbours | None = None,
    use_exif: bool = True,
    allow: Collection[str] = (),
) -> ConversionPlan:
    """Plan classification records. Classes that no label map numbers are numbered in order of name."""
    entries = [entry for entry in in_order(root) if not is_hidden(entry.name)]
    # An empty folder keeps its number, so that splits with the same folders agree.
    folders = [(composed(name_of(entry, root)), entry) for entry in entries if entry.is_dir()]
    plan = ConversionPlan([], {})
    images = [(name, list_images(folder, plan, allow)) for name, folder in folders]
    if not any(paths for _, paths in images):
        raise ParseError("found no images in class folders, such as cat/001.jpg", path=str(root))
    plan.ids = number_classes(sorted({name for name, _ in folders}), label_map, neighbours or {}, str(root))

    def build(path: Path, name: str) -> Built:
        image = load_image(path, use_exif=use_exif, allow=allow)
        labels = {keys.KEY_CLASS_LABEL: plan.ids[name], "image/class/text": name}
        return Built(image.values(name_of(path, root)) | labels, image.notes)

    for name, paths in images:
        plan.notes.update([] if paths else ["classes with no images"])
        plan.builders += [(path, functools.partial(build, path, name)) for path in paths]
    for entry in entries:
        if not entry.is_dir() and is_image(entry, plan, allow):
            leave_out(plan, entry, "is in no class folder, so it would be left out", allow)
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
    allow: Collection[str] = (),
) -> ConversionPlan:
    """Plan segmentation records. Masks are stored as grey PNG or, with `panoptic`, as raw int32.

    An image and its mask have the same relative path, once `image_suffix` and `mask_suffix` are removed from
    the ends of their names. Files without those suffixes are skipped.
    """
    image_suffix, mask_suffix = _without_extension(image_suffix), _without_extension(mask_suffix)
    plan = ConversionPlan([], dict(label_map or {}))
    by_stem: dict[str, list[Path]] = {}
    lossy: dict[str, list[Path]] = {}
    is_one_folder = images.samefile(masks)
    if is_one_folder and not (mask_suffix or image_suffix):
        raise ValueError("images and masks share a folder; say how masks' names end with --mask-suffix")

    mask_files = list_images(masks, plan, allow)
    for path in mask_files:
        # In one folder, a name can have both suffixes, as any name has "". The longer suffix decides.
        has_image_suffix = (
            is_one_folder and len(image_suffix) > len(mask_suffix) and path.stem.endswith(image_suffix)
        )
        if path.stem.endswith(mask_suffix) and not has_image_suffix:
            group = by_stem if path.suffix.lower() in MASK_SUFFIXES else lossy
            group.setdefault(stem_of(path, masks).removesuffix(mask_suffix), []).append(path)
    all_masks = {path.resolve() for paths in by_stem.values() for path in paths}
    image_files = mask_files if is_one_folder else list_images(images, plan, allow)
    image_paths = [p for p in image_files if p.stem.endswith(image_suffix) and p.resolve() not in all_masks]
    if not image_paths:
        ending = f' whose names end in "{image_suffix}"' if image_suffix else ""
        raise ParseError(f"found no images{ending}", path=str(images))
    unused = (
        {path.resolve() for path in (*mask_files, *image_files)}
        - all_masks
        - set(map(Path.resolve, image_paths))
    )
    plan.notes.update(
        "files without the image or mask suffix passed over" for _ in unused if mask_suffix or image_suffix
    )
    stems = {path: stem_of(path, images).removesuffix(image_suffix) for path in image_paths}
    wanted = {name for path, stem in stems.items() for name in (stem, stem + path.suffix)}
    for stem in sorted(by_stem.keys() - wanted):
        leave_out(plan, by_stem[stem][0], "is a mask with no image, so it would be left out", allow)
    known = set(plan.ids.values())

    def build(path: Path) -> Built:
        stem = stems[path]
        found = by_stem.get(stem) or by_stem.get(stem + path.suffix, [])  # a.png, or a.jpg.png
        if not found and stem in lossy:
            reason = "a mask must be a PNG, BMP, GIF or TIFF file: lossy formats change class numbers"
            raise ParseError(reason, path=str(lossy[stem][0]))
        if len(found) != 1:
            expected = masks / f"{stem}{mask_suffix}.png"
            raise ParseError(f"has {len(found)} masks to choose from" if found else f"has no mask {expected}")
        mask, palette, notes = _load_mask(found[0], panoptic, allow)
        image = load_image(path, (mask.shape[0], mask.shape[1]), use_exif=use_exif, allow=allow)
        image.notes.extend(notes)
        if mask.shape != (image.height, image.width):
            sizes = f"is {mask.shape[1]}x{mask.shape[0]}, but its image is {image.width}x{image.height}"
            raise DecodeError(sizes, path=str(found[0]))
        stored = mask.astype("<i4").tobytes() if panoptic else encode_image(mask.astype(np.uint8), "png")
        labels = {keys.KEY_ENCODED_LABEL: stored, keys.KEY_LABEL_FORMAT: "raw" if panoptic else "png"}
        present = set(np.unique(mask).tolist())
        if present == {0, IGNORE_LABEL} and IGNORE_LABEL not in known:
            image.notes.append('masks of only 0 and 255, which many models take for background and "ignore"')
        unnamed = {} if panoptic and known else present - known
        classes = {number: placeholder(number, panoptic) for number in unnamed}
        # A colour that a palette holds twice says nothing about the class.
        colours = {
            n: colour for n, colour in enumerate(palette) if n in present and palette.count(colour) == 1
        }
        return Built(image.values(name_of(path, images)) | labels, image.notes, classes, colours)

    plan.builders += [(path, functools.partial(build, path)) for path in image_paths]
    return plan


def _load_mask(
    path: Path, panoptic: bool, allow: Collection[str]
) -> tuple[NDArray[Any], list[str], list[str]]:
    """Return the class of each pixel, the palette's colours, and notes. A palette image gives its indices."""
    data = path.read_bytes()
    try:
        image = upright(open_image(data))
        if "bits" in losses(data):  # The high bytes of class numbers are of no use, so nothing allows this.
            raise DecodeError("the mask has several 16-bit channels; save its class numbers as one")
        notes = accept_losses(data, allow, path)
        mask = np.asarray(image)
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        # PNG optimizers store grey images with a palette.
        if image.mode == "P" and (palette == palette[:, :1]).all():
            mask, palette = np.asarray(image.convert("L")), palette[:0]
        if mask.ndim == 3:
            if mask.shape[2] > 2 and (mask[..., :3] != mask[..., :1]).any():
                raise DecodeError(
                    "the mask is in colour; expected class numbers, as greys or palette indices"
                )
            if mask.shape[2] in (2, 4) and _alpha_adds_classes(mask[..., 0], mask[..., -1]):
                problem = "the mask marks pixels by their transparency, which would be dropped"
                notes.append(accept(allow, "channels", problem))
            mask = mask[..., 0]
        if mask.dtype.kind == "f":
            raise DecodeError("the mask holds floats; expected class numbers")
        if not panoptic and not 0 <= mask.min() <= mask.max() <= 255:
            raise DecodeError(
                f"the mask holds {mask.min()} to {mask.max()}; beyond 0 to 255, pass --panoptic"
            )
    except DecodeError as error:
        raise DecodeError(error.reason, path=str(path)) from None
    colours = [f"#{bytes(colour).hex()}" for colour in palette.tolist()]
    return mask.astype(np.uint8) if mask.dtype == bool else mask, colours, notes


def _alpha_adds_classes(grey: NDArray[np.uint8], alpha: NDArray[np.uint8]) -> bool:
    """Return whether some pixels of one grey differ in their alpha."""
    return len(np.unique(grey.astype(np.uint16) << 8 | alpha)) > len(np.unique(grey))


def _without_extension(suffix: str) -> str:
    """Accept "_mask.png" for "_mask"."""
    stem, dot, extension = suffix.rpartition(".")
    return stem if stem and (dot + extension).lower() in IMAGE_SUFFIXES else suffix
