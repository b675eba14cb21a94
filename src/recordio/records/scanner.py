"""From a stream of bytes to blocks of verified records, and errors for what lies between them.

Errors are yielded, not raised, in the file's order. A damaged range takes one record number.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordio.errors import CorruptRecordError
from recordio.limit import limit_message, limits
from recordio.records import formats, framing
from recordio.records.framing import FOOTER, HEADER, OVERHEAD
from recordio.records.payloads import Payloads, Spans

_BLOCK_BYTES = 2 << 20  # Enough to spread the cost of a block's NumPy calls.
_LARGE_BLOCK_BYTES = 512 << 10  # Large records need no such calls, and do better within the cache.
_LARGE_RECORD = 16 << 10  # From here on, a read of its own is cheaper than a copy out of a block.
_MAX_READ = 64 << 20
_SEARCH_BYTES = 64 << 10

BAD_HEADER = "the record's length fails its checksum"
BAD_PAYLOAD = "the record's data fails its checksum"


class Block(NamedTuple):
    """Consecutive sound records of one file: numbered from `first`, each starting at its offset."""

    path: str
    first: int
    offsets: NDArray[np.int64]
    records: Sequence[bytes]


class Scanner:
    """Reads frames through `read`, which raises CorruptRecordError where a compressed stream breaks.

    `head` is what was already read from `offset` on, and `size` where the stream ends, if that is known.
    `seek` is given where seeking costs nothing.
    """

    def __init__(
        self,
        read: Callable[[int], bytes],
        path: str,
        *,
        head: bytes = b"",
        offset: int = 0,
        number: int = 0,
        size: int | None = None,
        seek: Callable[[int], object] | None = None,
    ) -> None:
        self._seek = seek
        self._read = read
        self._path = path
        self._size = size
        self._number = number
        self._data = head  # Bytes in hand. The unread ones start at `_at`, which is `_offset` in the stream.
        self._at = 0
        self._offset = offset
        self._fault: CorruptRecordError | None = None
        self._span = _BLOCK_BYTES  # How much to verify at once. Small after damage, as more may follow.

    def scan(self, recover: bool) -> Generator[Block | CorruptRecordError, None, None]:
        """All blocks and errors; without `recover`, up to the first error."""
        while self._fill(HEADER) or self._held() or self._fault:
            length = framing.declared_length(self._peek(HEADER))
            if length is not None and (block := self._sound_records(length)):
                yield block
                continue
            error = self._error(length)
            if not recover:
                yield error
                return
            yield from self._pass_over(error, length)

    def _may_read(self, length: int) -> bool:
        in_file = self._size is None or self._offset + length + OVERHEAD <= self._size
        return in_file and length <= limits.max_record_bytes

    def _sound_records(self, length: int) -> Block | None:
        """The records from here on, the first of this length, that can be had in one go."""
        if not self._may_read(length):
            return None
        if length >= _LARGE_RECORD and self._held() < length + OVERHEAD:
            return self._large(length)
        if self._held() < length + OVERHEAD:
            if self._seek:  # Reading the bytes in hand again is cheaper than joining a block to them.
                self._seek(self._offset)
                self._data, self._at = b"", 0
            self._fill(_BLOCK_BYTES)
        span = min(max(self._span, length + OVERHEAD), limits.max_record_bytes + OVERHEAD)
        self._span = min(2 * self._span, _BLOCK_BYTES)
        bounds = framing.split(self._data, self._at, self._at + span)
        records = Payloads([Spans(self._data, bounds[:-1] + HEADER, bounds[1:] - FOOTER)])
        offsets = bounds[:-1] + (self._offset - self._at)
        self._advance(int(bounds[-1]) - self._at)
        return self._block(offsets, records)

    def _large(self, length: int) -> Block | None:
        """Each payload is one read, and is never copied. One more gets its footer and the next header."""
        head, held = self._peek(HEADER), self._data[self._at + HEADER :]
        payload, rest = self._extend(held[:length], length), self._extend(held[length:], OVERHEAD)
        offsets, records = [], []
        stop = self._offset + _LARGE_BLOCK_BYTES
        while rest[:FOOTER] == framing.footer(payload):
            offsets.append(self._offset)
            records.append(payload)
            self._offset += length + OVERHEAD
            head = rest[FOOTER:]
            length = framing.declared_length(head) or 0
            if length < _LARGE_RECORD or self._offset >= stop or not self._may_read(length):
                break
            payload, rest = self._take(length), self._take(OVERHEAD)
        else:
            head = b"".join((head, payload, rest))
        self._data, self._at = head, 0
        return self._block(np.array(offsets, np.int64), records)

    def _take(self, size: int) -> bytes:
        """`_extend` from nothing, in one read if it can be."""
        if not self._size:
            return self._extend(b"", size)
        data = self._read(size)
        return data if len(data) == size else self._extend(data, size)

    def _block(self, offsets: NDArray[np.int64], records: Sequence[bytes]) -> Block | None:
        self._number += len(records)
        return Block(self._path, self._number - len(records), offsets, records) if records else None

    def _error(self, length: int | None) -> CorruptRecordError:
        """Why no record can be read here."""
        if length is None and not self._offset:
            self._fill(formats.HEAD_BYTES)
        present = self._held() if self._size is None else self._size - self._offset
        reason = diagnose(self._peek(formats.HEAD_BYTES), self._offset, present)
        if self._fault and self._held() < (HEADER if length is None else length + OVERHEAD):
            reason = self._fault.reason
        return self._numbered(reason)

    def _numbered(self, reason: str) -> CorruptRecordError:
        self._number += 1
        return CorruptRecordError(reason, path=self._path, record=self._number - 1, offset=self._offset)

    def _pass_over(self, error: CorruptRecordError, length: int | None) -> Iterator[CorruptRecordError]:
        """Move to the next sound header, and report the range that is lost."""
        start, self._span = self._offset, OVERHEAD
        if length is not None and self._may_read(length) and self._ends_at_boundary(length + OVERHEAD):
            self._advance(length + OVERHEAD)
        else:
            # Bytes may be missing, so the next record can start inside the span that this one declares.
            self._advance(min(1, self._held()))
            self._find_header()
        fault = None if self._held() else self._fault
        if fault:
            self._fault = None
        if fault and fault.reason == error.reason:
            yield error  # With no length: nothing says how much the broken stream held.
            return
        error.length = self._offset - start
        yield error
        if fault:
            yield self._numbered(fault.reason)

    def _ends_at_boundary(self, size: int) -> bool:
        if not self._fill(size + HEADER):
            return self._held() == size
        return framing.declared_length(self._data[self._at + size : self._at + size + HEADER]) is not None

    def _find_header(self) -> None:
        while self._fill(HEADER):
            self._fill(_SEARCH_BYTES)
            window = self._peek(_SEARCH_BYTES)
            if (found := framing.find_header(window)) is not None:
                self._advance(found)
                return
            self._advance(len(window) - HEADER + 1)
        self._advance(self._held())

    def _held(self) -> int:
        return len(self._data) - self._at

    def _peek(self, size: int) -> bytes:
        return self._data[self._at : self._at + size]

    def _advance(self, size: int) -> None:
        self._at += size
        self._offset += size

    def _fill(self, size: int) -> bool:
        """Hold `size` unread bytes, if the stream has them before its end or its next fault."""
        if self._held() < size:
            self._data, self._at = self._extend(self._data[self._at :], size), 0
        return self._held() >= size

    def _extend(self, data: bytes, size: int) -> bytes:
        """`data`, and what follows it in the stream up to `size` bytes in all."""
        parts, missing = [data] if data else [], size - len(data)
        try:
            while missing > 0 and not self._fault:
                # Unless it was checked against the file's size, a length is only a claim.
                part = self._read(missing if self._size else min(missing, _MAX_READ))
                if not part:
                    break
                parts.append(part)
                missing -= len(part)
        except CorruptRecordError as fault:
            self._fault = fault.with_traceback(None)
        return b"".join(parts)


def diagnose(head: bytes, offset: int, present: int) -> str:
    """Why the frame that starts with `head`, at `offset`, with `present` bytes after that, is not sound."""
    length = framing.declared_length(head[:HEADER])
    if length is None:
        if not offset and (foreign := formats.identify(head[: formats.HEAD_BYTES])):
            return foreign
        if present < HEADER:
            return f"the file ends {present} bytes into a record's header"
        if not any(head[:HEADER]):
            return "there are zeros where a record should start, as after an interrupted copy"
        return BAD_HEADER if offset else f"not a TFRecord file, or {BAD_HEADER}"
    if too_large := limit_message("max_record_bytes", length, "the record"):
        return too_large
    if present < length + OVERHEAD:
        return f"the record is cut short: {present:,} of its {length + OVERHEAD:,} bytes are there"
    return BAD_PAYLOAD
