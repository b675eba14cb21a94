"""Drawing the reference's image, the candidate's, and their difference side by side."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

_MIN_SIDE, _MARGIN, _CAPTION_HEIGHT = 256, 8, 24


def draw_difference(reference: NDArray[Any], candidate: NDArray[Any]) -> Image.Image:
    """Draw three captioned panels. Of a stack of images, such as a clip, it draws the most different one."""
    ours, theirs = _most_different(_as_stack(reference), _as_stack(candidate))
    height, width, channels = np.minimum(ours.shape, theirs.shape)
    overlap = np.s_[:height, :width, :channels]
    gaps = np.abs(ours[overlap] - theirs[overlap]).max(axis=2, keepdims=True)
    panels = {
        f"reference: {_summary(reference)}": _levels(ours),
        f"candidate: {_summary(candidate)}": _levels(theirs),
        # Stretched to the full range, since the usual differences of a few levels would be invisible.
        f"difference: white is {gaps.max():g}": gaps * (255 / (gaps.max() or 1)),
    }
    zoom = max(_MIN_SIDE // max(*ours.shape[:2], *theirs.shape[:2]), 1)
    font = ImageFont.load_default(13)
    column = max(zoom * max(ours.shape[1], theirs.shape[1]), *(int(font.getlength(text)) for text in panels))
    size = 3 * (column + _MARGIN) + _MARGIN, _CAPTION_HEIGHT + zoom * max(len(ours), len(theirs)) + _MARGIN
    sheet = Image.new("RGB", size, "white")
    for index, (caption, levels) in enumerate(panels.items()):
        left = _MARGIN + index * (column + _MARGIN)
        rgb = levels[..., :3] if levels.shape[2] >= 3 else levels[..., :1].repeat(3, 2)
        pixels = np.rint(rgb).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
        sheet.paste(Image.fromarray(pixels), (left, _CAPTION_HEIGHT))
        ImageDraw.Draw(sheet).text((left, 4), caption, "black", font)
    return sheet


def _as_stack(images: NDArray[Any]) -> NDArray[np.float64]:
    """Convert to finite numbers of shape (count, height, width, channels)."""
    values = np.nan_to_num(images.astype(np.float64), posinf=0, neginf=0)
    if values.shape[-1] > 4:  # Either the channels come first, or this is a stack of masks.
        values = np.moveaxis(values, -3, -1) if values.shape[-3] == 3 else values[..., None]
    return values.reshape(-1, *values.shape[-3:])


def _most_different(ours: NDArray[Any], theirs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    index = np.abs(ours - theirs).sum((1, 2, 3)).argmax() if ours.shape == theirs.shape else 0
    return ours[index], theirs[index]


def _levels(image: NDArray[Any]) -> NDArray[Any]:
    """Map an image to 0..255. Anything but a color image in that range is stretched, so that labels show."""
    low, high = image.min(), image.max()
    if image.shape[2] >= 3 and low >= 0 and 1 < high <= 255:
        return image
    stretched: NDArray[Any] = (image - low) * (255 / (high - low or 1))
    return stretched


def _summary(image: NDArray[Any]) -> str:
    return f"{image.dtype} {'x'.join(map(str, image.shape))}, {image.min():.4g} to {image.max():.4g}"
