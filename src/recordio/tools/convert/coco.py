"""Plans the conversion of a COCO dataset to detection records, with the Model Garden's keys."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from recordio.errors import ParseError
from recordio.tasks import keys
from recordio.tools.convert.coco_file import CocoImage, read_coco
from recordio.tools.convert.files import locate, merged_names
from recordio.tools.convert.image import load_image
from recordio.tools.convert.job import Built, ConversionPlan
from recordio.tools.convert.label_maps import Neighbours, number_classes
from recordio.tools.convert.objects import ObjectEncoder, check_size


def plan_coco(
    annotations: Path,
    images: Path,
    label_map: Mapping[str, int] | None = None,
    *,
    neighbours: Neighbours | None = None,
    masks: bool = True,
    use_exif: bool = True,
    allow: Collection[str] = (),
) -> ConversionPlan:
    """Plan the records. Category ids are kept, unless they are not numbers or `label_map` replaces them."""
    coco = read_coco(annotations)
    if label_map is None and all(re.fullmatch("0|-?[1-9][0-9]{0,17}", key) for key in coco.categories):
        by_name = {name: int(key) for key, name in coco.categories.items()}
    else:
        by_name = number_classes(coco.categories.values(), label_map, neighbours or {}, str(annotations), 1)
    objects = [annotation for image in coco.images for annotation in image.annotations]
    encoder = ObjectEncoder(objects, by_name, annotations, masks, allow)

    def build(image: CocoImage, path: Path) -> Built:
        if path in merged:  # Unpacking the dataset has put one image in the place of the other.
            raise ParseError(
                "the annotations have this name in two letter cases, but the disk has one file for both. "
                "Give each image a name of its own, in the annotations and on the disk"
            )
        stored = load_image(path, image.size, use_exif=use_exif, allow=allow)
        check_size(stored, image.size, annotations)
        values = stored.values(image.file_name) | {keys.KEY_SOURCE_ID: image.id}
        return Built(values | encoder.features(image.annotations, stored)[0], stored.notes)

    paths = locate(images, [image.file_name for image in coco.images])
    merged = merged_names(paths)
    return ConversionPlan(
        [(p, functools.partial(build, i, p)) for i, p in zip(coco.images, paths, strict=True)], by_name
    )
