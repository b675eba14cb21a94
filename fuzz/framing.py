"""Fuzzes framing and compression: python fuzz/framing.py -max_total_time=60

Each input is tried as a file, and as the damage between valid records, plain and compressed.
"""

import gzip
import io
import zlib

import atheris
from harness import fuzz

with atheris.instrument_imports(include=["recordio.records"]):
    import recordio as rio
    from recordio.records import framing
    from recordio.records.formats import detect


class Pipe:
    def __init__(self, data):
        self._data = io.BytesIO(data)

    def read(self, size):
        return self._data.read(min(size, 7))


def read(file):
    errors = []
    return list(rio.read_records(file, on_corrupt=errors.append)), errors


def check(data):
    records, errors = read(io.BytesIO(data))
    piped = read(Pipe(data))
    assert bool(errors) == bool(piped[1])
    if detect(data[:512]) == "plain":
        assert records == piped[0]
        assert all(framing.join([record]) in data for record in records)
        assert len(framing.join(records)) + sum(error.length for error in errors) == len(data)
    between = framing.join([b"first"]) + data + framing.join([b"last"])
    records, errors = read(io.BytesIO(between))
    assert records[0] == b"first"
    assert errors or framing.join(records) == between
    assert read(io.BytesIO(zlib.compress(between, 1)))[0] == records
    return records, list(map(str, errors)), framing.hop(between * 50)


def seeds():
    data = framing.join([b"", b"abc", b"long enough to repeat " * 9])
    yield from (data, zlib.compress(data) * 2, gzip.compress(data[:30]) + gzip.compress(data[30:]))
    yield from (framing.header(size) + data for size in (20, 20_000, 1 << 31, 1 << 63))
    yield framing.join([bytes(17_000), b"z"])


if __name__ == "__main__":
    fuzz(check, seeds())
