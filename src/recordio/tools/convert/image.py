"""An image file as it goes into a record: as a JPEG or PNG that every decoder reads, the right way up."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from recordio.errors import DecodeError
from recordio.image import decode_image
from recordio.tasks import keys
from recordio.tasks.images import open_image, save_image
from recordio.tasks.segmentation import read_image
from recordio.tools.content import image_header

_PNG_MODES = ("1", "L", "LA", "I;16", "RGB", "RGBA")


class Photo(NamedTuple):
    data: bytes
    format: str
    height: int
    width: int
    notes: list[str]

    def values(self, name: str) -> dict[str, Any]:
        """The features that every task's records share."""
        return {
            keys.KEY_ENCODED_IMAGE: self.data,
            keys.KEY_IMAGE_FORMAT: self.format.lower(),
            keys.KEY_IMAGE_FILENAME: name,
            keys.KEY_IMAGE_HEIGHT: self.height,
            keys.KEY_IMAGE_WIDTH: self.width,
            keys.KEY_IMAGE_CHANNELS: 3,  # as decoded, which is how upstream's converters count
            "image/key/sha256": hashlib.sha256(self.data).hexdigest(),
        }


def load_photo(path: Path, annotated_size: tuple[int, int] | None = None, *, use_exif: bool = True) -> Photo:
    """The file's own bytes wherever they will do.

    Decoders ignore EXIF orientation, so a photo is stored upright, as annotation tools show it. The exception
    is one whose `annotated_size`, (height, width), shows that it was annotated as it lies in the file.
    """
    data = path.read_bytes()
    info = image_header(data)
    turn = use_exif and (info is None or info.orientation != 1)
    if info and info.orientation >= 5 and info.height != info.width and annotated_size == info[:2]:
        turn = False
    if info and info.format in ("JPEG", "PNG") and not turn:
        decode_image(data, channels=3)
        return Photo(data, info.format, info.height, info.width, [])
    picture = read_image(data) if turn else open_image(data)
    notes = ["images turned upright by their EXIF orientation"] if info and turn else []
    if info and info.format == "JPEG":
        picture = picture if picture.mode == "L" else picture.convert("RGB")
        data = save_image(picture, "JPEG", quality=95, subsampling=0)
        return Photo(data, "JPEG", picture.height, picture.width, notes)
    if not info or info.format != "PNG":
        notes.append("images in other formats stored as PNG")
    return Photo(save_image(_for_png(picture), "PNG"), "PNG", picture.height, picture.width, notes)


def _for_png(picture: Image.Image) -> Image.Image:
    if picture.mode in ("I", "F"):
        raise DecodeError("its samples have 32 bits, which neither JPEG nor PNG can hold")
    return (
        picture if picture.mode in _PNG_MODES or picture.mode.startswith("I;16") else picture.convert("RGB")
    )


def name_of(path: Path, root: Path) -> str:
    """The name to store. Bytes that are not UTF-8, as in old archives, are spelled out."""
    return os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace")
