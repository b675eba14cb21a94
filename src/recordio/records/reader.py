"""Reading files in sequence. Both CRCs of every record are always checked."""

from __future__ import annotations

import dataclasses
import functools
import io
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

import numpy as np

from recordio.allocator import warm_heap
from recordio.errors import CorruptRecordError, OnCorrupt, error_handler
from recordio.parallel.threads import read_ahead
from recordio.records import formats
from recordio.records.compression import inflate
from recordio.records.formats import Format
from recordio.records.scanner import Block, Scanner
from recordio.records.selection import clip, select
from recordio.storage.files import File, Files, expand
from recordio.storage.stores import StorageOptions
from recordio.storage.streams import Stream, read_fully

Scan = Generator[Block | CorruptRecordError, None, None]

_PIECE_BYTES = 2 << 20


def read_records(
    files: Files,
    *,
    compression: str | None = "auto",
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions = None,
) -> Iterator[bytes]:
    """The records of `files`, in order.

    `files` is a path, glob, folder, `name@N` shard set, URL or open binary file, or a list of those.
    Compression is told from the contents. Damage raises `CorruptRecordError` after the records before it;
    with `on_corrupt="skip"`, or a function that is given each error, reading goes on at the next sound
    record.

    >>> with rio.RecordWriter("words.tfrecord") as writer:
    ...     writer.write_many([b"one", b"two"])
    >>> list(rio.read_records("words.tfrecord"))
    [b'one', b'two']
    """
    blocks = read_blocks(
        files, compression=compression, on_corrupt=on_corrupt, storage_options=storage_options
    )

    def records() -> Iterator[bytes]:
        with closing(blocks):
            for block in blocks:
                yield from block.records

    return records()


def count_records(
    files: Files,
    *,
    compression: str | None = "auto",
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions = None,
) -> int:
    """How many records `read_records` gives. It reads and checks them all.

    >>> with rio.RecordWriter("words.tfrecord") as writer:
    ...     writer.write_many([b"one", b"two"])
    >>> rio.count_records("words.tfrecord")
    2
    """
    blocks = read_blocks(
        files, compression=compression, on_corrupt=on_corrupt, storage_options=storage_options
    )
    return sum(len(block.records) for block in blocks)


def read_blocks(
    files: Files,
    *,
    compression: str | None = "auto",
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions = None,
) -> Generator[Block, None, None]:
    """`read_records` a block at a time, with where each record lies. Arguments are checked at the call."""
    handle = error_handler(on_corrupt)
    codec = formats.check_compression(compression)
    found = expand(files, storage_options)

    def blocks() -> Generator[Block, None, None]:
        for file in found:
            with closing(scan(file, compression=codec, recover=on_corrupt != "raise")) as items:
                for item in items:
                    if isinstance(item, Block):
                        yield item
                    else:
                        handle(item)

    return blocks()


def detect_format(file: File) -> Format:
    """Whether `file` is "plain", "gzip", "zlib" or "riegeli"."""
    if file.size is not None:
        return formats.detect(file.range_reader()(0, formats.HEAD_BYTES))
    with closing(file.open()) as stream:
        return formats.detect(read_fully(stream.read, formats.HEAD_BYTES))


def scan(
    file: File,
    *,
    recover: bool,
    compression: str | None = "auto",
    offset: int = 0,
    number: int = 0,
    threads: bool = True,
) -> Scan:
    """The blocks and errors of one file, from the record with this `offset` and `number` on."""

    def is_damaged() -> bool:
        with closing(_scan(file, True, compression, 0, 0, False)) as again:
            return any(not isinstance(item, Block) for item in again)

    with closing(_scan(file, recover, compression, offset, number, threads)) as items:
        if file.num_records is not None:
            yield from select(items, file, resume_at=number, recover=recover, is_damaged=is_damaged)
        else:
            yield from filter(None, (clip(item, number, None) for item in items))


def _scan(
    file: File, recover: bool, compression: str | None, offset: int, number: int, threads: bool
) -> Scan:
    warm_heap()
    with closing(file.open()) as stream:
        # It may have been written again since it was listed.
        if isinstance(stream, io.FileIO) and file.size is not None:
            file = dataclasses.replace(file, size=os.fstat(stream.fileno()).st_size)
        head = read_fully(stream.read, formats.HEAD_BYTES)
        found = formats.detect(head)
        if head and compression != "auto" and (compression or "plain") != found.replace("riegeli", "plain"):
            what = "not compressed" if found in ("plain", "riegeli") else f"{found}-compressed"
            reason = f'the file is {what}, but compression={compression!r}; "auto" reads either'
            yield CorruptRecordError(reason, path=file.name, record=0, offset=0)
            return
        if found == "plain":
            items = _plain(file, stream, head, offset, number, recover, threads)
        elif found == "riegeli":
            items = _riegeli(file.name, stream, head, recover)
        else:
            items = _compressed(
                file, inflate(stream, head, found, seekable=file.size is not None), recover, threads
            )
        with closing(items):
            yield from items


def _plain(
    file: File, stream: Stream, head: bytes, offset: int, number: int, recover: bool, threads: bool
) -> Scan:
    if offset and file.size is not None:
        stream.seek(offset)
        head = b""
    else:
        offset = number = 0
    scanner = functools.partial(
        Scanner, path=file.name, head=head, offset=offset, number=number, size=file.size
    )
    # Not for a local file: handing its bytes from one core to another costs as much as reading them.
    if threads and file.is_remote and _is_long(file):
        with closing(read_ahead(_pieces(stream), 2)) as pieces:
            yield from scanner(_piece_reader(pieces)).scan(recover)
    else:
        yield from scanner(stream.read, seek=stream.seek if file.is_local else None).scan(recover)


def _pieces(stream: Stream) -> Generator[bytes, None, None]:
    while piece := stream.read(_PIECE_BYTES):
        yield piece


def _compressed(
    file: File, pieces: Generator[bytes | CorruptRecordError, None, None], recover: bool, threads: bool
) -> Scan:
    with closing(read_ahead(pieces, 3) if threads and _is_long(file) else pieces) as source:
        yield from Scanner(_piece_reader(source), file.name).scan(recover)


def _is_long(file: File) -> bool:
    """Whether a thread that reads ahead would pay. A file object is left to the caller's thread."""
    return file.handle is None and (file.size or 0) >= 1 << 20


def _piece_reader(pieces: Iterator[bytes | CorruptRecordError]) -> Callable[[int], bytes]:
    current = io.BytesIO()

    def read(size: int) -> bytes:
        nonlocal current
        if data := current.read(size):
            return data
        piece = next(pieces, b"")
        if isinstance(piece, CorruptRecordError):
            raise piece
        current = io.BytesIO(piece)
        return current.read(size)

    return read


def _riegeli(path: str, stream: Stream, head: bytes, recover: bool) -> Scan:
    from recordio.records import riegeli

    first = io.BytesIO(head)
    number = 0
    for item in riegeli.read_chunks(lambda size: read_fully(lambda n: first.read(n) or stream.read(n), size)):
        if isinstance(item, CorruptRecordError):
            item.path, item.record = path, number
            number += 1
            yield item
            if not recover:
                return
        elif records := item[1]:
            yield Block(path, number, np.full(len(records), item[0], np.int64), records)
            number += len(records)
