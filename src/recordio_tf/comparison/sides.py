"""What each side makes of each record of a file. Each reads the file with its own reader."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, Literal, NamedTuple

import tensorflow as tf

from recordio.errors import RecordError
from recordio.records.reader import scan
from recordio.storage.files import File
from recordio_tf.records.files import find_sources
from recordio_tf.records.reader import open_file


class Outcome(NamedTuple):
    """What a side does with a record. `value` is the output if it "decodes", and otherwise says why not."""

    verb: Literal["decodes", "refuses", "drops", "repeats", "damaged"]
    value: Any


Outcomes = Generator[Outcome, None, None]

# TensorFlow raises the second in place of an error whose message quotes bytes that are not UTF-8.
_FAILURES = (tf.errors.OpError, UnicodeDecodeError)


def reference_outcomes(decode: Callable[[bytes], Any], file: File) -> Outcomes:
    with closing(scan(file, recover=True)) as items:
        for item in items:
            if isinstance(item, RecordError):
                yield Outcome("damaged", item.reason)
                continue
            for record in item.records:
                try:
                    output = decode(record)
                except RecordError as error:
                    yield Outcome("refuses", error.reason)
                except Exception as error:  # Someone else's decoder refuses in its own way.
                    yield Outcome("refuses", f"{type(error).__name__}: {error}")
                else:
                    yield Outcome("drops", "it gave None") if output is None else Outcome("decodes", output)


class Candidate:
    """A TensorFlow decoder, traced once in `Dataset.map` for any number of files."""

    def __init__(self, decode: Callable[[tf.Tensor], Any]) -> None:
        def decoded(path: tf.Tensor, compression_type: tf.Tensor) -> tf.data.Dataset:
            records = open_file(path, compression_type).ignore_errors()
            return records.map(decode, num_parallel_calls=2, deterministic=True)

        string = tf.TensorSpec([], tf.string)
        self._decoded = tf.function(decoded).get_concrete_function(string, string)

    def outcomes(self, file: File) -> Outcomes:
        (source,) = find_sources(file)
        arguments = tf.constant(source.path), tf.constant(source.compression_type)
        outputs = iter(self._decoded(*arguments))
        # An error does not say which stage raised it, so a second reader tells damage from a refusal.
        try:
            for _ in open_file(*arguments):
                yield _next_outcome(outputs)
        except _FAILURES as error:
            yield Outcome("damaged", _reason(error))


def _next_outcome(outputs: tf.data.Iterator) -> Outcome:
    try:
        output = next(outputs)
        elements = list(output.take(2)) if isinstance(output, tf.data.Dataset) else [output]
    except _FAILURES as error:
        return Outcome("refuses", _reason(error))
    if len(elements) == 1:
        return Outcome("decodes", elements[0])
    return (
        Outcome("repeats", "its dataset has several elements")
        if elements
        else Outcome("drops", "its dataset is empty")
    )


def _reason(error: Any) -> str:
    """TensorFlow's message, without the names of the nodes and iterators that it passed through."""
    noise = r"\{\{.*?\}\}|\[\[.*?\]\]|\[Op:.*|Error in user-defined function .*?iterator: \S+"
    is_binary = isinstance(error, UnicodeDecodeError)
    message = error.object.decode(errors="backslashreplace") if is_binary else error.message
    return " ".join(re.sub(noise, "", message).split())[:300]
