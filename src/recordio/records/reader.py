"""Reading files in sequence. Both checksums of every record are always verified."""

from __future__ import annotations

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial

import numpy as np

from recordio.allocator import warm_heap
from recordio.errors import CorruptRecordError, OnCorrupt, error_handler
from recordio.parallel.threads import read_ahead
from recordio.records import formats, huge, snappy
from recordio.records.boundaries import part_span, split_error
from recordio.records.compression import inflate
from recordio.records.formats import Compression, Format
from recordio.records.scanner import Block, Scanner
from recordio.records.selection import clip, select
from recordio.storage.files import File, Files, expand
from recordio.storage.local import LocalFile
from recordio.storage.prefetch import ReadAhead, prefetch
from recordio.storage.stores import StorageOptions
from recordio.storage.streams import Stream, read_fully

Scan = Generator[Block | CorruptRecordError, None, None]

_THREAD_BYTES = 1 << 20  # Below this size, a thread that reads ahead costs more than it saves.


def read_records(
    files: Files,
    *,
    compression: Compression = "auto",
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions = None,
) -> Iterator[bytes]:
    """Read the records of files, in order. Every record's checksums are verified.

    Args:
        files: A path, glob, folder, `name@N` shard set, URL, open binary file or part from `split_files`,
            or a list of these.
        compression: "gzip", "zlib" or None. "auto" detects it from each file's contents.
        on_corrupt: "raise", "skip" (warn and continue at the next valid record), or a function that is
            called with each error.
        storage_options: Passed to fsspec for remote files.

    Returns:
        An iterator over the records' bytes.

    Raises:
        FileNotFoundError: Nothing matches `files`, or a shard of `name@N` is missing.
        CorruptRecordError: A file is damaged and `on_corrupt` is "raise". Earlier records come first.
        FileChangedError: A file was cut or rewritten during the read.
        ConnectionError: A remote read still failed after several attempts.

    Example:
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
    compression: Compression = "auto",
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions = None,
) -> int:
    """Count the records in files. Every record is read, and its checksums are verified.

    Args:
        files: A path, glob, folder, `name@N` shard set, URL, open binary file or part from `split_files`,
            or a list of these.
        compression: "gzip", "zlib" or None. "auto" detects it from each file's contents.
        on_corrupt: "raise", "skip" (warn and continue at the next valid record), or a function that is
            called with each error.
        storage_options: Passed to fsspec for remote files.

    Returns:
        The number of valid records in all the files.

    Raises:
        FileNotFoundError: Nothing matches `files`, or a shard of `name@N` is missing.
        CorruptRecordError: A file is damaged and `on_corrupt` is "raise".
        FileChangedError: A file was cut or rewritten during the read.
        ConnectionError: A remote read still failed after several attempts.

    Example:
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
    compression: Compression = "auto",
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions = None,
) -> Generator[Block, None, None]:
    """Like `read_records`, but yield blocks, with each record's place. Arguments are checked at once."""
    handle = error_handler(on_corrupt)
    codec = formats.check_compression(compression)
    found = expand(files, storage_options)

    def blocks() -> Generator[Block, None, None]:
        with prefetch(found) as (fetched,):
            for file in fetched:
                with closing(scan(file, compression=codec, recover=on_corrupt != "raise")) as items:
                    for item in items:
                        if isinstance(item, Block):
                            yield item
                        else:
                            handle(item)

    return blocks()


def detect_format(file: File) -> Format:
    """Return the format of `file`, from its first bytes."""
    return formats.detect(file.head(formats.HEAD_BYTES))


def scan(
    file: File,
    *,
    recover: bool,
    compression: str | None = "auto",
    offset: int = 0,
    number: int = 0,
    threads: bool = True,
) -> Scan:
    """Yield the blocks of one file, and an error for each damaged range, in the file's order.

    Args:
        file: The file, or a part of one.
        recover: Whether to continue after an error.
        compression: The codec that the file must have, None, or "auto" for any.
        offset: The offset of the record to resume at.
        number: The number of that record.
        threads: Whether another thread may read ahead.

    Raises:
        FileChangedError: The file is not the version that it was.
        RecordCountError: It does not hold its declared number of records.
        SplitError: It is a part, and does not end where the next part starts.
    """

    def is_damaged() -> bool:
        with closing(_scan(file, True, compression, 0, 0, False)) as again:
            return any(not isinstance(item, Block) for item in again)

    with closing(_scan(file, recover, compression, offset, number, threads)) as items:
        if file.num_records is not None:
            yield from select(items, file, resume_at=number, recover=recover, is_damaged=is_damaged)
        elif number:
            yield from filter(None, (clip(item, number, None) for item in items))
        else:
            yield from items


def _scan(
    file: File, recover: bool, compression: str | None, offset: int, number: int, threads: bool
) -> Scan:
    warm_heap()
    with ExitStack() as stack:
        stream = stack.enter_context(closing(file.open()))
        # Only uncompressed files are split, so a part need not fetch the file's first bytes.
        head = read_fully(stream.read, formats.HEAD_BYTES) if file.byte_range is None else b""
        found = formats.detect(head)
        may_be_array_record = file.byte_range is None and (found == "riegeli" or not head)
        is_array_record = may_be_array_record and formats.is_array_record_name(file.basename or file.name)
        found = "riegeli" if is_array_record else found
        stored = "plain" if found == "riegeli" else found
        if (head or file.byte_range) and compression != "auto" and (compression or "plain") != stored:
            what = "not compressed" if stored == "plain" else f"{found}-compressed"
            reason = f'the file is {what}, but compression={compression!r}; "auto" reads either'
            yield CorruptRecordError(reason, path=file.name, record=0, offset=0)
            return
        stop = stream.size
        if file.byte_range is not None:
            span = part_span(file)
            offset, stop = max(offset, span.start), span.stop
        if found == "plain" and offset and stream.size is not None:
            stream.seek(offset)
            head = b""
        else:
            offset = number = 0
        # A file object is read only in the caller's thread.
        threads = threads and file.handle is None and (stop or 0) - offset >= _THREAD_BYTES
        # A local file is not read ahead, unless its records are huge: passing bytes from one core's cache
        # to another's costs as much as reading them.
        if threads and file.is_remote:
            stream = stack.enter_context(closing(ReadAhead(stream, offset + len(head), stop or 0)))
        if found == "plain":
            items = _plain(file, stream, head, offset, stop, number, recover, threads)
        elif found == "riegeli":
            items = _riegeli(file.name, _full_reader(head, stream), recover, is_array_record)
        elif found == "snappy":
            items = _compressed(file.name, snappy.read_hadoop(_full_reader(head, stream)), recover, threads)
        else:
            pieces = inflate(stream, head, found, seekable=stream.size is not None)
            items = _compressed(file.name, pieces, recover, threads)
        for item in stack.enter_context(closing(items)):
            stream.check()  # Check this first, so that a change is never reported as damage.
            yield item
        stream.check()  # A file that was cut between two records would seem to have ended.


def _plain(
    file: File,
    stream: Stream,
    head: bytes,
    offset: int,
    stop: int | None,
    number: int,
    recover: bool,
    threads: bool,
) -> Scan:
    scanner = Scanner(
        stream.read,
        file.name,
        head=head,
        offset=offset,
        number=number,
        size=stream.size if file.byte_range is None else file.size,
        stop=stop,
        seek=stream.seek if file.is_local else None,
        read_huge=partial(huge.read_run, stream) if threads and isinstance(stream, LocalFile) else None,
    )
    with closing(scanner.scan(recover)) as items:
        for item in items:
            if file.byte_range and stop is not None and stop < min(scanner.offset, file.size or 0):
                stream.check()
                raise split_error(file, stop)
            yield item


def _compressed(
    path: str, pieces: Generator[bytes | CorruptRecordError, None, None], recover: bool, threads: bool
) -> Scan:
    with closing(read_ahead(pieces, 3) if threads else pieces) as source:
        yield from Scanner(_piece_reader(source), path).scan(recover)


def _piece_reader(pieces: Iterator[bytes | CorruptRecordError]) -> Callable[[int], bytes]:
    """Return a `read` function over decompressed pieces. It raises each error among them."""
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


def _full_reader(head: bytes, stream: Stream) -> Callable[[int], bytes]:
    """Return a `read` function over `head` and then `stream`, which is short only at the end."""
    first = io.BytesIO(head)
    return lambda size: read_fully(lambda count: first.read(count) or stream.read(count), size)


def _riegeli(path: str, read: Callable[[int], bytes], recover: bool, is_array_record: bool) -> Scan:
    from recordio.records import riegeli

    number = 0
    for item in riegeli.read_chunks(read, is_array_record):
        if isinstance(item, CorruptRecordError):
            item.path, item.record = path, number
            number += 1
            yield item
            if not recover:
                return
        elif records := item[1]:
            yield Block(path, number, np.full(len(records), item[0], np.int64), records)
            number += len(records)
