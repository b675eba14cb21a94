"""Writes many files to a local folder, all or none. Their names come from records, so are made safe."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path

from recordio.storage.stores import LOCAL, resolve
from recordio.tools.contents.content import NAME_KEYS
from recordio.tools.contents.record import OpenedRecord
from recordio.tools.links import is_link
from recordio.tools.output import OverwritePolicy

_SUFFIX = re.compile(r"\.(jpe?g|png|gif|bmp|webp|tiff?|npy)$", re.IGNORECASE)
# Reserved on Windows.
_DEVICE = re.compile(r"(con(in\$|out\$)?|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)", re.IGNORECASE)
_PART_BYTES = 100
_MAX_FOLDERS = 8


class StagedFolder:
    """Files under a hidden name. They also record which names are taken, so only folders use memory."""

    def __init__(self, target: Path, staging: Path, policy: OverwritePolicy) -> None:
        self._target, self._staging, self._policy = target, staging, policy
        self._folders: set[str] = set()

    def add(self, stem: str, suffix: str, data: bytes, position: int = 0) -> str:
        """Write a file, and return its name. If `stem + suffix` is taken, `position` is added to it."""
        stem = self._apart(stem)
        name = stem + suffix
        for attempt in itertools.count(1):
            if not (self._staging / name).exists():
                break
            name = f"{stem}-{position}{f'-{attempt}' if attempt > 1 else ''}{suffix}"
        for folder in (self._target / parent for parent in Path(name).parents[:-1]):
            # A link would let a record choose a place outside the output.
            if is_link(folder) or folder.is_file():
                raise FileExistsError(f"{folder} is a link or a file, not a folder; export to another folder")
        self._policy.check(str(self._target / name))
        (self._staging / name).parent.mkdir(parents=True, exist_ok=True)
        (self._staging / name).write_bytes(data)
        return name

    def _apart(self, stem: str) -> str:
        """Rename a folder that the disk would take for an earlier one, so that Cat and cat stay apart."""
        *parts, name = stem.split("/")
        folder = ""
        for part in parts:
            is_taken = folder + part not in self._folders and (self._staging / folder / part).exists()
            folder += _with_checksum(part, part) if is_taken else part
            self._folders.add(folder)
            folder += "/"
        return folder + name


@contextlib.contextmanager
def staged_folder(folder: str, policy: OverwritePolicy) -> Iterator[StagedFolder]:
    """Collect files, and move them into `folder` if no error is raised."""
    store, location = resolve(folder, policy.storage_options)
    if store is not LOCAL:
        raise ValueError(f"images are exported to a local folder, not to {folder}")
    target = Path(location)
    target.mkdir(parents=True, exist_ok=True)
    # Not tempfile's: that folder is private, and on Windows so are the files that are moved out of it.
    (staging := target / f".partial-{os.urandom(4).hex()}").mkdir()
    try:
        yield StagedFolder(target, staging, policy)
        _move_contents(staging, target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _move_contents(source: Path, target: Path) -> None:
    while True:
        with os.scandir(source) as listing:
            entries = list(itertools.islice(listing, 10_000))
        if not entries:
            return
        for entry in sorted(entries, key=lambda entry: entry.is_file()):  # Images before their annotations.
            if entry.is_dir() and (target / entry.name).exists():
                _move_contents(Path(entry), target / entry.name)
                os.rmdir(entry)
            else:
                LOCAL.rename(entry.path, str(target / entry.name))


def stored_name(record: OpenedRecord, position: int) -> tuple[str, str]:
    """Return a safe relative path with no suffix for a record's image, and the suffix of its stored name.

    A relative name keeps its folders. Those of any other describe another machine, so they are kept only
    from the one that is named after the record's class.
    """
    *folders, name = re.split(r"[/\\]", record.text(*NAME_KEYS))
    if folders and (not folders[0] or folders[0].endswith(":") or ".." in folders):
        classes = {record.text("image/class/text"), record.text("image/class/synset")} - {""}
        folders = folders[max((i for i, f in enumerate(folders) if f in classes), default=len(folders)) :]
    folders = [_safe_folder(folder) for folder in folders if folder not in ("", ".")][:_MAX_FOLDERS]
    stem = safe_name(_SUFFIX.sub("", name)) or f"{position:06d}"
    return "/".join([*folders, stem]), os.path.splitext(name)[1]


def safe_name(text: str) -> str:
    """Return one path component that means nothing special to a file system or a shell."""
    kept = "".join(c if c.isprintable() and c not in '<>:"/\\|?*' else "_" for c in text)
    name = kept.encode()[:_PART_BYTES].decode(errors="ignore").lstrip(" .-").rstrip(" .")
    return f"_{name}" if _DEVICE.match(name) else name


def _safe_folder(text: str) -> str:
    """A name that must change gets a checksum, so that classes such as -1 and 1 stay apart."""
    name = safe_name(text)
    return name if name == text and not _SUFFIX.search(name) else _with_checksum(name, text)


def _with_checksum(name: str, text: str) -> str:
    return f"{name}_{zlib.crc32(text.encode()):08x}"
