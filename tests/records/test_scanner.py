"""Recovery from patterned damage does a linear amount of work. The tests count bytes, not seconds."""

import gzip
import io

import pytest

from recordio.records import compression, framing, scanner
from tests.records.frames import frames, header, skipping


@pytest.mark.parametrize("encode", [bytes, lambda data: gzip.compress(data, 1)], ids=["plain", "gzip"])
def test_false_headers_that_each_claim_half_the_file(monkeypatch, encode):
    data = (header((1 << 19) + 1) + b"\xff" * 1012) * 1024 + frames([b"last"])
    checked, crc32c = [], framing.crc32c
    monkeypatch.setattr(scanner, "_FREE_REWORK_BYTES", 1 << 20)
    monkeypatch.setattr(framing, "crc32c", lambda data: checked.append(len(data)) or crc32c(data))
    records, errors = skipping(io.BytesIO(encode(data)))
    assert (records, sum(error.length for error in errors)) == ([b"last"], 1 << 20)
    assert sum(checked) < 20 * len(data)


def test_false_gzip_headers_that_never_end(monkeypatch):
    attempts, member = [], compression._member
    monkeypatch.setattr(compression, "_member", lambda *args: attempts.append(1) or member(*args))
    records, errors = skipping(io.BytesIO(gzip.compress(frames([b"a"])) + b"\x1f\x8b\x08\x08" * 50_000))
    assert records == [b"a"]
    assert "too many false gzip headers" in errors[-1].reason
    assert len(attempts) < 50


def test_many_damaged_gzip_members_are_not_too_many():
    good = gzip.compress(frames([b"a"]))
    records, errors = skipping(io.BytesIO((good + good[:10] + b"\xff" * 9) * 1000))
    assert (len(records), len(errors)) == (1000, 1000)
