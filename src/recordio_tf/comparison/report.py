"""What a cross-check found, as plain data."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

from recordio.errors import printable


@dataclass
class Finding:
    """Something about one record, which is counted from 0 in its file.

    >>> print(Finding("train.tfrecord", 3, "int64 against int32"))
    train.tfrecord, record 3: int64 against int32
    """

    path: str
    record: int
    detail: str

    def __str__(self) -> str:
        return printable(f"{self.path}, record {self.record}: {self.detail}")


@dataclass
class FieldReport:
    """One output field. All counts are of records, but for `values` and `differing_values`.

    `records` counts those in which both sides gave the field. `differing_values` are those beyond the
    tolerance, while `largest_difference` covers all; it is infinite between a NaN and a number.

    >>> FieldReport(records=2, values=8, differing_values=1).ok
    False
    """

    records: int = 0
    missing_in_reference: int = 0
    missing_in_candidate: int = 0
    dtype_mismatches: int = 0
    shape_mismatches: int = 0
    values: int = 0
    differing_values: int = 0
    largest_difference: float = 0.0
    first: Finding | None = None

    @property
    def problems(self) -> list[str]:
        """A phrase for each kind of difference found."""
        counts = {
            "missing from the reference": self.missing_in_reference,
            "missing from the candidate": self.missing_in_candidate,
            "another dtype": self.dtype_mismatches,
            "another shape": self.shape_mismatches,
        }
        problems = [f"{what} in {_records(count)}" for what, count in counts.items() if count]
        if self.differing_values:
            amount = f", by up to {self.largest_difference:g}" if self.largest_difference else ""
            problems.append(f"{self.differing_values:,} of {self.values:,} values differ{amount}")
        return problems

    @property
    def ok(self) -> bool:
        return not self.problems


@dataclass
class Unmatched:
    """The records that could not be compared for one reason: how many, and the first.

    >>> Unmatched(2, Finding("train.tfrecord", 3, "the JPEG is cut short")).first.record
    3
    """

    count: int
    first: Finding


@dataclass
class Report:
    """The result of `crosscheck`. It is true, and `ok`, if something was compared and nothing differs.

    Of the `records` seen, `compared` were decoded by both sides. `one_sided` holds the others that are
    differences, by kind: "only the reference reads", "only the candidate refuses", "only the candidate
    drops" and so on. `left_out` holds those that both sides refuse or drop, which is agreement.

    >>> Report().ok
    False
    """

    records: int = 0
    compared: int = 0
    fields: dict[str, FieldReport] = field(default_factory=dict)
    one_sided: dict[str, Unmatched] = field(default_factory=dict)
    left_out: Unmatched | None = None

    @property
    def ok(self) -> bool:
        return bool(self.fields) and not self.one_sided and all(each.ok for each in self.fields.values())

    def __bool__(self) -> bool:
        return self.ok

    def assert_ok(self) -> None:
        """Raises AssertionError, with the report as its message, unless it is `ok`."""
        __tracebackhide__ = True  # pytest then points at the caller.
        if not self.ok:
            raise AssertionError(str(self))

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON data, in which an infinite difference is the string "inf"."""
        data = {"ok": self.ok, **dataclasses.asdict(self)}
        for name, each in self.fields.items():
            data["fields"][name]["ok"] = each.ok
            if math.isinf(each.largest_difference):
                data["fields"][name]["largest_difference"] = "inf"
        return data

    def __str__(self) -> str:
        verdict = "no differences" if self.ok else "the decoders differ"
        if not self.fields:
            verdict = "comparing nothing is a failure"
        lines = [f"Compared {self.compared:,} of {_records(self.records)}: {verdict}."]
        for name, each in self.fields.items():
            close = f"within tolerance, by up to {each.largest_difference:g}"
            summary = "; ".join(each.problems) or (close if each.largest_difference else "equal")
            lines.append(printable(f"  {name}: {summary}"))
            lines += [f"    first at {each.first}"] if each.first else []
        for kind, unmatched in {**self.one_sided, "both sides leave out": self.left_out}.items():
            if unmatched:
                lines += [f"  {kind} {_records(unmatched.count)}", f"    first at {unmatched.first}"]
        return "\n".join(lines)


def _records(count: int) -> str:
    return f"{count:,} record{'' if count == 1 else 's'}"
