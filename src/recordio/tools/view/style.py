"""The colours and lettering of contact sheets, with nothing but Pillow's own font."""

from __future__ import annotations

import colorsys
import functools
import unicodedata
import zlib
from typing import TypeAlias

from PIL import ImageFont

Colour: TypeAlias = tuple[int, int, int]
Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

PAPER: Colour = (22, 25, 31)
BLANK: Colour = (44, 49, 59)
INK: Colour = (226, 230, 237)
FAINT: Colour = (136, 145, 160)
ALARM: Colour = (255, 128, 116)

# Light enough to carry dark lettering, and far apart in hue from one number to the next.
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
    number = label if isinstance(label, int) else zlib.crc32(label.encode())
    if 0 <= number < len(_PALETTE):
        return _PALETTE[number]
    red, green, blue = colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, 0.5 + number % 3 / 10, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


@functools.cache
def font(size: int) -> Font:
    return ImageFont.load_default(size)


def legible(text: str) -> str:
    """The font has only ASCII, so accents are dropped and other characters become "?"."""
    plain = (c for c in unicodedata.normalize("NFKD", text[:400]) if not unicodedata.combining(c))
    return "".join(c if " " <= c <= "~" else "?" for c in plain)


def fitted(text: str, face: Font, width: float) -> str:
    """`text`, legible, and cut to `width` pixels."""
    shown = legible(text)
    if face.getlength(shown) <= width:
        return shown
    while shown and face.getlength(shown + "...") > width:
        shown = shown[: len(shown) * 19 // 20]
    return shown + "..."
