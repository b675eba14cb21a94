"""`recordio export`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import Any

import click

from recordio.cli import options
from recordio.cli.terminal import say, show_json, watching, write_bytes
from recordio.storage.urls import mask_urls
from recordio.tools.contents.metadata import declared_features
from recordio.tools.contents.mixer import find_mixers
from recordio.tools.contents.raw import DTYPES
from recordio.tools.contents.record import OpenedRecord
from recordio.tools.document import counted
from recordio.tools.export.coco import export_coco
from recordio.tools.export.images import extract_images
from recordio.tools.export.parquet import write_parquet
from recordio.tools.export.tables import write_json_lines
from recordio.tools.output import OverwritePolicy

_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}


@click.command()
@options.paths
@options.split
@options.output("A file, or a folder for images or COCO.  [default: standard output]", default="-")
@click.option(
    "--format",
    "chosen",
    type=click.Choice(["jsonl", "parquet", "images", "coco"], case_sensitive=False),
    help="[default: by the output's suffix; images for a folder/]",
)
@click.option("-k", "--key", "only", multiple=True, help="Export only this key. Repeatable.")
@click.option("-n", "--limit", type=click.IntRange(min=0), metavar="N", help="Stop after N records.")
@click.option("--label-map", metavar="FILE", help="A .pbtxt file with the names of the classes, for COCO.")
@options.skip
@options.shape
@click.option(
    "--dtype",
    type=click.Choice(DTYPES),
    metavar="DTYPE",
    help="The dtype of raw pixels, such as float32, if the records do not give it.",
)
@options.force
@options.common
def export(
    paths: list[str],
    split: str | None,
    output: str,
    chosen: str | None,
    only: list[str],
    limit: int | None,
    label_map: str | None,
    skip: int,
    shape: tuple[int, ...] | None,
    dtype: str | None,
    force: bool,
    as_json: bool,
    storage: dict[str, Any],
) -> None:
    """Write JSON Lines, Parquet, the image files or a COCO dataset.

    Numbers, bytes and pixels are written exactly.

    \b
    Examples:
      recordio export "data/train-*" -o train.parquet
      recordio export "data/train-*" -o images/
      recordio export "data/train-*" --format coco -o coco/
    """
    kind, inputs = _format(output, chosen), options.readable_inputs(paths, storage, split)
    found = inputs.files
    if only if kind == "coco" else label_map:
        raise click.UsageError("--label-map is only for COCO, and --key is only for the other formats.")
    if kind == "parquet" and any(file.size is None for file in found):
        raise click.UsageError("Parquet takes two passes, so its input cannot be a pipe.")
    if output == "-" and sys.stdout.isatty():  # A progress bar would be drawn over the lines.
        write_json_lines(options.chosen_records(found, skip, limit, only), write_bytes, only)
        return
    policy = OverwritePolicy(found, force, storage)
    with watching("Exporting", found, 2 if kind == "parquet" else 1) as files:

        def read() -> Iterator[OpenedRecord]:
            return options.chosen_records(files, skip, limit, only)

        if output == "-":
            write_json_lines(read(), write_bytes, only)
            return
        if kind == "coco":
            names = options.find_label_map(label_map, storage)
            declared = declared_features(inputs)
            facts = vars(export_coco(read(), output, policy, names, shape, declared, skip, dtype))
        elif kind == "images":
            declared, mixers = declared_features(inputs), find_mixers(found)
            facts = vars(extract_images(read(), output, only, policy, shape, declared, skip, mixers, dtype))
        else:
            with policy.create(output) as file:
                count = (
                    write_parquet(lambda: options.chosen_tables(files, skip, limit, only), file, only)
                    if kind == "parquet"
                    else write_json_lines(read(), file.write, only)
                )
            facts = {"records": count}
    if as_json:
        show_json({"output": mask_urls(output), "format": kind, **facts})
    elif kind == "coco":
        images, objects = counted(facts["records"], "image"), counted(facts["objects"], "object")
        say(f"Wrote {images} and {objects} to {mask_urls(output)}.")
        if facts["left_out"]:
            say(f"  keys that COCO has no place for: {', '.join(facts['left_out'])}")
    elif kind == "images":
        lacking = f" No image in {counted(facts['without_image'], 'record')}." * bool(facts["without_image"])
        say(f"Wrote {counted(facts['images'], 'image')} to {mask_urls(output)}.{lacking}")
    else:
        say(f"Wrote {counted(facts['records'], 'record')} to {mask_urls(output)}.")


def _format(output: str, chosen: str | None) -> str:
    if output == "-":
        if chosen not in (None, "jsonl"):
            raise click.UsageError(f"--format {chosen} needs --output.")
        return "jsonl"
    is_folder = output.endswith(("/", os.sep)) or os.path.isdir(output)
    if kind := chosen or ("images" if is_folder else _BY_SUFFIX.get(os.path.splitext(output)[1].lower())):
        return kind
    raise click.UsageError(
        f"Cannot tell the format from {output!r}: end it in .jsonl, .parquet or /, or give --format."
    )
