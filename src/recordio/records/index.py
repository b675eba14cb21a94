"""Finding where each record of an uncompressed file starts, from a DALI index or from the file's headers.

An index is text, with an `offset size` line for each record, where size is the payload's plus 16. In memory
it is an array called `bounds`: every record's offset, then the end of the last record.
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
from recordio.parallel.ordered import map_files
from recordio.records import framing
from recordio.records.boundaries import part_span
from recordio.records.framing import HEADER, OVERHEAD
from recordio.records.reader import detect_format, scan
from recordio.records.scanner import Block
from recordio.storage.atomic import AtomicFile
from recordio.storage.files import File, Files, expand
from recordio.storage.paths import unmixed
from recordio.storage.remote import SMALL_FILE_BYTES
from recordio.storage.stores import RemoteStore, StorageOptions, Store, StrPath, resolve

Bounds = NDArray[np.int64]

SUFFIXES = (".idx", ".index", ".tfindex")

_LOOK_BACK_BYTES = 4096  # How much of a large record's end to search for records that it has swallowed.


def build_index(
    files: Files, *, index_dir: StrPath | None = None, storage_options: StorageOptions = None
) -> list[str]:
    """Write an index for each file, so that random access needs no scan. The format is NVIDIA DALI's.

    Args:
        files: A path, glob, folder, `name@N` shard set or URL, or a list of these.
        index_dir: The folder for the indexes. By default each is written beside its file, as `<file>.idx`.
        storage_options: Passed to fsspec for remote files.

    Returns:
        The paths of the indexes.

    Raises:
        FileNotFoundError: Nothing matches `files`, or a shard of `name@N` is missing.
        ValueError: A file is compressed or has no path, or two files would get the same index.
        CorruptRecordError: A record's header is damaged, or a file is cut short.

    Example:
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
    """Return where `build_index` puts this file's index."""
    if file.store is None:
        raise ValueError(f"{file.name} is an open file, so its index has no name; pass a path")
    if file.byte_range is not None:
        raise ValueError(f"an index is for a whole file, and this is a part of {file.name}")
    if index_dir is None:
        if isinstance(file.store, RemoteStore) and file.store.is_archive:
            raise ValueError(f"{file.name} is inside an archive, so its index needs an index_dir")
        return file.store.name(file.path + SUFFIXES[0]) if file.is_remote else file.name + SUFFIXES[0]
    return unmixed(f"{os.fspath(index_dir).rstrip('/' + os.sep)}/{file.basename}{SUFFIXES[0]}")


def require_plain(file: File) -> None:
    """Raise ValueError if `file` is compressed or is a Riegeli file."""
    if file.size is not None and (found := detect_format(file)) != "plain":
        problem = f"{found}-compressed, so it has no random access"
        if found == "riegeli":
            problem = (
                "a Riegeli file, so it has no random access unless it ends with an ArrayRecord index, "
                "which a file that was cut short has lost"
            )
        raise ValueError(
            f"{printable(file.name)} is {problem}. Stream it with recordio.dataset, "
            "or make an uncompressed copy with `recordio reshard`"
        )


def format_index(bounds: Bounds) -> Iterator[bytes]:
    """Yield the text of an index in pieces."""
    for start in range(0, len(bounds) - 1, 1 << 16):
        part = bounds[start : start + (1 << 16) + 1]
        yield b"".join(b"%d %d\n" % line for line in zip(part.tolist(), np.diff(part).tolist(), strict=False))


def _parse_index(index: IO[bytes], size: int) -> Bounds | None:
    """Read and close an index. Return None unless its records exactly fill a file of `size` bytes."""
    bounds = array("q", [0])
    with io.TextIOWrapper(index, "utf-8-sig") as text:
        try:
            # Parse in pieces, because the text is much larger than the bounds.
            while lines := text.readlines(1 << 14):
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


def stored_bounds(file: File, index_dir: tuple[Store, str] | None, *, quiet: bool = False) -> Bounds | None:
    """Return the bounds from the first index that fits `file`. Unless `quiet`, warn of one that does not."""
    if file.store is None or file.size is None or file.byte_range is not None:
        return None
    name = file.basename
    places = [(index_dir[0], index_dir[1].rstrip("/") + "/")] if index_dir else []
    if file.path.endswith(name):  # A signed URL gives no access to the files beside it.
        places.append((file.store, file.path.removesuffix(name)))
    stems = dict.fromkeys((name, os.path.splitext(name)[0]))
    candidates = [
        (store, folder + stem + suffix, stem)
        for (store, folder), stem, suffix in itertools.product(places, stems, SUFFIXES)
    ]
    exist = map_files(lambda candidate: _is_file(*candidate[:2]), candidates, file.is_remote)
    for store, path, stem in itertools.compress(candidates, exist):
        bounds = _parse_index(store.open(path), file.size)
        if bounds is not None and _headers_agree(file, bounds):
            return bounds
        # Without the file's suffix, the name may belong to another file's index.
        if stem == name and not quiet:
            message = f"ignoring {store.shown(path)}, which does not fit {file.name}; build it again"
            warnings.warn(printable(message), RecordWarning, stacklevel=2)
    return None


def _is_file(store: Store, path: str) -> bool:
    try:
        entry = store.info(path)
    except PermissionError:  # A bucket that cannot be listed reports a missing key this way.
        return False
    return entry is not None and not entry.is_folder


def _headers_agree(file: File, bounds: Bounds) -> bool:
    """Check a sample of the headers, since the same records in another order would also fill the file."""
    reader, count = file.open_ranges(), len(bounds) - 1
    sample = np.linspace(0, count - 1, min(count, 4 if file.is_remote else 64)).astype(np.int64)
    agree = all(
        reader.read_at(int(bounds[i]), HEADER) == framing.header(int(bounds[i + 1] - bounds[i]) - OVERHEAD)
        for i in sample
    )
    reader.check_ranges()
    return agree


def scan_bounds(file: File, *, keep_damage: bool = False) -> Bounds:
    """Return the bounds from the file's headers. With `keep_damage`, a damaged range counts as a record."""
    reader = file.open_ranges()
    span = range(file.size or 0) if file.byte_range is None else part_span(file)
    # If records are large, fetching each header alone is faster than reading the payloads between them.
    block, large = (8 << 20, 4 << 20) if file.is_remote else (64 << 10, 16 << 10)
    bounds, step = array("q", [span.start]), SMALL_FILE_BYTES if file.is_remote else 4096
    back, is_sound = 0, True
    while (at := bounds[-1]) - back < span.stop:
        data = reader.read_at(at - back, back + min(step, span.stop - at))
        ends = framing.hop(data[back:])
        is_sound = at + ends[-1] <= span.stop if ends else at == span.stop
        if keep_damage and _has_other_headers(data, len(ends)):
            is_sound = False
        if not (is_sound and ends):
            break
        bounds.extend([at + end for end in ends])
        step = HEADER if ends[-1] >= large * len(ends) else block
        # Without `keep_damage`, reading the damaged record raises, so what it hides does not matter.
        back = min(bounds[-1] - bounds[-2] - 1, _LOOK_BACK_BYTES) if keep_damage else 0
    reader.check_ranges()
    return np.frombuffer(bounds, np.int64) if is_sound else _damaged_bounds(file, span.stop, keep_damage)


def _has_other_headers(data: bytes, expected: int) -> bool:
    """Return whether `data` has more headers than expected. A record that lost bytes may hide those."""
    # Every header has four zero bytes, and looking for those is much quicker.
    return data.count(bytes(4)) > expected and len(framing.find_headers(data)) > expected


def _damaged_bounds(file: File, stop: int, keep_damage: bool) -> Bounds:
    found = []
    for item in scan(dataclasses.replace(file, num_records=None, record_range=None), recover=keep_damage):
        if isinstance(item, CorruptRecordError) and not keep_damage:
            raise item
        found.append(item.offsets if isinstance(item, Block) else np.array([item.offset]))
    starts = np.concatenate(found, dtype=np.int64)
    return np.append(starts[starts < stop], stop)  # Records may have been appended since it was listed.


def small_file_bounds(file: File, keep_damage: bool) -> Bounds | None:
    """Return the bounds of a small, undamaged remote file from one request. An index would take several."""
    if not file.is_remote or file.byte_range is not None or file.size is None or file.size > SMALL_FILE_BYTES:
        return None
    data = file.range_reader()(0, file.size)
    bounds = [0, *framing.hop(data)]
    if bounds[-1] != file.size or (keep_damage and _has_other_headers(data, len(bounds) - 1)):
        return None
    return np.array(bounds, np.int64)


def resolve_index_dir(index_dir: StrPath | None, storage_options: StorageOptions) -> tuple[Store, str] | None:
    """Return the store and path of the `index_dir` argument."""
    return None if index_dir is None else resolve(index_dir, storage_options)
