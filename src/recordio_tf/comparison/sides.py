"""Running each side's decoder over a file. Each side reads the file with its own backend's reader."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, Literal, NamedTuple

import numpy as np
import tensorflow as tf

from recordio.errors import RecordError
from recordio.records.reader import scan
from recordio.storage.files import File
from recordio_tf.records.files import find_sources
from recordio_tf.records.reader import open_file, reader_arguments

# TensorFlow raises the second in place of an error whose message quotes bytes that are not UTF-8.
_FAILURES = (tf.errors.OpError, UnicodeDecodeError)


class Attempt(NamedTuple):
    """What one side did with one record. `value` is the output if it "decodes", and otherwise the reason."""

    verb: Literal["decodes", "refuses", "drops", "repeats", "damaged"]
    value: Any
    record: bytes = b""


Attempts = Generator[Attempt, None, None]


class Reference:
    """A NumPy decoder. If `seed` is not None, it takes the pair (`seed`, position) as a second argument."""

    def __init__(self, decode: Callable[..., Any], seed: int | None) -> None:
        self._decode, self._seed = decode, seed

    def decode(self, record: bytes, position: int) -> Any:
        if self._seed is None:
            return self._decode(record)
        return self._decode(record, np.array([self._seed, position], np.int64))

    def attempts(self, file: File, position: int) -> Attempts:
        """Decode each record of `file`. `position` is that of its first record."""
        with closing(scan(file, recover=True)) as items:
            for item in items:
                for record in [item] if isinstance(item, RecordError) else item.records:
                    yield self._attempt(record, position)
                    position += 1

    def _attempt(self, record: bytes | RecordError, position: int) -> Attempt:
        if isinstance(record, RecordError):
            return Attempt("damaged", record.reason)
        try:
            output = self.decode(record, position)
        except RecordError as error:
            return Attempt("refuses", error.reason)
        except Exception as error:  # A user's decoder may reject a record with any exception.
            return Attempt("refuses", f"{type(error).__name__}: {error}")
        return Attempt("drops", "it gave None") if output is None else Attempt("decodes", output, record)


class Candidate:
    """A TensorFlow decoder, traced once in `Dataset.map` for all files. `seed` is as for `Reference`."""

    def __init__(self, decode: Callable[..., Any], seed: int | None) -> None:
        def seeded(position: tf.Tensor, record: tf.Tensor) -> Any:
            return decode(record, tf.stack([tf.constant(seed, tf.int64), position]))

        def decoded(file: dict[str, tf.Tensor], position: tf.Tensor) -> tf.data.Dataset:
            records = open_file(file).ignore_errors()
            if seed is None:
                return records.map(decode, num_parallel_calls=2, deterministic=True)
            return records.enumerate(position).map(seeded, num_parallel_calls=2, deterministic=True)

        self._decoded = tf.function(decoded)

    def attempts(self, file: File, position: int) -> Attempts:
        """Decode each record of `file`. `position` is that of its first record."""
        # Blocks of one record, so that damage does not cost the records before it in its block.
        arguments = {name: rows[0] for name, rows in reader_arguments(find_sources(file), 1).items()}
        first = tf.constant(position, tf.int64)
        outputs = iter(self._decoded(arguments, first))
        # An error does not say which stage raised it, so a second reader distinguishes damage from a decoding
        # error.
        try:
            for _ in open_file(arguments):
                yield _next_attempt(outputs)
        except _FAILURES as error:
            yield Attempt("damaged", _reason(error))


def _next_attempt(outputs: tf.data.Iterator) -> Attempt:
    try:
        output = next(outputs)
        elements = list(output.take(2)) if isinstance(output, tf.data.Dataset) else [output]
    except _FAILURES as error:
        return Attempt("refuses", _reason(error))
    if not elements:
        return Attempt("drops", "its dataset is empty")
    if len(elements) > 1:
        return Attempt("repeats", "its dataset has several elements")
    return Attempt("decodes", elements[0])


def _reason(error: Any) -> str:
    """Return TensorFlow's message, without the names of the nodes and iterators that it passed through."""
    noise = r"\{\{.*?\}\}|\[\[.*?\]\]|\[Op:.*|Error in user-defined function .*?iterator: \S+"
    is_binary = isinstance(error, UnicodeDecodeError)
    message = error.object.decode(errors="backslashreplace") if is_binary else error.message
    return " ".join(re.sub(noise, "", message).split())[:300]
