"""Finds the files of a dataset: the images in a folder, and the image that an annotation belongs to."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from recordio.errors import DecodeError
from recordio.tools.convert.image import name_of
from recordio.tools.convert.job import BadImage, ConversionPlan
from recordio.tools.convert.label_maps import composed
from recordio.tools.convert.losses import accept
from recordio.tools.links import is_link

MASK_SUFFIXES = (".png", ".bmp", ".gif", ".tif", ".tiff")
# AVIF and HEIC are listed so that, if Pillow cannot read them, they get an error and are not skipped.
IMAGE_SUFFIXES = (
    *MASK_SUFFIXES,
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".webp",
    ".ppm",
    ".pgm",
    ".avif",
    ".heic",
)
# Images, volumes and videos that are not read. Unlike a README or a sidecar file, these are part of the data.
_UNREAD_SUFFIX = re.compile(
    r"\.(heif|jxl|jp2|j2k|exr|hdr|tga|pbm|pnm|psd|svg|dng|cr[23]"
    r"|nef|arw|dcm|nii|nrrd|mha|np[yz]|mp4|avi|mov|mkv|webm)(\.gz)?$",
    re.IGNORECASE,
)
_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*", re.DOTALL)
_SYSTEM_FOLDERS = ("__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information")


def in_order(folder: Path) -> list[Path]:
    """Return a folder's entries in the same order on every system. Windows paths sort without case."""
    return sorted(folder.iterdir(), key=lambda entry: entry.name)


def walk(folder: Path) -> Iterator[Path]:
    """Yield every file below `folder` that is not hidden, in sorted order, following links."""
    for entry in in_order(folder):
        if is_hidden(entry.name):
            continue
        if not entry.is_dir():
            yield entry
        elif not (is_link(entry) and any(entry.samefile(above) for above in entry.absolute().parents)):
            yield from walk(entry)


def list_images(folder: Path, plan: ConversionPlan, allow: Collection[str]) -> list[Path]:
    """List every image below `folder`. `plan` accounts for other files."""
    return [path for path in walk(folder) if is_image(path, plan, allow)]


def is_image(path: Path, plan: ConversionPlan, allow: Collection[str]) -> bool:
    """Return whether a file is an image to convert. If it is not, account for it in `plan`."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    if _UNREAD_SUFFIX.search(path.name):
        leave_out(plan, path, "is in a format that is not read, so it would be left out", allow)
        return False
    if path.is_file():  # Downloaded images often have no suffix, or one like ".php".
        with path.open("rb") as file:
            if _SIGNATURE.match(file.read(12)):
                return True
    plan.notes["files that are not images passed over"] += 1
    return False


def leave_out(plan: ConversionPlan, path: Path, problem: str, allow: Collection[str]) -> None:
    """Count a file that gives no record or, unless that is allowed, list it as bad."""
    try:
        plan.notes[accept(allow, "files", problem)] += 1
    except DecodeError as error:
        plan.bad_files.append(BadImage(str(path), error.reason))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def stem_of(path: Path, root: Path) -> str:
    return composed(os.path.splitext(name_of(path, root))[0])


def pair(
    labels: Mapping[Path, str], label_root: Path, images: Sequence[Path], image_root: Path
) -> dict[Path, list[Path]]:
    """Return the images that each label file may belong to. `labels` has the file name that each declares.

    Tools find a label file by the image's name, and leave the declared name as it is when both are renamed.
    So the declared name only chooses between images of one stem, or finds an image that has no other label.
    """
    found: dict[Path, list[Path]] = {}
    stems = {path: stem_of(path, label_root) for path in labels}
    declared = {path: _folded(_tails(name)[-1]) for path, name in labels.items()}

    def match(wanted: Mapping[Path, str], key: Callable[[str], str]) -> None:
        """Pair the label files that are left with the images that are left, if their keys are equal."""
        taken = {image for paths in found.values() for image in paths}
        free: dict[str, list[Path]] = {}
        for image in images:
            if image not in taken:
                free.setdefault(key(composed(name_of(image, image_root))), []).append(image)
        left = {path: name for path, name in wanted.items() if path not in found}
        counts = Counter(left.values())
        for path, name in left.items():
            if counts[name] == 1 and name in free:
                found[path] = [i for i in free[name] if _folded(i.name) == declared[path]] or free[name]

    def without_suffix(name: str) -> str:
        return os.path.splitext(name)[0]

    def bare(name: str) -> str:
        return _folded(without_suffix(name.rpartition("/")[2]))

    match(stems, str)  # As in a.jpg.xml.
    match(stems, without_suffix)
    match({path: _folded(stem) for path, stem in stems.items()}, lambda name: _folded(without_suffix(name)))
    # Only one of the two may be sorted into folders. Otherwise train/1.txt could be paired with val/1.jpg.
    if all(path.parent == label_root for path in labels) or all(i.parent == image_root for i in images):
        match({path: _folded(path.stem) for path in labels}, bare)
        match({path: bare(name) for path, name in declared.items() if name}, bare)
    else:
        beside = {
            path: _folded(stems[path].removesuffix(composed(path.stem))) + declared[path] for path in labels
        }
        match(beside, _folded)
    return found


def locate(root: Path, file_names: list[str]) -> list[Path]:
    """Find the file for each name.

    Exporters store paths from their own machine, so use the longest tail of each name that exists under
    `root`. A tail that two names share is ambiguous, and is not tried.
    """
    tails = {name: _tails(name) for name in file_names}
    shared = Counter(tail for group in set(tails.values()) for tail in group)

    @functools.cache
    def listing(folder: Path) -> dict[str, list[Path]]:
        entries: dict[str, list[Path]] = {}
        with contextlib.suppress(OSError):
            for entry in folder.iterdir():
                entries.setdefault(_folded(name_of(entry, folder)), []).append(entry)
        return entries

    def loose_matches(tail: str) -> list[Path]:
        """Match ignoring letter case and the encoding of accents, as Windows and macOS do."""
        paths = [root]
        for part in tail.split("/"):
            paths = [entry for path in paths for entry in listing(path).get(_folded(part), [])]
        return paths

    def find(full: str, *shorter: str) -> Path:
        for tail in (full, *(tail for tail in shorter if shared[tail] == 1)):
            if os.path.isfile(path := root / os.fsdecode(tail.encode())):  # The same bytes in any locale.
                return path
            # Do not take a file that another entry names exactly.
            found = [p for p in loose_matches(tail) if name_of(p, root) not in shared and os.path.isfile(p)]
            if len(found) == 1:
                return found[0]
        return root / os.fsdecode(full.encode())

    return [find(*tails[name]) for name in file_names]


def merged_names(paths: Sequence[Path]) -> set[Path]:
    """Return the files that `paths` spells in several letter cases. Only on Windows are such paths equal."""
    spellings = {path: str(path) for path in paths}
    return {path for path in paths if str(path) != spellings[path] and os.path.isfile(path)}


def _folded(name: str) -> str:
    return composed(name).casefold()


def _tails(file_name: str) -> tuple[str, ...]:
    """Return a path and each shorter ending of it. Drives and `..` are cut, so all stay inside the folder."""
    parts: list[str] = []
    for part in re.split(r"[/\\]", file_name.replace("\0", "")):
        if part == ".." or part.endswith(":"):
            parts.clear()
        elif part not in ("", "."):
            parts.append(part)
    return tuple("/".join(parts[start:]) for start in range(len(parts) or 1))
