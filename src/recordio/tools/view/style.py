"""The colours and text of contact sheets. Only Pillow's built-in font is used, so none need be installed."""

from __future__ import annotations

import colorsys
import functools
import unicodedata
import zlib
from typing import TypeAlias

from PIL import ImageFont

Colour: TypeAlias = tuple[int, int, int]
Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

BACKDROP: Colour = (22, 25, 31)
EMPTY_CELL: Colour = (44, 49, 59)
TEXT: Colour = (226, 230, 237)
FAINT_TEXT: Colour = (136, 145, 160)
ERROR_TEXT: Colour = (255, 128, 116)

# Light enough for dark text to be readable on them. Neighbours differ strongly in hue.
_PALETTE: list[Colour] = [
    (190, 200, 215),
    (255, 196, 46),
    (56, 214, 245),
    (255, 110, 170),
    (126, 231, 96),
    (178, 146, 255),
    (255, 138, 66),
    (64, 230, 186),
    (106, 164, 255),
    (244, 240, 110),
    (255, 104, 98),
    (232, 130, 250),
]
_GOLDEN_RATIO = 0.618033988749895


def colour_of(label: int | str) -> Colour:
    """Return the colour of a class id or name. It is the same on every sheet."""
    number = label if isinstance(label, int) else zlib.crc32(label.encode())
    if 0 <= number < len(_PALETTE):
        return _PALETTE[number]
    red, green, blue = colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, 0.5 + number % 3 / 10, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


@functools.cache
def font(size: int) -> Font:
    """Return the built-in font, `size` pixels high."""
    return ImageFont.load_default(size)


def legible(text: str) -> str:
    """Reduce `text` to ASCII, which is all that the font has. Accents go, and other characters become "?"."""
    plain = (c for c in unicodedata.normalize("NFKD", text[:400]) if not unicodedata.combining(c))
    return "".join(c if " " <= c <= "~" else "?" for c in plain)


def fitted(text: str, face: Font, width: float) -> str:
    """Return `legible(text)`, shortened with "..." to fit in `width` pixels."""
    shown = legible(text)
    if face.getlength(shown) <= width:
        return shown
    while shown and face.getlength(shown + "...") > width:
        shown = shown[: len(shown) * 19 // 20]
    return shown + "..."
