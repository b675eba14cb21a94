"""`crosscheck`: pairing the two sides' records, file by file."""

from __future__ import annotations

import itertools
import os
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from recordio.arguments import check_callables, check_int
from recordio.storage.files import File, Files, expand
from recordio.storage.stores import StorageOptions
from recordio_tf.comparison.compare import Comparison, Tolerance
from recordio_tf.comparison.report import Finding, Report, Unmatched
from recordio_tf.comparison.sides import Candidate, Outcome, reference_outcomes


def crosscheck(
    files: Files,
    reference: Any,
    candidate: Any,
    *,
    keys: Iterable[str] | None = None,
    atol: Tolerance = 0,
    rtol: Tolerance = 0,
    limit: int | None = None,
    storage_options: StorageOptions = None,
    progress: Callable[[int], object] | None = None,
) -> Report:
    """Runs a NumPy `reference` and a TensorFlow `candidate` over the same records, and reports what differs.

    Each is a function of one serialized record, or an object with such a `decode`. The candidate is traced in
    `Dataset.map`. To drop a record, the reference returns None; the candidate returns a `tf.data.Dataset`,
    which is empty for that record and has one element for the others.

    `keys` picks the fields to compare. Numbers are equal within `atol + rtol * abs(reference)`, each a number
    or a dict by field. `limit` stops after that many records. `progress` is called with the number done.

    >>> import recordio_tf
    >>> with rio.RecordWriter("numbers.tfrecord") as writer:
    ...     writer.write_many(rio.serialize_example({"n": n}) for n in range(3))
    >>> spec = {"n": rio.FixedLenFeature([], "int64")}
    >>> print(crosscheck(
    ...     "numbers.tfrecord",
    ...     lambda record: rio.parse_single_example(record, spec),
    ...     lambda record: {"n": recordio_tf.parse_single_example(record, spec)["n"] % 2},
    ... ))
    Compared 3 of 3 records: the decoders differ.
      n: 1 of 3 values differ, by up to 2
        first at numbers.tfrecord, record 2: 2 against 0
    """
    reference, candidate = (
        side if callable(side) else getattr(side, "decode", side) for side in (reference, candidate)
    )
    if reference is None or candidate is None:
        raise TypeError("reference and candidate must be decoders, not None")
    check_callables(reference=reference, candidate=candidate, progress=progress)
    limit = None if limit is None else check_int("limit", limit, 0)
    comparison = Comparison(keys, atol, rtol)
    report = Report(fields=comparison.fields)
    with closing(_pairs(expand(files, storage_options), reference, Candidate(candidate))) as pairs:
        for path, number, ours, theirs in itertools.islice(pairs, limit):
            if ours and theirs and ours.verb == theirs.verb == "decodes":
                comparison.add(path, number, ours.value, theirs.value)
                report.compared += 1
            else:
                _add_unmatched(report, path, number, ours, theirs)
            report.records += 1
            if progress is not None:
                progress(report.records)
    return report


def _pairs(
    files: list[File], reference: Callable[[bytes], Any], candidate: Candidate
) -> Generator[tuple[str, int, Outcome | None, Outcome | None], None, None]:
    """TensorFlow leaves a file at its first damage, so until then the two sides are in step."""
    for file in files:
        with (
            _local(file) as local,
            closing(reference_outcomes(reference, local)) as ours,
            closing(candidate.outcomes(local)) as theirs,
        ):
            for number, (one, other) in enumerate(itertools.zip_longest(ours, theirs)):
                yield file.name, number, one, other


@contextmanager
def _local(file: File) -> Iterator[File]:
    """`file`, or a temporary copy if it is a URL, a pipe or an open file, which TensorFlow may not reach."""
    if file.is_local:
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "records")
        with closing(file.open()) as stream, open(path, "wb") as copy:
            copy.writelines(iter(lambda: stream.read(1 << 22), b""))
        yield expand(path)[0]


def _add_unmatched(
    report: Report, path: str, number: int, ours: Outcome | None, theirs: Outcome | None
) -> None:
    kind, detail = _explain(ours, theirs)
    known = report.left_out if kind is None else report.one_sided.get(kind)
    unmatched = known or Unmatched(0, Finding(path, number, detail))
    unmatched.count += 1
    if kind is None:
        report.left_out = unmatched
    else:
        report.one_sided[kind] = unmatched


def _explain(ours: Outcome | None, theirs: Outcome | None) -> tuple[str | None, str]:
    """The kind of difference, or None if the sides agree to leave the record out, and the reason."""
    sides = {"reference": ours, "candidate": theirs}
    readers = [name for name, side in sides.items() if side and side.verb != "damaged"]
    if len(readers) == 1:
        other = theirs if readers == ["reference"] else ours
        return f"only the {readers[0]} reads", other.value if other else "the other reader has stopped"
    objections = [(name, side) for name, side in sides.items() if side and side.verb != "decodes"]
    name, side = objections[-1]
    if side.verb == "repeats" or len(objections) == 1:
        return f"only the {name} {'refuses' if side.verb == 'damaged' else side.verb}", side.value
    return None, objections[0][1].value
