"""One frame, drawn with its annotations at the size it will have on the sheet."""

from __future__ import annotations

import math
import textwrap
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from recordio.tools.view import style
from recordio.tools.view.scene import Annotation, Frame, Scene, decode_mask

_BACKGROUND, _IGNORE = 0, 255
_TINT = 0.45
_MASK_TINT = 0.35
_LETTERS = 12
_CHIP_HEIGHT = 17

_Box = tuple[int, int, int, int]


def draw_tile(scene: Scene, frame: Frame, size: int) -> Image.Image:
    """The longer side gets `size` pixels."""
    if frame.pixels is None:
        tile = Image.new("RGB", (size, size * 3 // 4), style.BLANK)
    else:
        tile = Image.fromarray(frame.pixels)
        scale = size / max(tile.size)
        # A tiny image is shown as its pixels, not as a blur.
        method = Image.Resampling.NEAREST if scale >= 4 else Image.Resampling.LANCZOS
        tile = tile.resize((max(round(tile.width * scale), 1), max(round(tile.height * scale), 1)), method)
    pixels = np.array(tile, np.float32)
    if frame.classes is not None:
        _tint_classes(pixels, frame.classes)
    for thing in frame.things:
        if thing.mask is not None and (mask := scene.attempt(decode_mask, thing.mask)) is not None:
            _tint_mask(pixels, mask, _colour(thing))
    tile = Image.fromarray(pixels.round().astype(np.uint8))
    _draw_boxes(tile, frame.things)
    pen = ImageDraw.Draw(tile)
    if frame.tag:
        _chip(pen, frame.tag, 0, tile.height - _CHIP_HEIGHT, style.PAPER, style.INK)
    if scene.problem:
        lines = textwrap.wrap(
            style.legible(scene.problem), max(tile.width // 7, 1), max_lines=5, placeholder=""
        )
        for row, line in enumerate(lines, -len(lines)):
            _chip(pen, line, 0, tile.height + row * _CHIP_HEIGHT, style.PAPER, style.ALARM)
    return tile


def tinted_classes(classes: NDArray[Any]) -> list[int]:
    """All but the background and "ignore". Alone, 255 is the foreground of a black and white mask."""
    present = [number for number in np.unique(classes).tolist() if number != _BACKGROUND]
    return [number for number in present if number != _IGNORE] or present


def _tint_classes(pixels: NDArray[np.float32], classes: NDArray[Any]) -> None:
    rows, columns = (
        ((np.arange(side) + 0.5) * stored / side).astype(int)
        for side, stored in zip(pixels.shape, classes.shape, strict=False)
    )
    plane = classes[rows][:, columns]
    numbers, inverse = np.unique(plane, return_inverse=True)
    colours = np.array([style.colour_of(number) for number in numbers.tolist()], np.float32)
    strength = np.where(_edges(plane), 1, _TINT) * np.isin(plane, tinted_classes(classes))
    pixels += strength[..., None] * (colours[inverse.reshape(plane.shape)] - pixels)


def _tint_mask(pixels: NDArray[np.float32], mask: NDArray[np.bool_], colour: style.Colour) -> None:
    # Outlined at twice the size, which smooths the line.
    height, width = pixels.shape[:2]
    large = Image.fromarray(mask.astype(np.uint8) * 255).resize(
        (2 * width, 2 * height), Image.Resampling.BICUBIC
    )
    inside = np.asarray(large) > 127
    strength = inside * np.where(_edges(inside, 3), 1, _MASK_TINT)
    pixels += strength.reshape(height, 2, width, 2).mean((1, 3))[..., None] * (np.array(colour) - pixels)


def _edges(plane: NDArray[Any], reach: int = 1) -> NDArray[np.bool_]:
    edges = np.zeros(plane.shape, bool)
    for values, marks in ((plane, edges), (plane.T, edges.T)):
        differs = values[reach:] != values[:-reach]
        marks[reach:] |= differs
        marks[:-reach] |= differs
    return edges


def _draw_boxes(tile: Image.Image, things: list[Annotation]) -> None:
    pen, face = ImageDraw.Draw(tile), style.font(_LETTERS)
    boxes = [(thing, _in_pixels(thing.box, tile)) for thing in things if all(map(math.isfinite, thing.box))]
    for thing, box in boxes:
        pen.rectangle(box, outline=_colour(thing), width=2)
    taken: list[_Box] = []
    for thing, (left, top, _, bottom) in boxes:
        if not (name := _name(thing)):
            continue
        text = style.fitted(name, face, tile.width * 0.6)
        width = round(face.getlength(text)) + 8
        x = max(min(left, tile.width - width), 0)
        # Above the box, else below it, else inside. In a crowd, a name with no free place is left out.
        for y in (top - _CHIP_HEIGHT + 1, bottom, top, bottom - _CHIP_HEIGHT + 1):
            place = (x, y, x + width, y + _CHIP_HEIGHT)
            if 0 <= y <= tile.height - _CHIP_HEIGHT and not any(_overlap(place, other) for other in taken):
                taken.append(place)
                _chip(pen, text, x, y, _colour(thing), style.PAPER)
                break


def _in_pixels(box: tuple[float, ...], tile: Image.Image) -> _Box:
    top, bottom = sorted(round(min(max(y, 0), 1) * (tile.height - 1)) for y in box[0::2])
    left, right = sorted(round(min(max(x, 0), 1) * (tile.width - 1)) for x in box[1::2])
    return left, top, right, bottom


def _overlap(a: _Box, b: _Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _chip(pen: ImageDraw.ImageDraw, text: str, x: int, y: int, fill: style.Colour, ink: style.Colour) -> None:
    face = style.font(_LETTERS)
    pen.rectangle((x, y, x + round(face.getlength(text)) + 7, y + _CHIP_HEIGHT - 1), fill)
    pen.text((x + 4, y + 1), text, ink, face)


def _name(thing: Annotation) -> str:
    """A name that the font cannot spell gives way to its number."""
    if thing.number is not None and (not thing.name or "?" in style.legible(thing.name)):
        return f"class {thing.number}"
    return thing.name


def _colour(thing: Annotation) -> style.Colour:
    return style.colour_of(thing.name if thing.number is None else thing.number)
