"""The data of a simple chunk.

    codec (1 byte), length of the next part (varint), the records' sizes (varints), the records

Unless the codec is 0, the sizes and the records are each compressed, after a varint of their decoded length.
"""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence

from recordio.errors import CorruptRecordError, UnsupportedFormatError
from recordio.extras import require
from recordio.records import snappy
from recordio.records.varint import varint

_LONGEST_VARINT = 10
_STEP = 1 << 20  # Output is taken in steps, so that a stream that outgrows its declared size stops early.


def pack(records: Sequence[bytes]) -> bytes:
    """Return the uncompressed data of a chunk of `records`."""
    sizes = b"".join(varint(len(record)) for record in records)
    return b"".join([b"\0", varint(len(sizes)), sizes, *records])


def unpack(data: bytes, num_records: int, decoded_size: int) -> list[bytes]:
    """Return the records in `data`, which must match the count and size from the chunk's header."""
    stream = io.BytesIO(data)
    codec = stream.read(1)
    length = min(read_varint(stream), len(data))
    table = io.BytesIO(_expand(codec, stream.read(length), _LONGEST_VARINT * num_records))
    sizes = [read_varint(table) for _ in range(num_records)]
    values = _expand(codec, stream.read(), decoded_size)
    if table.read(1) or not sum(sizes) == len(values) == decoded_size:
        raise CorruptRecordError(
            f"a Riegeli chunk declares {num_records:,} records of {decoded_size:,} bytes in all, "
            "which its contents do not match"
        )
    return list(map(io.BytesIO(values).read, sizes))


def read_varint(stream: io.BytesIO) -> int:
    """Read one integer in protobuf's base-128 form."""
    value = shift = 0
    while shift < 7 * _LONGEST_VARINT and (byte := stream.read(1)):
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
        shift += 7
    raise CorruptRecordError("a size in a Riegeli chunk is cut short or too long")


def _expand(codec: bytes, data: bytes, at_most: int) -> bytes:
    if codec == b"\0":
        return data
    if codec not in _DECOMPRESSORS:
        raise UnsupportedFormatError(
            f"Riegeli chunks with the unknown codec {codec!r} are unsupported; "
            "write the file again with Brotli, Zstandard, Snappy or no compression"
        )
    stream = io.BytesIO(data)
    size = read_varint(stream)
    if size > at_most:
        raise CorruptRecordError(f"part of a Riegeli chunk declares {size:,} bytes; at most {at_most:,} fit")
    expanded = io.BytesIO()
    for piece in _DECOMPRESSORS[codec](stream):
        expanded.write(piece)
        if expanded.tell() > size:
            break
    if expanded.tell() != size:
        raise CorruptRecordError(f"part of a Riegeli chunk does not expand to the {size:,} bytes declared")
    return expanded.getvalue()


def _brotli(stream: io.BytesIO) -> Iterator[bytes]:
    brotli = require("brotli", "Reading a Brotli-compressed Riegeli file")
    decompressor = brotli.Decompressor()
    try:
        while piece := decompressor.process(stream.read(), output_buffer_limit=_STEP):
            yield piece
    except brotli.error as error:
        raise CorruptRecordError(f"a Riegeli chunk holds bad Brotli data: {error}") from None


def _zstandard(stream: io.BytesIO) -> Iterator[bytes]:
    zstandard = require("zstandard", "Reading a Zstandard-compressed Riegeli file")
    try:
        yield from zstandard.ZstdDecompressor().read_to_iter(stream, write_size=_STEP)
    except zstandard.ZstdError as error:
        raise CorruptRecordError(f"a Riegeli chunk holds bad Zstandard data: {error}") from None


def _snappy(stream: io.BytesIO) -> Iterator[bytes]:
    yield snappy.decompress(stream.read())


_DECOMPRESSORS = {b"b": _brotli, b"z": _zstandard, b"s": _snappy}
