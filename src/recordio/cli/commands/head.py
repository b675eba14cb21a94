"""`recordio head`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import click

from recordio.cli import options
from recordio.cli.terminal import counted, say, show_json, show_table, size_text
from recordio.tools.content import abbreviated, identify
from recordio.tools.export.tables import row_of, to_json
from recordio.tools.record import Record, Values, type_name

_NUMBERS, _STRINGS, _STEPS, _CHARACTERS, _BYTES = 8, 3, 3, 80, 16


@click.command()
@options.paths
@click.option(
    "-n", "--limit", type=click.IntRange(min=0), default=3, show_default=True, help="How many records."
)
@options.skip
@click.option("-k", "--key", "only", multiple=True, help="Show only this key. Repeatable.")
@options.common
def head(
    paths: list[str], limit: int, skip: int, only: list[str], as_json: bool, storage: dict[str, Any]
) -> None:
    """Print the first records.

    Long values are abbreviated. With --json they are whole, spelled as `recordio export` spells them.

    \b
    Example:
      recordio head train.tfrecord -n 1 --skip 812
    """
    records = options.chosen_records(options.find_files(paths, storage), skip, limit, only)
    if as_json:
        show_json([_as_data(record, only) for record in records])
        return
    for position, record in enumerate(records):
        if position:
            click.echo()  # Unlike `say`, this ends the command if the reader has gone.
        say(
            f"{record.path}, record {record.number}: {record.kind}, {size_text(len(record.payload))}",
            bold=True,
        )
        show_table([], _rows(record, only), indent=2)


def _as_data(record: Record, only: list[str]) -> dict[str, Any]:
    values = {key: to_json(cell) for key, cell in row_of(record, only).items()}
    return {"file": record.path, "record": record.number, "payload": record.kind, "values": values}


def _rows(record: Record, only: list[str]) -> Iterator[tuple[str, str, str]]:
    for key, cell in row_of(record, only).items():
        if isinstance(cell, bytes):
            yield key, "bytes", _string(cell)
        elif isinstance(cell, list):
            yield key, counted(len(cell), "step"), ""
            for index, step in enumerate(cell[:_STEPS]):
                yield f"  step {index}", *_values(step)
            yield from [("  ...", "", "")] * (len(cell) > _STEPS)
        else:
            yield key, *_values(cell)


def _values(values: Values) -> tuple[str, str]:
    if values is None:
        return "none", ""
    shown = list(map(_string, values[:_STRINGS]) if values.dtype == object else map(str, values[:_NUMBERS]))
    return f"{type_name(values)}[{len(values)}]", ", ".join(shown + ["..."] * (len(values) > len(shown)))


def _string(data: bytes) -> str:
    kind, detail = identify(data)
    if kind in ("text", "empty"):
        text = abbreviated(data, _CHARACTERS)
        return json.dumps(text, ensure_ascii=False) + f" ({size_text(len(data))})" * (text.encode() != data)
    if kind == "binary":
        detail = data[:_BYTES].hex() + "..." * (len(data) > _BYTES)
    return f"<{kind} {detail}, {size_text(len(data))}>"
