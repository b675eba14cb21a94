"""The images in records as files, byte for byte.

A stored name is only a suggestion: it is cut to one harmless path component, and made unique.
"""

from __future__ import annotations

import itertools
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from recordio.errors import DecodeError
from recordio.storage.stores import LOCAL, resolve
from recordio.tools.content import NAME_KEYS, image_header, picture_key
from recordio.tools.output import OverwritePolicy
from recordio.tools.record import Record

_SUFFIXES = {
    "JPEG": (".jpg", ".jpeg"),
    "PNG": (".png",),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "WEBP": (".webp",),
}
_ANY_SUFFIX = re.compile(r"\.(jpe?g|png|gif|bmp|webp|tiff?)$", re.IGNORECASE)
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)  # on Windows, in any folder
_PART_BYTES = 100


@dataclass
class Extraction:
    """`without_image` of the `records` gave no file."""

    records: int = 0
    images: int = 0
    without_image: int = 0


def extract_images(
    records: Iterable[Record], folder: str, only: Sequence[str], guard: OverwritePolicy
) -> Extraction:
    """Writes each record's main image or frames, or those under the keys in `only`: all of them, or none."""
    store, location = resolve(folder, guard.storage_options)
    if store is not LOCAL:
        raise ValueError(f"images are exported to a local folder, not to {folder}")
    target, result = Path(location), Extraction()
    target.mkdir(parents=True, exist_ok=True)
    # In a folder of their own, the file system can say which names are taken, so that memory need not.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target) as staging:
        for position, record in enumerate(records):
            images = _named_images(record, position, only)
            for stem, suffix, data in images:
                name = _store(Path(staging), stem, suffix, position, data)
                guard.check(str(target / name))
            result.records += 1
            result.images += len(images)
            result.without_image += not images
        if not result.images:
            raise DecodeError(f"found no image in {result.records:,} records")
        while names := [entry.name for entry in _some_entries(staging)]:
            for name in names:
                os.replace(Path(staging, name), target / name)
    return result


def _named_images(record: Record, position: int, only: Sequence[str]) -> list[tuple[str, str, bytes]]:
    stored = re.split(r"[/\\]", record.text(*NAME_KEYS))[-1]
    stem = _harmless(_ANY_SUFFIX.sub("", stored)) or f"{position:06d}"
    stored_suffix = os.path.splitext(stored)[1]
    if record.kind == "other":
        groups = {"": [record.payload]}
    else:
        groups = {key: record.strings(key) for key in only or [picture_key(record) or ""]}
    images = []
    for key, strings in groups.items():
        for index, data in enumerate(strings):
            if info := image_header(data):
                name = f"{stem}.{_harmless(key)}" if len(groups) > 1 else stem
                name += f".{index:04d}" if len(strings) > 1 else ""
                suffixes = _SUFFIXES[info.format]
                images.append(
                    (name, stored_suffix if stored_suffix.lower() in suffixes else suffixes[0], data)
                )
    return images


def _harmless(text: str) -> str:
    kept = "".join(c if c.isprintable() and c not in '<>:"/\\|?*' else "_" for c in text)
    name = kept.encode()[:_PART_BYTES].decode(errors="ignore").lstrip(" .-").rstrip(" .")
    return f"_{name}" if _DEVICE.match(name) else name


def _store(folder: Path, stem: str, suffix: str, position: int, data: bytes) -> str:
    name = stem + suffix
    for attempt in itertools.count(1):
        if not (folder / name).exists():
            break
        name = f"{stem}-{position}{f'-{attempt}' if attempt > 1 else ''}{suffix}"
    (folder / name).write_bytes(data)
    return name


def _some_entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return list(itertools.islice(entries, 10_000))
