"""Turning a stream of bytes into blocks of verified records, and errors for the damage between them.

Errors are yielded, not raised, in the file's order. A damaged range takes one record number.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordio.errors import CorruptRecordError, FileChangedError, UnsupportedFormatError
from recordio.kernels.loader import load
from recordio.limit import limit_message, limits
from recordio.records import formats, framing
from recordio.records.framing import FOOTER, HEADER, OVERHEAD
from recordio.records.huge import HUGE_RECORD
from recordio.records.payloads import Payloads, Spans
from recordio.records.swallowed import true_size

_BLOCK_BYTES = 2 << 20  # Large enough to amortize a block's NumPy calls.
_LARGE_BLOCK_BYTES = 512 << 10  # Large records need no such calls, and are faster if they stay in the cache.
_LARGE_RECORD = 16 << 10  # From this size on, a separate read is cheaper than a copy out of a block.
_LARGE_FOR_KERNEL = 256 << 10  # The same, if one compiled call verifies the block.
_MAX_READ = 64 << 20
_SEARCH_BYTES = 64 << 10
# False headers can make recovery checksum the same bytes again and again. The budget for that is this many
# bytes, plus a multiple of the bytes passed so far. After that, only a record that ends at another header is
# checksummed.
_FREE_REWORK_BYTES = 64 << 20
_REWORK_FACTOR = 8

BAD_HEADER = "the record's length fails its checksum"
BAD_PAYLOAD = "the record's data fails its checksum"
_UNCHECKED = "the record is followed by damage, and so much else is damaged that it was not checked"


class Block(NamedTuple):
    """Consecutive valid records of one file, numbered from `first`, with the offset of each."""

    path: str
    first: int
    offsets: NDArray[np.int64]
    records: Sequence[bytes]


class Scanner:
    """Reads and verifies frames.

    Args:
        read: Returns the stream's next bytes. It raises CorruptRecordError where decompression fails.
        path: The file's name, for errors.
        head: The bytes from `offset` on that were already read.
        offset: Where in the stream to start. The attribute is where the next record starts.
        number: The number of the record there.
        size: Where the stream ends, if that is known.
        stop: No record that starts here or later is read. The default is `size`.
        seek: Moves the stream's position. Give it only if seeking costs nothing.
        read_huge: Does `huge.read_run` on the stream's file, given a start and a stop. It needs `seek`.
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
        stop: int | None = None,
        seek: Callable[[int], object] | None = None,
        read_huge: Callable[[int, int], Generator[bytes, None, None]] | None = None,
    ) -> None:
        self.offset = offset
        self._seek = seek
        self._read_huge = read_huge
        self._read = read
        self._path = path
        self._size = size
        self._stop = stop or size or sys.maxsize
        self._number = number
        self._data = head  # The buffer. Its unread bytes start at `_at`, which is `offset` in the stream.
        self._at = 0
        self._ended = False  # Whether the buffer reaches the end of the stream.
        self._fault: CorruptRecordError | None = None  # The decompression error that follows the buffer.
        self._span = _BLOCK_BYTES  # How much to verify at once. Small after damage, since more may follow.
        self._rework = _REWORK_FACTOR * offset
        self._longest = 0  # The longest record in the latest run of large ones.

    def scan(self, recover: bool) -> Generator[Block | CorruptRecordError, None, None]:
        """Yield all blocks and errors. Without `recover`, stop after the first error."""
        while self.offset < self._stop and (self._fill(HEADER) or self._buffered() or self._fault):
            length = framing.declared_length(self._peek(HEADER))
            if length is not None and self._is_too_costly(length):
                error = self._numbered(_UNCHECKED)
            elif (length or 0) >= HUGE_RECORD and (yield from self._huge_records()):
                continue
            elif length is not None and (block := self._valid_records(length)):
                yield block
                continue
            else:
                error = self._error(length)
            if not recover or (isinstance(error, UnsupportedFormatError) and not self._may_be_damage()):
                yield error
                return
            yield from self._skip_damage(error, length)

    def _may_read(self, length: int) -> bool:
        in_file = self._size is None or self.offset + length + OVERHEAD <= self._size
        return in_file and length <= limits.max_record_bytes

    def _is_too_costly(self, length: int) -> bool:
        may_skip = self._over_budget() and self._may_read(length)
        return may_skip and not self._ends_at_boundary(length + OVERHEAD)

    def _over_budget(self) -> bool:
        return self._rework > _FREE_REWORK_BYTES + _REWORK_FACTOR * self.offset

    def _valid_records(self, length: int) -> Block | None:
        """Return the next block, whose first record has this length, or None if that record is not valid."""
        if not self._may_read(length):
            return None
        size = length + OVERHEAD
        remaining = max(self._stop - self.offset, size)
        # The few records in a file's head are not worth a block of their own.
        is_head = self._seek and self._buffered() == len(self._data) <= min(formats.HEAD_BYTES, remaining - 1)
        if self._buffered() < size or is_head:
            if length >= _LARGE_RECORD and not self._suits_kernel(length):
                return self._large_records(length)
            self._drop_buffer()  # Reading those bytes again is cheaper than joining a block to them.
            self._fill(min(_BLOCK_BYTES, remaining))
        span = min(max(self._span, size), limits.max_record_bytes + OVERHEAD, remaining)
        self._span = min(2 * self._span, _BLOCK_BYTES)
        bounds = framing.split(self._data, self._at, self._at + span)
        data, at = self._data, self._at
        end = int(bounds[-1]) - at
        if end and bounds[-1] - bounds[-2] == 2 * HEADER and self._is_next_header(end):
            bounds = bounds[:-1]
        records = Payloads([Spans(data, bounds[:-1] + HEADER, bounds[1:] - FOOTER)])
        offsets = bounds[:-1] + (self.offset - at)
        self._advance(int(bounds[-1]) - at)
        return self._block(offsets, records)

    def _suits_kernel(self, length: int) -> bool:
        """Return whether to read such records in blocks, which takes the GIL far less often."""
        if self._read_huge is None:  # Not a local file, or the caller wants no threads and no reading ahead.
            return False
        if max(length, self._longest) >= _LARGE_FOR_KERNEL:
            return False  # A larger record would cut the block short, and be read twice.
        return bool(load("framing", _LARGE_BLOCK_BYTES * 1e-10))

    def _drop_buffer(self) -> None:
        """Make the stream continue at `offset`, if seeking costs nothing."""
        if self._seek:
            self._seek(self.offset)
            self._data, self._at, self._ended = b"", 0, False

    def _is_next_header(self, end: int) -> bool:
        """Return whether the 8-byte payload and footer before `end` are really the next record's header.

        Both are eight bytes and their checksum. So a frame that has lost just those still looks valid.
        """
        self._fill(end + HEADER)
        start = self._at + end - HEADER
        own = framing.declared_length(self._data[start : start + HEADER])
        following = framing.declared_length(self._data[start + HEADER : start + 2 * HEADER])
        if own is None or self._buffered() == end or (following is not None and self._may_read(following)):
            return False
        return self._is_intact(end - HEADER, end + own + FOOTER)

    def _is_intact(self, start: int, end: int) -> bool:
        """Return whether a valid frame lies between these distances ahead, if the budget allows a look."""
        if self._over_budget() or not self._may_read(end - OVERHEAD):
            return False
        if self._buffered() < end:
            self._fill(end + end // 4)
        self._rework += min(end, self._buffered())
        return framing.is_valid(self._data[self._at + start : self._at + end])

    def _large_records(self, length: int) -> Block | None:
        """Read each payload in one call, with no copy. A second call reads its footer and the next header."""
        head, held = self._peek(HEADER), self._data[self._at + HEADER :]
        if held and self._seek:  # Reading these bytes again is cheaper than joining the payload to them.
            self._seek(self.offset + HEADER)
            held, self._ended = b"", False
        payload, rest = self._extend(held[:length], length), self._extend(held[length:], OVERHEAD)
        offsets, records = [], []
        stop = min(self.offset + _LARGE_BLOCK_BYTES, self._stop)
        while rest[:FOOTER] == framing.footer(payload):
            offsets.append(self.offset)
            records.append(payload)
            self.offset += length + OVERHEAD
            head = rest[FOOTER:]
            length = framing.declared_length(head) or 0
            if length < _LARGE_RECORD or self.offset >= stop or not self._may_read(length):
                break
            payload, rest = self._take(length), self._take(OVERHEAD)
        else:
            head = b"".join((head, payload, rest))
        self._data, self._at, self._longest = head, 0, max(map(len, records), default=0)
        return self._block(np.array(offsets, np.int64), records)

    def _huge_records(self) -> Generator[Block, None, bool]:
        """Yield the valid huge records that start here, and return whether there were any."""
        if self._read_huge is None:
            return False
        start = self.offset
        with closing(self._read_huge(start, self._stop)) as payloads:
            for payload in payloads:
                offsets = np.array([self.offset], np.int64)
                self.offset += len(payload) + OVERHEAD
                self._number += 1
                yield Block(self._path, self._number - 1, offsets, [payload])
        if self.offset == start:
            return False
        self._drop_buffer()
        return True

    def _take(self, size: int) -> bytes:
        """Return the stream's next `size` bytes, from a single read if possible."""
        if not self._size:
            return self._extend(b"", size)
        data = self._read(size)
        return data if len(data) == size else self._extend(data, size)

    def _block(self, offsets: NDArray[np.int64], records: Sequence[bytes]) -> Block | None:
        self._number += len(records)
        return Block(self._path, self._number - len(records), offsets, records) if records else None

    def _error(self, length: int | None) -> CorruptRecordError:
        """Return the reason why no record can be read here."""
        if length is None and not self.offset:
            self._fill(formats.HEAD_BYTES)
        if self._fault and self._buffered() < (HEADER if length is None else length + OVERHEAD):
            return self._numbered(self._fault.reason, type(self._fault))
        head = self._peek(formats.HEAD_BYTES)
        if not self.offset and (foreign := formats.identify(head)):
            return self._numbered(foreign, UnsupportedFormatError)
        present = self._buffered() if self._size is None else self._size - self.offset
        return self._numbered(diagnose(head, self.offset, present))

    def _may_be_damage(self) -> bool:
        """Return whether a file that starts like another format may be TFRecord with a damaged start."""
        return not formats.has_foreign_magic(self._peek(formats.HEAD_BYTES))

    def _numbered(
        self, reason: str, kind: type[CorruptRecordError] = CorruptRecordError
    ) -> CorruptRecordError:
        self._number += 1
        return kind(reason, path=self._path, record=self._number - 1, offset=self.offset)

    def _skip_damage(self, error: CorruptRecordError, length: int | None) -> Iterator[CorruptRecordError]:
        """Move to the next valid header, and yield the error with the length of the lost range."""
        start, self._span = self.offset, OVERHEAD
        if length is not None and self._may_read(length) and self._ends_at_boundary(length + OVERHEAD):
            self._advance(self._true_size(length + OVERHEAD))
        else:
            if length is not None and self._may_read(length) and error.reason != _UNCHECKED:
                self._rework += min(length, self._buffered())
            # Bytes may be missing, so the next record can start inside the span that this one declares.
            self._advance(min(1, self._buffered()))
            self._find_header()
        # A valid header follows, so it is TFRecord.
        if isinstance(error, UnsupportedFormatError) and self._buffered():
            error = CorruptRecordError(BAD_HEADER, path=error.path, record=error.record, offset=error.offset)
        fault = None if self._buffered() else self._fault
        if fault:
            self._fault = None
        if fault and fault.reason == error.reason:
            yield error  # The error has no length, since the broken stream's size is unknown.
            return
        error.length = self.offset - start
        yield error
        if fault:
            yield self._numbered(fault.reason)

    def _true_size(self, stated: int) -> int:
        """Return how many bytes the damaged frame here takes. It is less than `stated` if it lost some."""
        if self._over_budget():
            return stated
        size = true_size(self._peek(stated), self._is_intact)
        self._rework += stated - size
        return size

    def _ends_at_boundary(self, size: int) -> bool:
        """Return whether a valid header, or the end of the stream, is `size` bytes ahead."""
        if self._buffered() < size + HEADER:
            # Read a quarter more than needed. Otherwise each of many false headers would copy the buffer.
            self._fill(size + HEADER + size // 4)
        end = self._at + size
        if end == len(self._data) or self.offset + size == self._size:
            return True
        return framing.declared_length(self._data[end : end + HEADER]) is not None

    def _find_header(self) -> None:
        size = 512  # The window grows, so that the cost follows the distance to the header.
        while self._fill(HEADER):
            self._fill(size)
            window = self._peek(size)
            if len(found := framing.find_headers(window)):
                self._advance(int(found[0]))
                return
            self._advance(len(window) - HEADER + 1)
            size = min(4 * size, _SEARCH_BYTES)
        self._advance(self._buffered())

    def _buffered(self) -> int:
        return len(self._data) - self._at

    def _peek(self, size: int) -> bytes:
        return self._data[self._at : self._at + size]

    def _advance(self, size: int) -> None:
        self._at += size
        self.offset += size

    def _fill(self, size: int) -> bool:
        """Buffer `size` unread bytes. Return False if the stream ends, or has a fault, before that."""
        if self._buffered() < size and not (self._ended or self._fault):
            self._data, self._at = self._extend(self._data[self._at :], size), 0
        return self._buffered() >= size

    def _extend(self, data: bytes, size: int) -> bytes:
        """Return `data` and what follows it in the stream, up to `size` bytes in all."""
        parts, missing = [data] if data else [], size - len(data)
        try:
            while missing > 0 and not self._fault:
                # A length that was not checked against the file's size may be false.
                part = self._read(missing if self._size else min(missing, _MAX_READ))
                if not part:
                    self._ended = True
                    break
                parts.append(part)
                missing -= len(part)
        except FileChangedError:
            raise
        except CorruptRecordError as fault:
            self._fault = fault.with_traceback(None)
        return b"".join(parts)


def diagnose(head: bytes, offset: int, present: int) -> str:
    """Return why a frame is not valid, given its first bytes, its offset, and how many bytes follow that."""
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
