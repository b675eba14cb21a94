"""The arguments and options that commands share."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import click

from recordio.cli.terminal import complain, counted, files_text
from recordio.parallel.ordered import usable_cores
from recordio.storage.files import SIDECAR, File, expand
from recordio.tasks.declarations.label_map import read_label_map
from recordio.tools.output import Destination, OverwritePolicy
from recordio.tools.record import Record, open_records

F = TypeVar("F", bound=Callable[..., Any])


def settings(context: click.Context, parameter: click.Parameter, pairs: Sequence[str]) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is JSON, or Python's True, False or None; anything else is text."""
    found = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter("expected NAME=VALUE")
        try:
            found[name] = json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
        except ValueError:
            found[name] = value
    return found


def _byte_size(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text.lower()):
        size = round(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))
        if size:
            return int(size)
    raise click.BadParameter(f"expected a size such as 200MB or 1GiB, not {text!r}")


def stacked(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


POSITIVE = click.IntRange(min=1)

paths = click.argument("paths", metavar="FILES...", nargs=-1, required=True)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
common = stacked(
    as_json,
    click.option(
        "--storage-option",
        "storage",
        metavar="NAME=VALUE",
        multiple=True,
        callback=settings,
        help="An fsspec option for URLs, such as anon=true. Repeatable.",
    ),
)
force = click.option(
    "-f", "--force", is_flag=True, help="Replace existing output. Inputs are never replaced."
)
skip = click.option(
    "--skip", type=click.IntRange(min=0), default=0, metavar="N", help="Start after N records."
)
workers = click.option(
    "--workers",
    type=click.IntRange(min=0),
    default=lambda: min(usable_cores(), 8),
    metavar="N",
    help="Threads that work on images.  [default: one a core, up to 8]",
)
compression = click.option(
    "--compression",
    type=click.Choice(["auto", "none", "gzip", "zlib"], case_sensitive=False),
    default="auto",
    help="Of the output. The default follows a .gz or .zz suffix.",
)
layout = stacked(
    click.option("--shards", type=POSITIVE, metavar="N", help="Deal records in turn to N files."),
    click.option(
        "--shard-size",
        callback=_byte_size,
        metavar="SIZE",
        help="Fill files in order, up to a size such as 200MB.",
    ),
    compression,
    click.option("--index", is_flag=True, help="Write an index beside each file."),
)
seed = click.option("--seed", type=int, default=0, show_default=True, help="Of the shuffle.")


def without_sidecars(paths: Sequence[str]) -> list[str]:
    """A shell turns `data/*` into a list before we see it, with the label maps and indexes in it."""
    sidecars = [path for path in paths if os.path.isfile(path) and SIDECAR.fullmatch(os.path.basename(path))]
    if len(sidecars) in (0, len(paths)):
        return list(paths)
    complain(f"passed over {files_text(sidecars)}: not named like record files", "note")
    passed = set(sidecars)
    return [path for path in paths if path not in passed]


def find_files(paths: Sequence[str], storage: dict[str, Any]) -> list[File]:
    return expand([sys.stdin.buffer if path == "-" else path for path in without_sidecars(paths)], storage)


def chosen_records(files: list[File], skip: int, limit: int | None, only: list[str]) -> Iterator[Record]:
    """A mistyped --key is an error, not a column left out."""
    unseen, count = set(only), 0
    for record in open_records(files, skip, limit):
        unseen = {key for key in unseen if key not in record.features and key not in record.lists}
        count += 1
        yield record
    if unseen and count:
        raise click.UsageError(f'The key "{min(unseen)}" is not in the {counted(count, "record")} read.')


def find_label_map(path: str | None, storage: dict[str, Any]) -> dict[str, int] | None:
    return None if path is None else read_label_map(path, storage_options=storage)


def destination(
    output: str,
    guard: OverwritePolicy,
    compression: str,
    shards: int | None = None,
    shard_size: int | None = None,
    index: bool = False,
    *,
    always_sharded: bool = False,
) -> Destination:
    if shards and shard_size:
        raise click.UsageError("Give --shards or --shard-size, not both.")
    if index and compression in ("gzip", "zlib"):
        raise click.UsageError("Give --index or --compression, not both: only plain files have an index.")
    if output == "-":
        raise click.UsageError("Records are written to a file, not to standard output.")
    sharded = always_sharded or bool(shards or shard_size)
    return Destination(
        output, guard, sharded, shards, shard_size, None if compression == "none" else compression, index
    )
