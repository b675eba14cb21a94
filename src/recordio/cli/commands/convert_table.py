"""`recordio convert table`."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from recordio.cli import options
from recordio.cli.terminal import files_text, say, show_json, show_table
from recordio.extras import require
from recordio.storage.files import expand
from recordio.storage.globs import local_matches
from recordio.storage.paths import sort_key
from recordio.storage.suffixes import split_compression
from recordio.tools.document import counted
from recordio.tools.output import OverwritePolicy

_BY_SUFFIX = {
    "csv": "csv",
    "tsv": "csv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "parquet": "parquet",
}
_TYPES = ("int64", "float32", "bool", "string")


def _paths(context: click.Context, parameter: click.Parameter, names: Sequence[str]) -> list[Path]:
    """Expand wildcards, which the shells of Windows pass on as they are."""
    file, paths = click.Path(exists=True, dir_okay=False), []
    for name in names:
        matches = [] if os.path.exists(name) else sorted(local_matches(name), key=sort_key)
        for path in matches or [name]:
            file.convert(path, parameter, context)
            paths.append(Path(path))
    return paths


def _types(context: click.Context, parameter: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    types = {name: chosen for name, _, chosen in (pair.rpartition("=") for pair in pairs)}
    if "" in types or not set(types.values()) <= set(_TYPES):
        raise click.BadParameter(f"expected NAME=TYPE, where TYPE is one of {', '.join(_TYPES)}")
    return types


def _delimiter(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    text = "\t" if text in ("tab", r"\t") else text
    if text is not None and (len(text.encode()) != 1 or text in '"\r\n'):
        raise click.BadParameter("expected one ASCII character, or the word tab")
    return text


def _columns(context: click.Context, parameter: click.Parameter, text: str | None) -> list[str]:
    names = [] if text is None else [name.strip() for name in text.split(",")]
    if "" in names or len(set(names)) < len(names):
        raise click.BadParameter("expected a different name for each column, as in id,name,age")
    return names


def _encoding(context: click.Context, parameter: click.Parameter, name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument("paths", metavar="FILES...", nargs=-1, required=True, callback=_paths)
@options.output(
    "The start of the shards' names, such as data/train, or one file's name that ends in .tfrecord."
)
@click.option(
    "--format",
    "chosen",
    type=click.Choice(["csv", "jsonl", "parquet"], case_sensitive=False),
    help="[default: by the files' suffix]",
)
@click.option("-k", "--key", "only", multiple=True, help="Keep only this column. Repeatable.")
@click.option(
    "--type",
    "types",
    multiple=True,
    callback=_types,
    metavar="NAME=TYPE",
    help="Read a column as int64, float32, bool or string. Repeatable.",
)
@click.option(
    "--delimiter", callback=_delimiter, help="What separates CSV cells.  [default: as in the header]"
)
@click.option(
    "--encoding", default="utf-8", show_default=True, callback=_encoding, help="The encoding of CSV."
)
@click.option(
    "--skip-rows",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Skip N lines above the CSV header.",
)
@click.option(
    "--columns", callback=_columns, metavar="A,B,C", help="Name the columns of CSV that has no header."
)
@click.option("--header", is_flag=True, help="The first row of CSV is its header, although it has numbers.")
@click.option("--decimal-comma", is_flag=True, help="Read 1,5 in CSV as one and a half.")
@options.layout
@options.force
@options.common
def table(
    paths: list[Path],
    output: str,
    chosen: str | None,
    only: list[str],
    types: dict[str, str],
    delimiter: str | None,
    encoding: str,
    skip_rows: int,
    columns: list[str],
    header: bool,
    decimal_comma: bool,
    force: bool,
    as_json: bool,
    storage: dict[str, Any],
    **layout: Any,
) -> None:
    """A record for each row of CSV, JSON Lines or Parquet.

    Each column becomes a key, which is left out where the cell is empty. An id such as 007 stays text.

    \b
    Examples:
      recordio convert table ratings.csv -o data/train --shards 8
      recordio convert table events.parquet -o events.tfrecord --type time=int64
    """
    require("pyarrow", "converting a table")
    from recordio.tools.convert.table.csv_file import Dialect
    from recordio.tools.convert.table.run import TableConverter

    if pipes := [path for path in paths if not path.is_file()]:
        raise click.UsageError(f"A table is read more than once, so {pipes[0]} cannot be a pipe.")
    if columns and header:
        raise click.UsageError("--columns is for a file with no header. To replace one, add --skip-rows 1.")
    dialect = Dialect(delimiter, encoding, skip_rows, decimal_comma, columns, header)
    converter = TableConverter(paths, chosen or _format(paths), dialect, only, types)
    policy = OverwritePolicy(expand(paths, None), force, storage)
    is_one_file = split_compression(output)[0].endswith((".tfrecord", ".tfrecords"))
    written = options.destination(output, policy, always_sharded=not is_one_file, **layout).write(
        converter.records()
    )
    if as_json:
        show_json({**vars(written), "columns": converter.stored})
    else:
        say(f"Wrote {counted(written.records, 'record')} to {files_text(written.files)}.")
        if converter.stored:
            show_table([], [[name, dtype] for name, dtype in converter.stored.items()], indent=2)


def _format(paths: Sequence[Path]) -> str:
    names = (re.sub(r"\.(gz|bz2|zst)$", "", path.name.lower()) for path in paths)
    found, *others = {_BY_SUFFIX.get(name.rpartition(".")[2]) for name in names}
    if found is None or others:
        raise click.UsageError(
            "The files must all end in .csv, in .jsonl or in .parquet, or else give --format."
        )
    return found
