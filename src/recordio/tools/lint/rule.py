"""The registry of lint rules.

A rule is a function that yields the faults of one record, registered with `@rule` in the file for its
subject. The tables of rules in docs/commands.md are the output of `manual_table`, and a test compares them.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from recordio.tools.lint.sample import Sample

Severity: TypeAlias = Literal["error", "warning"]


class Has(enum.Enum):
    """What a record can be known to have under a key."""

    FEATURES = enum.auto()  # Any feature at all. The key is "".
    KEY = enum.auto()  # The key, perhaps with an empty list.
    VALUES = enum.auto()
    IMAGE = enum.auto()


Fact: TypeAlias = tuple[Has, str]


class Fault(NamedTuple):
    """One thing that is wrong with a record.

    Some faults depend on what other records contain: a record without an image is fine unless others have
    one. Such a fault names a fact, and is kept or discarded once the whole dataset has been read.

    Attributes:
        key: The feature at fault, or "" for the record as a whole.
        detail: What is wrong, as a phrase that can follow the key.
        only_if: Report the fault only if this is true of some record.
        unless: Report the fault only if this is true of no record.
    """

    key: str
    detail: str
    only_if: Fact | None = None
    unless: Fact | None = None


RecordCheck: TypeAlias = Callable[[Sample], Iterable[Fault]]
HistoryCheck: TypeAlias = Callable[[Sample, dict[Any, Any]], Iterable[Fault]]
_Check = TypeVar("_Check", bound=RecordCheck | HistoryCheck)


@dataclass(frozen=True)
class Rule:
    """A kind of finding.

    Attributes:
        id: The name in reports and in `--ignore`.
        severity: "warning" if a valid dataset can have this finding, otherwise "error".
        description: What the rule finds, for the manual.
        advice: What to do about a finding.
    """

    id: str
    severity: Severity
    description: str
    advice: str


RULES: dict[str, Rule] = {}
RECORD_CHECKS: dict[Rule, Callable[..., Iterable[Fault]]] = {}
HISTORY_CHECKS: dict[Rule, Callable[..., Iterable[Fault]]] = {}


def declare(id: str, severity: Severity, description: str, advice: str) -> Rule:
    """Register a rule about files or the whole dataset, which has no function to call for each record."""
    RULES[id] = Rule(id, severity, description, advice)
    return RULES[id]


def rule(
    id: str, severity: Severity, description: str, advice: str, *, history: bool = False
) -> Callable[[_Check], _Check]:
    """Register the decorated function as a rule.

    The function takes a `Sample` and runs on a worker thread. With `history=True` it is called in record
    order instead, and also takes a dict of its own in which to remember earlier records.
    """

    def register(check: _Check) -> _Check:
        (HISTORY_CHECKS if history else RECORD_CHECKS)[declare(id, severity, description, advice)] = check
        return check

    return register


def manual_table(severity: Severity) -> str:
    """Return the Markdown table of all the rules with this severity."""
    rules = sorted((found for found in RULES.values() if found.severity == severity), key=lambda r: r.id)
    rows = [f"| `{found.id}` | {found.description} |" for found in rules]
    return "\n".join([f"| {severity.title()} | Meaning |", "|---|---|", *rows]) + "\n"
