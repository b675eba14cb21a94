"""The faults of a whole dataset, grouped by kind and key."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from recordio.errors import CorruptRecordError
from recordio.parallel.ordered import ordered_map
from recordio.records.reader import scan
from recordio.records.scanner import Block
from recordio.storage.files import File
from recordio.tasks import keys
from recordio.tasks.declarations.detection import BOX_KEYS
from recordio.tools.lint.checks import WARNINGS, Checked, Fault
from recordio.tools.record import Record, open_record, type_name

# What every decoder parses these keys as.
_STANDARD_TYPES = {
    **dict.fromkeys((*BOX_KEYS, keys.KEY_OBJECT_AREA), "float32"),
    **dict.fromkeys((keys.KEY_IMAGE_HEIGHT, keys.KEY_IMAGE_WIDTH), "int64"),
    **dict.fromkeys((keys.KEY_OBJECT_LABEL, keys.KEY_OBJECT_IS_CROWD), "int64"),
    **dict.fromkeys((keys.KEY_ENCODED_IMAGE, keys.KEY_SOURCE_ID, keys.KEY_OBJECT_MASK), "bytes"),
}
_RECORDS_AT_ONCE = 256


@dataclass
class Finding:
    """`count` records have this fault. `file`, `record` and `detail` are of the first."""

    severity: Literal["error", "warning"]
    kind: str
    key: str
    count: int
    file: str
    record: int | None
    detail: str


@dataclass
class LintReport:
    records: int = 0
    errors: int = 0
    warnings: int = 0
    findings: list[Finding] = field(default_factory=list)


def lint(files: Sequence[File], num_workers: int = 0) -> LintReport:
    """Decodes every image. Errors come first: they would stop or mislead training."""
    ledger = _Findings()
    for result in ordered_map(_check, _pieces(files), num_workers):
        if isinstance(result, CorruptRecordError):
            ledger.note([Fault("damaged", "", result.reason)], result.path or "", result.record)
            continue
        for checked in result:
            ledger.add(checked)
    if not ledger.records and not ledger.groups:
        ledger.note([Fault("no-records", "", "there are no records")], files[0].name, None)
    findings = sorted(ledger.findings(), key=lambda found: (found.severity, found.kind, found.key))
    errors = sum(found.severity == "error" for found in findings)
    return LintReport(ledger.records, errors, len(findings) - errors, findings)


def _pieces(files: Sequence[File]) -> Iterator[Block | CorruptRecordError]:
    """Opened records are far larger than stored ones, so a worker takes only a few."""
    for file in files:
        for item in scan(file, recover=True):
            if not isinstance(item, Block):
                yield item
                continue
            for start in range(0, len(item.records), _RECORDS_AT_ONCE):
                part = slice(start, start + _RECORDS_AT_ONCE)
                yield Block(item.path, item.first + start, item.offsets[part], item.records[part])


def _check(item: Block | CorruptRecordError) -> list[Checked] | CorruptRecordError:
    if not isinstance(item, Block):
        return item
    return [Checked(open_record(item.path, n, payload)) for n, payload in enumerate(item.records, item.first)]


class _Findings:
    def __init__(self) -> None:
        self.records = 0
        self.groups: dict[tuple[str, str, str, str], Finding] = {}
        self._facts = {""}
        self._types: dict[tuple[str, bool], str] = {}

    def add(self, checked: Checked) -> None:
        record = checked.record
        self.records += 1
        self._facts |= checked.facts
        self.note([*checked.faults, *self._type_faults(record)], record.path, record.number)

    def note(self, faults: list[Fault], path: str, number: int | None) -> None:
        seen = set()
        for kind, key, detail, only_if, unless in faults:
            if (group := (kind, key, only_if, unless)) in seen:
                continue
            seen.add(group)
            if group not in self.groups:
                severity: Literal["error", "warning"] = "warning" if kind in WARNINGS else "error"
                self.groups[group] = Finding(severity, kind, key, 0, path, number, detail)
            self.groups[group].count += 1

    def findings(self) -> list[Finding]:
        """The groups whose conditions came true, one for each kind and key."""
        merged: dict[tuple[str, str], Finding] = {}
        for (kind, key, only_if, unless), finding in self.groups.items():
            if only_if in self._facts and not (unless and unless in self._facts):
                first = merged.setdefault((kind, key), finding)
                first.count += 0 if first is finding else finding.count
        return list(merged.values())

    def _type_faults(self, record: Record) -> Iterator[Fault]:
        entries = [(key, False, values) for key, values in record.features.items()]
        entries += [(key, True, values) for key, steps in record.lists.items() for values in steps]
        for key, in_list, values in entries:
            if values is None:
                continue
            found = type_name(values)
            if found != (first := self._types.setdefault((key, in_list), found)):
                yield Fault("type-change", key, f"is {found} here, but {first} earlier")
            elif found != (standard := _STANDARD_TYPES.get(key, found)):
                yield Fault("wrong-type", key, f"is {found}, but decoders read it as {standard}")
