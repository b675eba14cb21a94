"""Fuzzes the Riegeli reader: python fuzz/riegeli.py -max_total_time=60

Nearly every mutation would fail a hash check, so each input is tried three ways: as a file, as a chunk
header with a valid hash, and as the data of a valid chunk between two others.
"""

import io
import struct

import atheris
import brotli
import zstandard
from harness import fuzz

with atheris.instrument_imports(
    include=["recordio.records.riegeli"], exclude=["recordio.records.riegeli.highway"]
):
    from recordio.records.riegeli import framing, read_chunks
    from recordio.records.riegeli.simple import pack
    from recordio.records.varint import varint

from recordio import CorruptRecordError

SIGNATURE = framing.frame(0, b"s")
FIGURES = struct.Struct("<cBI")  # type, record count, decoded size


def read(data):
    records = []
    for item in read_chunks(io.BytesIO(data).read):
        if isinstance(item, CorruptRecordError):
            assert 0 <= item.offset < len(data)
        else:
            records += item[1]
    return records


def check(data):
    read(data)
    read(SIGNATURE + framing._pack_header(*struct.unpack_from("<4Q", data.ljust(32, b"\0"))) + data[32:])
    if len(data) < FIGURES.size:
        return
    kind, count, size = FIGURES.unpack_from(data)
    file = SIGNATURE
    for chunk in (
        (b"r", pack([b"a"]), 1, 1),
        (kind, data[FIGURES.size :], count, size),
        (b"r", pack([b"z"]), 1, 1),
    ):
        file += framing.frame(len(file), *chunk)
    first, *middle, last = read(file)
    assert (first, last) == (b"a", b"z")
    assert not middle or (len(middle), sum(map(len, middle))) == (count, size)


def seeds():
    records = [b"first", b"", b"third" * 40]
    values, sizes = b"".join(records), b"".join(varint(len(record)) for record in records)
    figures = FIGURES.pack(b"r", len(records), len(values))
    yield SIGNATURE + framing.frame(len(SIGNATURE), b"r", pack(records), len(records), len(values))
    yield figures + pack(records)
    for codec, compress in ((b"b", brotli.compress), (b"z", zstandard.compress)):
        table = varint(len(sizes)) + compress(sizes)
        yield figures + codec + varint(len(table)) + table + varint(len(values)) + compress(values)


if __name__ == "__main__":
    fuzz(check, seeds())
