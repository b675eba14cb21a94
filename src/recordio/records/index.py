"""Where each record of an uncompressed file starts: from a DALI index, or from the file's headers.

An index is text, one `offset size` line a record, where size is the payload's plus 16. In memory it is
`bounds`: every record's offset, then the file's size.
"""

from __future__ import annotations

import dataclasses
import io
import itertools
import os
import warnings
from array import array
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from recordio.errors import CorruptRecordError, RecordWarning, printable
from recordio.records import framing
from recordio.records.framing import HEADER, OVERHEAD
from recordio.records.reader import detect_format, scan
from recordio.records.scanner import Block
from recordio.storage.atomic import AtomicFile
from recordio.storage.files import File, Files, expand
from recordio.storage.stores import StorageOptions, Store, StrPath, resolve

Bounds = NDArray[np.int64]

SUFFIXES = (".idx", ".index", ".tfindex")


def build_index(
    files: Files, *, index_dir: StrPath | None = None, storage_options: StorageOptions = None
) -> list[str]:
    """Write `<file>.idx` beside each file, or in `index_dir`, and return the indexes' paths.

    >>> with rio.RecordWriter("words.tfrecord") as writer:
    ...     writer.write_many([b"one", b"three"])
    >>> print(open(rio.build_index("words.tfrecord")[0]).read(), end="")
    0 19
    19 21
    """
    targets: dict[str, File] = {}
    for file in expand(files, storage_options):
        target = index_path(file, index_dir)
        if targets.setdefault(target, file).path != file.path:
            raise ValueError(f"{targets[target].name} and {file.name} would share the index {target}")
    for target, file in targets.items():
        require_plain(file)
        bounds = scan_bounds(file)
        with AtomicFile(target, storage_options) as index:
            for text in format_index(bounds):
                index.write(text)
    return list(targets)


def index_path(file: File, index_dir: StrPath | None) -> str:
    """Where `build_index` puts this file's index."""
    if file.store is None:
        raise ValueError(f"{file.name} is an open file, so its index has no name; pass a path")
    if index_dir is None:
        return file.name + SUFFIXES[0]
    return f"{os.fspath(index_dir).rstrip('/')}/{file.basename}{SUFFIXES[0]}"


def require_plain(file: File) -> None:
    if file.size is not None and (found := detect_format(file)) != "plain":
        what = "a Riegeli file" if found == "riegeli" else f"{found}-compressed"
        raise ValueError(
            f"{printable(file.name)} is {what}, so it has no random access. Stream it with recordio.dataset, "
            "or make an uncompressed copy with `recordio reshard`"
        )


def format_index(bounds: Bounds) -> Iterator[bytes]:
    for start in range(0, len(bounds) - 1, 1 << 16):
        part = bounds[start : start + (1 << 16) + 1]
        yield b"".join(b"%d %d\n" % line for line in zip(part.tolist(), np.diff(part).tolist(), strict=False))


def _parse_index(index: IO[bytes], size: int) -> Bounds | None:
    """The bounds in an index, or None unless its records exactly fill a file of `size` bytes. Closes it."""
    bounds = array("q", [0])
    with io.TextIOWrapper(index, "utf-8-sig") as text:
        try:
            while lines := text.readlines(1 << 14):  # A little at a time, or the text would dwarf the bounds.
                if not any(map(str.strip, lines)):
                    continue
                offsets, sizes = np.loadtxt(lines, np.int64, comments=None, ndmin=2, unpack=True)
                ends = bounds[-1] + sizes.cumsum()
                if sizes.min() < OVERHEAD or sizes.max() > size or (offsets + sizes != ends).any():
                    return None
                bounds.frombytes(ends.tobytes())
        except ValueError:
            return None
    return np.frombuffer(bounds, np.int64) if bounds[-1] == size else None


def stored_bounds(file: File, index_dir: tuple[Store, str] | None) -> Bounds | None:
    """The bounds from the first index that fits `file`. One that does not is ignored, with a warning."""
    if file.store is None or file.size is None:
        return None
    name = file.basename
    places = [(index_dir[0], index_dir[1].rstrip("/") + "/")] if index_dir else []
    if file.path.endswith(name):  # A signed URL has no neighbours.
        places.append((file.store, file.path.removesuffix(name)))
    stems = dict.fromkeys((name, os.path.splitext(name)[0]))
    for (store, folder), stem, suffix in itertools.product(places, stems, SUFFIXES):
        path = folder + stem + suffix
        try:
            entry = store.info(path)
        except PermissionError:  # What a bucket that cannot be listed says of a missing key.
            continue
        if entry is None or entry.is_folder:
            continue
        bounds = _parse_index(store.open(path), file.size)
        if bounds is not None and _headers_agree(file, bounds):
            return bounds
        if stem == name:  # Under the short name it may be another file's index.
            message = f"ignoring {store.name(path)}, which does not fit {file.name}; build it again"
            warnings.warn(printable(message), RecordWarning, stacklevel=2)
    return None


def _headers_agree(file: File, bounds: Bounds) -> bool:
    """A sample of the headers. The same records in another order would still fill the file."""
    read_at, count = file.range_reader(), len(bounds) - 1
    sample = np.linspace(0, count - 1, min(count, 4 if file.is_remote else 64)).astype(np.int64)
    return all(
        read_at(int(bounds[i]), HEADER) == framing.header(int(bounds[i + 1] - bounds[i]) - OVERHEAD)
        for i in sample
    )


def scan_bounds(file: File, *, keep_damage: bool = False) -> Bounds:
    """The bounds from the file's headers. With `keep_damage`, each damaged range counts as a record."""
    read_at, size = file.range_reader(), file.size or 0
    # Among large records, fetching each header alone beats reading what lies between them.
    block, large = (8 << 20, 4 << 20) if file.is_remote else (64 << 10, 16 << 10)
    bounds, step = array("q", [0]), 4096
    while (at := bounds[-1]) < size:
        ends = framing.hop(read_at(at, step))
        if not ends or at + ends[-1] > size:
            return _damaged_bounds(file, keep_damage)
        bounds.extend([at + end for end in ends])
        step = HEADER if ends[-1] >= large * len(ends) else block
    return np.frombuffer(bounds, np.int64)


def _damaged_bounds(file: File, keep_damage: bool) -> Bounds:
    starts = []
    for item in scan(dataclasses.replace(file, num_records=None, record_range=None), recover=keep_damage):
        if isinstance(item, CorruptRecordError) and not keep_damage:
            raise item
        starts.append(item.offsets if isinstance(item, Block) else np.array([item.offset]))
    return np.concatenate([*starts, [file.size or 0]], dtype=np.int64)


def resolve_index_dir(index_dir: StrPath | None, storage_options: StorageOptions) -> tuple[Store, str] | None:
    return None if index_dir is None else resolve(index_dir, storage_options)
