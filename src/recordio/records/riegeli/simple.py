"""The data of a simple chunk.

    codec (1 byte), length of the next part (varint), the records' sizes (varints), the records

Unless the codec is 0, the sizes and the records are each compressed, after a varint of their decoded length.
"""

from __future__ import annotations

import functools
import io
import threading
from collections.abc import Iterator, Sequence

from recordio.errors import CorruptRecordError, UnsupportedFormatError
from recordio.extras import require
from recordio.records import snappy
from recordio.records.varint import INVALID, LONGEST, read_varint, varint

_STEP = 1 << 20  # Output is taken in steps, so that a stream that outgrows its declared size stops early.
_SHORT_TABLE = 32
_SHORT_SIZE = 3  # The varint of a size up to `_STEP` has at most this many bytes.
_local = threading.local()  # A Zstandard decompressor is slow to make, and is not thread-safe.


def pack(records: Sequence[bytes]) -> bytes:
    """Return the uncompressed data of a chunk of `records`."""
    sizes = b"".join(varint(len(record)) for record in records)
    return b"".join([b"\0", varint(len(sizes)), sizes, *records])


def unpack(data: bytes, num_records: int, decoded_size: int) -> list[bytes]:
    """Return the records in `data`, which must match the count and size from the chunk's header."""
    codec = data[:1]
    if num_records == 1 and len(data) > 1 and (end := data[1] + 2) <= _SHORT_TABLE:
        start = _lone_start(data[: end + _SHORT_SIZE * (codec == b"z")], decoded_size)
        if start and codec == b"z" and (small := _small_zstandard(data[start:], decoded_size)):
            return [small]
        if start and len(record := _expand(codec, data[end:], decoded_size)) == decoded_size:
            return [record]
    length, at = read_number(data, 1)
    sizes = _sizes(codec, data[at : at + length], num_records)
    values = _expand(codec, data[at + length :], decoded_size)
    if sizes is None or not sum(sizes) == len(values) == decoded_size:
        raise CorruptRecordError(
            f"a Riegeli chunk declares {num_records:,} records of {decoded_size:,} bytes in all, "
            "which its contents do not match"
        )
    return [values] if num_records == 1 else list(map(io.BytesIO(values).read, sizes))


def _sizes(codec: bytes, stored: bytes, num_records: int) -> list[int] | None:
    """Return the records' sizes, or None if the table has more than that."""
    table, sizes, end = _expand(codec, stored, LONGEST * num_records), [], 0
    for _ in range(num_records):
        size, end = read_number(table, end)
        sizes.append(size)
    return sizes if end == len(table) else None


# Decompressing the size of a lone record takes as long as decompressing the record, and sizes repeat.
@functools.lru_cache(1 << 12)
def _lone_start(head: bytes, size: int) -> int:
    """Check the start of a chunk with one record of `size` bytes. Return where that is stored, or else 0."""
    end = head[1] + 2
    if _sizes(head[:1], head[2:end], 1) != [size]:
        return 0
    if head[:1] != b"z":
        return end
    return end + len(varint(size)) if size <= _STEP and head.startswith(varint(size), end) else 0


def read_number(data: bytes, at: int) -> tuple[int, int]:
    """Decode the 64-bit varint at `at`, and say where it ends."""
    found = read_varint(data, at, LONGEST)
    if found[0] == INVALID:
        raise CorruptRecordError("a size in a Riegeli chunk is cut short or too long")
    return found


def _expand(codec: bytes, data: bytes, at_most: int) -> bytes:
    if codec == b"\0":
        return data
    if codec not in _DECOMPRESSORS:
        raise UnsupportedFormatError(
            f"Riegeli chunks with the unknown codec {codec!r} are unsupported; "
            "write the file again with Brotli, Zstandard, Snappy or no compression"
        )
    size, at = (data[0], 1) if data and data[0] < 0x80 else read_number(data, 0)
    if size > at_most:
        raise CorruptRecordError(f"part of a Riegeli chunk declares {size:,} bytes; at most {at_most:,} fit")
    if codec == b"z" and size <= _STEP and (small := _small_zstandard(data[at:], size)):
        return small
    expanded = io.BytesIO()
    for piece in _DECOMPRESSORS[codec](data[at:]):
        expanded.write(piece)
        if expanded.tell() > size:
            break
    if expanded.tell() != size:
        raise CorruptRecordError(f"part of a Riegeli chunk does not expand to the {size:,} bytes declared")
    return expanded.getvalue()


def _brotli(data: bytes) -> Iterator[bytes]:
    brotli = require("brotli", "Reading a Brotli-compressed Riegeli file")
    decompressor = brotli.Decompressor()
    try:
        while piece := decompressor.process(data, output_buffer_limit=_STEP):
            yield piece
            data = b""
    except brotli.error as error:
        raise CorruptRecordError(f"a Riegeli chunk holds bad Brotli data: {error}") from None


def _zstandard(data: bytes) -> Iterator[bytes]:
    zstandard = require("zstandard", "Reading a Zstandard-compressed Riegeli file")
    try:
        yield from zstandard.ZstdDecompressor().read_to_iter(data, write_size=_STEP)
    except zstandard.ZstdError as error:
        raise CorruptRecordError(f"a Riegeli chunk holds bad Zstandard data: {error}") from None


def _small_zstandard(data: bytes, size: int) -> bytes | None:
    """Decompress one frame of `size` bytes in one call. For anything else, return None."""
    if (state := getattr(_local, "zstandard", None)) is None:
        zstandard = require("zstandard", "Reading a Zstandard-compressed Riegeli file")
        state = _local.zstandard = zstandard, zstandard.ZstdDecompressor()
    zstandard, decompressor = state
    try:
        if zstandard.frame_content_size(data) not in (size, -1):  # The frame's own size would be allocated.
            return None
        expanded: bytes = decompressor.decompress(data, size)
    except zstandard.ZstdError:
        return None
    return expanded if len(expanded) == size else None


def _snappy(data: bytes) -> Iterator[bytes]:
    yield snappy.decompress(data)


_DECOMPRESSORS = {b"b": _brotli, b"z": _zstandard, b"s": _snappy}
