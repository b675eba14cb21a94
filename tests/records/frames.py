"""A second implementation of the frame, written from the format's description, and data to put in it."""

import gzip
import random
import struct
import zlib

from crc32c import crc32c

import recordio as rio

CODECS = {None: bytes, "gzip": lambda data: gzip.compress(data, mtime=0), "zlib": zlib.compress}


def checksum(data):
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15) + ((crc & 0x7FFF) << 17) + 0xA282EAD8) % 2**32)


def header(length):
    return struct.pack("<Q", length) + checksum(struct.pack("<Q", length))


def frames(records):
    return b"".join(header(len(record)) + record + checksum(record) for record in records)


def random_records(sizes, seed=0):
    rng = random.Random(seed)
    return [rng.randbytes(size) for size in sizes]


def flip(data, at, bit=0):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def until_error(files, **options):
    """The records before the first error, and that error or None."""
    records = []
    try:
        records.extend(rio.read_records(files, **options))
    except rio.CorruptRecordError as error:
        return records, error
    return records, None


def skipping(files):
    errors = []
    return list(rio.read_records(files, on_corrupt=errors.append)), errors


class Trickle:
    """A pipe that gives at most `step` bytes a read."""

    def __init__(self, data, step=1):
        self._data, self._step, self._at = data, step, 0

    def read(self, size):
        part = self._data[self._at : self._at + min(size, self._step)]
        self._at += len(part)
        return part
