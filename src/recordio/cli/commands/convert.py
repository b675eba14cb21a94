"""`recordio convert` and its sources of images."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from recordio.cli import options
from recordio.cli.commands.convert_table import table
from recordio.cli.terminal import complain, files_text, progress, say, show_json
from recordio.storage.files import expand
from recordio.tools.convert import job
from recordio.tools.convert.coco import plan_coco
from recordio.tools.convert.folders import plan_classes, plan_masks
from recordio.tools.convert.label_maps import read_neighbours
from recordio.tools.convert.losses import LOSSES
from recordio.tools.convert.voc import plan_voc
from recordio.tools.convert.yolo import plan_yolo
from recordio.tools.document import counted
from recordio.tools.output import OverwritePolicy

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_no_masks = click.option("--no-masks", is_flag=True, help="Leave out instance masks, which need pycocotools.")

_shared = options.stacked(
    options.output("The start of the shards' names, such as data/train.", metavar="PREFIX"),
    click.option("--label-map", metavar="FILE", help="A .pbtxt file with the number of each class."),
    options.layout,
    click.option(
        "--shuffle/--no-shuffle", default=None, help="The order of images.  [default: shuffle classes only]"
    ),
    options.seed,
    click.option(
        "--skip-bad", is_flag=True, help="Leave out missing and broken images, instead of writing nothing."
    ),
    click.option(
        "--allow",
        type=click.Choice(list(LOSSES)),
        multiple=True,
        metavar="LOSS",
        help=f"Accept a loss of data that would be an error: {', '.join(LOSSES)}. May be repeated.",
    ),
    click.option(
        "--ignore-exif", is_flag=True, help="Do not rotate images upright by their EXIF orientation."
    ),
    options.workers,
    options.force,
    options.common,
)


@click.group()
def convert() -> None:
    """Make records from images or from a table.

    \b
    Examples:
      recordio convert classes photos/ -o data/train
      recordio convert masks images/ masks/ -o data/train
      recordio convert coco instances.json images/ -o data/train
      recordio convert voc Annotations/ JPEGImages/ -o data/train
      recordio convert yolo labels/ images/ --names data.yaml -o data/train
      recordio convert table ratings.csv -o data/train
    """


convert.add_command(table)


@convert.command()
@click.argument("folder", type=_FOLDER)
@_shared
def classes(folder: Path, ignore_exif: bool, allow: list[str], shuffle: bool | None, **rest: Any) -> int:
    """Classification records from a folder for each class.

    Classes are numbered from 0 in the order of their names, unless --label-map numbers them. Splits that are
    written to one folder get the same numbers.

    \b
    Example:
      recordio convert classes photos/ -o data/train --shards 8
    """
    neighbours = read_neighbours(rest["output"], rest["storage"])
    plan = plan_classes(
        folder, _label_map(rest), neighbours=neighbours, use_exif=not ignore_exif, allow=allow
    )
    return _run(plan, shuffle=shuffle is not False, **rest)


@convert.command()
@click.argument("images", type=_FOLDER)
@click.argument("masks", type=_FOLDER)
@click.option("--image-suffix", default="", help="How the images' names end, such as _leftImg8bit.")
@click.option("--mask-suffix", default="", help="How the masks' names end, such as _gtFine_labelIds.")
@click.option("--panoptic", is_flag=True, help="Store masks as raw int32, which holds numbers over 255.")
@_shared
def masks(
    images: Path,
    masks: Path,
    image_suffix: str,
    mask_suffix: str,
    panoptic: bool,
    ignore_exif: bool,
    allow: list[str],
    **rest: Any,
) -> int:
    """Segmentation records from images, and masks of the same names.

    \b
    Examples:
      recordio convert masks JPEGImages/ SegmentationClass/ -o data/train
      recordio convert masks photos/ gt/ -o train --image-suffix _leftImg8bit --mask-suffix _gtFine_labelIds
    """
    plan = plan_masks(
        images,
        masks,
        _label_map(rest),
        image_suffix=image_suffix,
        mask_suffix=mask_suffix,
        panoptic=panoptic,
        use_exif=not ignore_exif,
        allow=allow,
    )
    return _run(plan, **rest)


@convert.command()
@click.argument("annotations", type=_FILE)
@click.argument("images", type=_FOLDER, required=False)
@_no_masks
@_shared
def coco(annotations: Path, images: Path | None, **rest: Any) -> int:
    """Detection records from COCO JSON.

    IMAGES is the folder that file names start from; by default, that of ANNOTATIONS.

    \b
    Example:
      recordio convert coco instances_val2017.json val2017/ -o data/val
    """
    return _run_detection(plan_coco, [annotations, images or annotations.parent], **rest)


@convert.command()
@click.argument("annotations", type=_FOLDER)
@click.argument("images", type=_FOLDER, required=False)
@_no_masks
@_shared
def voc(annotations: Path, images: Path | None, **rest: Any) -> int:
    """Detection records from Pascal VOC XML.

    ANNOTATIONS has an XML file for each image. By default, the images are in that folder too. Classes are
    numbered from 1 in the order of their names, unless --label-map numbers them.

    \b
    Example:
      recordio convert voc Annotations/ JPEGImages/ -o data/train
    """
    return _run_detection(plan_voc, [annotations, images or annotations], **rest)


@convert.command()
@click.argument("labels", type=_FOLDER)
@click.argument("images", type=_FOLDER, required=False)
@click.option(
    "--names", type=_FILE, required=True, help="The classes: a text file with one on each line, or data.yaml."
)
@_no_masks
@_shared
def yolo(labels: Path, images: Path | None, names: Path, **rest: Any) -> int:
    """Detection records from YOLO boxes or polygons.

    LABELS has a text file for each image. By default, the images are in that folder too. Classes are
    numbered from 1, so YOLO's class 0 becomes 1, unless --label-map numbers them.

    \b
    Example:
      recordio convert yolo labels/train images/train --names data.yaml -o data/train
    """
    return _run_detection(plan_yolo, [labels, images or labels, names], **rest)


def _run_detection(
    planner: Callable[..., job.ConversionPlan],
    paths: list[Path],
    no_masks: bool,
    ignore_exif: bool,
    allow: list[str],
    **rest: Any,
) -> int:
    neighbours = read_neighbours(rest["output"], rest["storage"])
    plan = planner(
        *paths,
        _label_map(rest),
        neighbours=neighbours,
        masks=not no_masks,
        use_exif=not ignore_exif,
        allow=allow,
    )
    return _run(plan, **rest)


def _label_map(arguments: dict[str, Any]) -> dict[str, int] | None:
    return options.find_label_map(arguments["label_map"], arguments["storage"])


def _run(
    plan: job.ConversionPlan,
    output: str,
    label_map: str | None,
    shuffle: bool | None,
    seed: int,
    skip_bad: bool,
    workers: int,
    force: bool,
    as_json: bool,
    storage: dict[str, Any],
    **layout: Any,
) -> int:
    policy = OverwritePolicy(expand(label_map, storage) if label_map else [], force, storage)
    destination = options.destination(output, policy, always_sharded=True, **layout)
    with progress("Converting", len(plan.builders)) as advance:
        result = job.convert(
            plan,
            destination,
            skip_bad=skip_bad,
            seed=seed if shuffle else None,
            num_workers=workers,
            on_image=advance,
        )
    for bad in result.bad_images:
        complain(f"{bad.path}: {bad.reason}", "warning" if result.files else "error")
    if not result.files:
        bad_share = f"{len(result.bad_images):,} of {counted(plan.file_count, 'image')}"
        complain(
            f"nothing was written, because of {bad_share}" + "; --skip-bad leaves those out" * (not skip_bad)
        )
    if as_json:
        show_json(result)
    elif result.files:
        say(f"Wrote {counted(result.records, 'record')} to {files_text(result.files)}.")
        say(f"Wrote {counted(result.classes, 'class')} to {result.label_map}.")
        for note, count in result.notes.most_common():
            say(f"  {note}: {count:,}")
    return 0 if result.files else 1
