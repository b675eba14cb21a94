"""A contact sheet: records in rows of equal width, each over its caption."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from PIL import Image, ImageDraw

from recordio.errors import DecodeError
from recordio.tools.record import Record
from recordio.tools.view import style
from recordio.tools.view.scene import read_scene
from recordio.tools.view.tile import draw_tile, tinted_classes

_GAP = 12
_STRIP_GAP = 2
_LINE = 24
_LETTERS = 13
_LEGEND_CLASSES = 60


@dataclass
class Problem:
    file: str
    record: int | None
    reason: str


@dataclass
class Sheet:
    """`problems` has the records that could be drawn only in part, or not at all."""

    image: Image.Image
    records: int
    problems: list[Problem] = field(default_factory=list)


class _Card(NamedTuple):
    picture: Image.Image
    number: int
    title: str
    is_strip: bool


def draw_sheet(
    records: Iterable[Record],
    *,
    columns: int = 4,
    size: int = 320,
    names: Mapping[int, str] | None = None,
    key: str | None = None,
    volume_shape: tuple[int, ...] | None = None,
) -> Sheet:
    """Each image's longer side gets `size` pixels. A clip or a volume is a strip of `columns` of them."""
    cards, problems, seen = [], [], 0
    classes: set[int] = set()
    for record in records:
        seen += 1
        scene = read_scene(record, names or {}, columns, key, volume_shape)
        tiles = [draw_tile(scene, frame, size) for frame in scene.frames]
        if tiles:
            cards.append(_Card(_strip(tiles), record.number, scene.title, len(tiles) > 1))
        if scene.problem or not tiles:
            problems.append(Problem(record.path, record.number, scene.problem or "there is no image"))
        for frame in scene.frames:
            classes.update([] if frame.classes is None else tinted_classes(frame.classes))
    if not cards:
        where = f' under "{key}"' if key else ""
        raise DecodeError(
            f"found no image{where} in {seen:,} records; `recordio inspect` shows what they hold"
        )
    legend = {n: (names or {}).get(n, f"class {n}") for n in sorted(classes)[:_LEGEND_CLASSES]}
    return Sheet(_compose(cards, columns, legend), len(cards), problems)


def _strip(tiles: list[Image.Image]) -> Image.Image:
    width = sum(tile.width + _STRIP_GAP for tile in tiles) - _STRIP_GAP
    strip, x = Image.new("RGB", (width, max(tile.height for tile in tiles)), style.PAPER), 0
    for tile in tiles:
        strip.paste(tile, (x, 0))
        x += tile.width + _STRIP_GAP
    return strip


def _compose(cards: list[_Card], columns: int, legend: dict[int, str]) -> Image.Image:
    face = style.font(_LETTERS)
    cell = max(*(card.picture.width for card in cards), 64)
    is_strip = any(card.is_strip for card in cards)
    columns = 1 if is_strip else min(columns, len(cards))
    rows = [cards[start : start + columns] for start in range(0, len(cards), columns)]
    heights = [max(card.picture.height for card in row) for row in rows]
    width = columns * (cell + _GAP) + _GAP
    entries = list(_flow(legend, face, width))
    legend_height = (entries[-1][3] + _LINE) if entries else 0
    sheet = Image.new(
        "RGB", (width, _GAP + sum(heights) + len(rows) * (_LINE + 6) + legend_height), style.PAPER
    )
    pen, y = ImageDraw.Draw(sheet), _GAP
    for row, height in zip(rows, heights, strict=True):
        for column, card in enumerate(row):
            x = _GAP + column * (cell + _GAP)
            pen.rectangle((x, y, x + cell - 1, y + height - 1), style.BLANK)
            picture = card.picture
            sheet.paste(picture, (x + (cell - picture.width) // 2, y + (height - picture.height) // 2))
            number = f"#{card.number}"
            indent = math.ceil(face.getlength(number)) + 8
            pen.text((x, y + height + 4), number, style.FAINT, face)
            pen.text(
                (x + indent, y + height + 4), style.fitted(card.title, face, cell - indent), style.INK, face
            )
        y += height + _LINE + 6
    for label, text, x, down in entries:
        pen.rectangle((x, y + down + 2, x + 11, y + down + 13), style.colour_of(label))
        pen.text((x + 17, y + down), text, style.INK, face)
    return sheet


def _flow(legend: dict[int, str], face: style.Font, width: int) -> Iterator[tuple[int, str, int, int]]:
    """Each class with its text and its place, in lines that fit."""
    x, y = _GAP, 0
    for label, name in legend.items():
        text = style.fitted(name, face, 160)
        extent = math.ceil(face.getlength(text)) + 17
        if x > _GAP and x + extent > width - _GAP:
            x, y = _GAP, y + _LINE
        yield label, text, x, y
        x += extent + 20
