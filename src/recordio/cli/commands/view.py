"""`recordio view`."""

from __future__ import annotations

import os
import re
from typing import Any

import click

from recordio.cli import options
from recordio.cli.terminal import complain, counted, say, show_json
from recordio.errors import DecodeError, RecordError
from recordio.tasks.images import save_image
from recordio.tools.output import OverwritePolicy
from recordio.tools.record import open_records
from recordio.tools.view.sheet import Problem, draw_sheet

_SHEET_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


def _shape(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r"[1-9]\d*([,x][1-9]\d*){2}", text):
        raise click.BadParameter(f"expected three sizes such as 128,128,64, not {text!r}")
    return None if text is None else tuple(map(int, re.split("[,x]", text)))


@click.command()
@options.paths
@click.option("-o", "--output", default="sheet.png", show_default=True, help="A .png or .jpg file.")
@click.option("-n", "--limit", type=options.POSITIVE, default=12, show_default=True, help="How many records.")
@options.skip
@click.option(
    "--columns",
    type=options.POSITIVE,
    default=4,
    show_default=True,
    help="Images in a row, and frames or slices in a strip.",
)
@click.option(
    "--size", type=click.IntRange(32, 4096), default=320, show_default=True, help="Each image's longer side."
)
@click.option("--label-map", metavar="FILE", help="A .pbtxt file that names the classes.")
@click.option("-k", "--key", help="The key of the image.  [default: found from the contents]")
@click.option("--shape", callback=_shape, metavar="H,W,D", help="Of a volume that is not a cube.")
@options.force
@options.common
def view(
    paths: list[str],
    output: str,
    limit: int,
    skip: int,
    columns: int,
    size: int,
    label_map: str | None,
    key: str | None,
    shape: tuple[int, ...] | None,
    force: bool,
    as_json: bool,
    storage: dict[str, Any],
) -> int:
    """Draw a contact sheet of images with their annotations.

    It shows boxes, class names, instance masks, segmentation, video frames and volume slices.

    \b
    Example:
      recordio view "data/train-*" -o sheet.png -n 20 --columns 5
    """
    if (suffix := os.path.splitext(output)[1].lower()) not in _SHEET_FORMATS:
        raise click.BadParameter("expected a name that ends in .png or .jpg", param_hint="--output")
    files = options.find_files(paths, storage)
    names = {number: name for name, number in (options.find_label_map(label_map, storage) or {}).items()}
    guard = OverwritePolicy(files, force, storage)
    guard.check(output)
    damage: list[RecordError] = []
    try:
        records = open_records(files, skip, limit, damage.append)
        sheet = draw_sheet(records, columns=columns, size=size, names=names, key=key, volume_shape=shape)
    except DecodeError as nothing_to_draw:
        raise (damage[0] if damage else nothing_to_draw) from None
    sheet.problems += [Problem(error.path or "", error.record, error.reason) for error in damage]
    with guard.create(output) as file:
        file.write(save_image(sheet.image, _SHEET_FORMATS[suffix], quality=92, subsampling=0))
    width, height = sheet.image.size
    if as_json:
        facts = {"output": output, "width": width, "height": height, "records": sheet.records}
        show_json({**facts, "problems": sheet.problems})
    else:
        for problem in sheet.problems:
            complain(str(RecordError(problem.reason, path=problem.file, record=problem.record)))
        say(f"Drew {counted(sheet.records, 'record')} in {output} ({width}x{height}).")
    return 1 if sheet.problems else 0
