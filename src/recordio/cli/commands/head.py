"""`recordio head`."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

import click
from google.protobuf import json_format, message

from recordio.cli import options
from recordio.cli.terminal import blank_line, say, show_json, show_table
from recordio.errors import ParseError
from recordio.tools.contents.content import abbreviated, identify, stored_tensor
from recordio.tools.contents.events import EVENT_NAMES, read_event
from recordio.tools.contents.outline import ProtoField, message_fields, raw_fields
from recordio.tools.contents.record import OpenedRecord, Values, type_name
from recordio.tools.document import counted, size_text
from recordio.tools.export.tables import row_of, to_json

# How many of each to show before "...".
_NUMBERS, _STRINGS, _STEPS, _CHARACTERS, _BYTES = 8, 3, 3, 80, 16
_MESSAGES, _FIELDS, _DEPTH = 2, 64, 6

_Row = tuple[str, str, str]


def _message_class(context: click.Context, parameter: click.Parameter, name: str | None) -> Any:
    found = None if name is None else options.load_object(name)
    if name is not None and not (isinstance(found, type) and issubclass(found, message.Message)):
        raise click.BadParameter(f"{name} is not a protobuf message class")
    return found


@click.command()
@options.paths
@options.split
@click.option(
    "-n", "--limit", type=click.IntRange(min=0), default=3, show_default=True, help="How many records."
)
@options.skip
@click.option("-k", "--key", "only", multiple=True, help="Show only this key. Repeatable.")
@click.option(
    "--message",
    "message_class",
    metavar="MODULE:CLASS",
    callback=_message_class,
    help="Decode each record with this protobuf class.",
)
@options.common
def head(
    paths: list[str],
    split: str | None,
    limit: int,
    skip: int,
    only: list[str],
    message_class: Any,
    as_json: bool,
    storage: dict[str, Any],
) -> None:
    """Print the first records.

    A protobuf message that is not an Example is outlined by field number, unless --message gives its class.
    Long values are abbreviated. With --json they are complete, in the format of `recordio export`.

    \b
    Examples:
      recordio head train.tfrecord -n 1 --skip 812
      recordio head scenarios.tfrecord --message scenario_pb2:Scenario
    """
    if only and message_class:
        raise click.UsageError("Give --key or --message, not both.")
    records = options.chosen_records(options.readable_inputs(paths, storage, split).files, skip, limit, only)
    if as_json:
        show_json([_as_data(record, only, message_class) for record in records])
        return
    for position, record in enumerate(records):
        if position:
            blank_line()
        kind, rows = _describe(record, only, message_class)
        say(f"{record.path}, record {record.number}: {kind}, {size_text(len(record.payload))}", bold=True)
        show_table([], rows, indent=2)


def _as_data(record: OpenedRecord, only: list[str], message_class: Any) -> dict[str, Any]:
    if message_class:
        kind = message_class.DESCRIPTOR.full_name
        values = json_format.MessageToDict(_parse(record, message_class), preserving_proto_field_name=True)
    else:
        kind, values = record.kind, {key: to_json(cell) for key, cell in row_of(record, only).items()}
    return {"file": record.path, "record": record.number, "payload": kind, "values": values}


def _parse(record: OpenedRecord, message_class: Any) -> message.Message:
    try:
        parsed: message.Message = message_class.FromString(record.payload)
    except message.DecodeError:
        reason = f"the payload is not a {message_class.DESCRIPTOR.full_name}"
        raise ParseError(reason, path=record.path, record=record.number) from None
    return parsed


def _describe(record: OpenedRecord, only: list[str], message_class: Any) -> tuple[str, Iterable[_Row]]:
    """Return the name of the record's kind of payload, and the rows to print."""
    if message_class:
        return message_class.DESCRIPTOR.full_name, _outline(message_fields(_parse(record, message_class)))
    if record.kind == "other" and identify(record.payload).kind in ("binary", "text"):
        is_event = read_event(record.payload) is not None
        if fields := raw_fields(record.payload, EVENT_NAMES if is_event else None):
            return "TensorBoard event" if is_event else "other protobuf", _outline(fields)
    return record.kind, _feature_rows(record, only)


def _feature_rows(record: OpenedRecord, only: list[str]) -> Iterator[_Row]:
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


def _outline(fields: Iterable[ProtoField], depth: int = 0) -> Iterator[_Row]:
    """Yield a row for each field, with the fields of the first few messages indented below it."""
    groups: dict[tuple[int, str, str], list[Any]] = {}
    for field in fields:
        groups.setdefault((field.number, field.name, field.type), []).append(field.value)
    indent = "  " * depth
    for (number, name, kind), values in itertools.islice(groups.items(), _FIELDS):
        label = f"{indent}{number} {name}".rstrip()
        if kind != "message":
            shown = _listed(
                map(_string, values[:_STRINGS]) if kind == "bytes" else values[:_NUMBERS], len(values)
            )
            yield label, kind + f"[{len(values)}]" * (len(values) > 1), shown
            continue
        # Below the top level, one example of a repeated message keeps the outline short.
        shown_count = 0 if depth == _DEPTH else 1 if depth or len(values) > _NUMBERS else _MESSAGES
        for index, inner in enumerate(values[:shown_count]):
            yield label, kind, f"{index + 1} of {len(values):,}" * (len(values) > 1)
            yield from _outline(inner, depth + 1)
        yield from [(label, kind, "...")] * (not shown_count)
    yield from [(f"{indent}...", "", "")] * (len(groups) > _FIELDS)


def _values(values: Values) -> tuple[str, str]:
    if values is None:
        return "none", ""
    shown = map(_string, values[:_STRINGS]) if values.dtype == object else values[:_NUMBERS]
    return f"{type_name(values)}[{len(values)}]", _listed(shown, len(values))


def _listed(shown: Iterable[Any], total: int) -> str:
    texts = list(map(str, shown))
    return ", ".join(texts + ["..."] * (total > len(texts)))


def _string(data: bytes) -> str:
    kind, detail = identify(data)
    if kind in ("text", "empty"):
        text = abbreviated(data, _CHARACTERS)
        return json.dumps(text, ensure_ascii=False) + f" ({size_text(len(data))})" * (text.encode() != data)
    if kind == "binary":
        detail = data[:_BYTES].hex() + "..." * (len(data) > _BYTES)
    described = f"<{f'{kind} {detail}'.strip()}, {size_text(len(data))}>"
    tensor = stored_tensor(data) if kind == "TensorProto" and detail != "bfloat16" else None
    if tensor is not None and tensor.dtype != object and 0 < tensor.size <= _NUMBERS:
        return f"{described} {_listed(tensor.flat, tensor.size)}"
    return described
