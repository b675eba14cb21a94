"""What one key held across records, in constant memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.tools.content import abbreviated, identify
from recordio.tools.record import Values, type_name

_EXAMPLES = 4
_EXAMPLE_CHARACTERS = 40
_STRINGS_AT_ONCE = 2000


@dataclass
class Span:
    min: Any
    max: Any


@dataclass
class Tally:
    """`present` counts records. `types`, `unset` (no kind) and `length` are of features.

    A feature list has one a step. `range` is of the finite numbers, and the rest is of bytes.
    """

    key: str
    present: int = 0
    types: Counter[str] = field(default_factory=Counter)
    unset: int = 0
    length: Span | None = None
    steps: Span | None = None
    range: Span | None = None
    non_finite: int = 0
    size: Span | None = None
    contents: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)
    more_examples: bool = False

    def add_features(self, features: Sequence[Values]) -> None:
        """Counts this key's feature in each of some records."""
        self.present += len(features)
        self._add(features)

    def add_lists(self, lists: Sequence[Sequence[Values]]) -> None:
        """Counts this key's feature list in each of some records."""
        self.present += len(lists)
        self.steps = _widen(self.steps, [len(steps) for steps in lists])
        self._add([step for steps in lists for step in steps])

    def _add(self, features: Sequence[Values]) -> None:
        self.length = _widen(self.length, [0 if values is None else len(values) for values in features])
        by_type: dict[str, list[NDArray[Any]]] = {}
        for values in features:
            if values is None:
                self.unset += 1
            else:
                by_type.setdefault(type_name(values), []).append(values)
        for name, arrays in by_type.items():
            self.types[name] += len(arrays)
            joined = np.concatenate(arrays)
            if name == "bytes":
                self._add_strings(joined.tolist())
            else:
                finite = joined[np.isfinite(joined)]
                self.non_finite += len(joined) - len(finite)
                ends = [finite.min().item(), finite.max().item()] if len(finite) else []
                self.range = _widen(self.range, ends)

    def _add_strings(self, strings: list[bytes]) -> None:
        self.size = _widen(self.size, [len(data) for data in strings])
        for data, count in Counter(strings[:: len(strings) // _STRINGS_AT_ONCE + 1]).items():
            kind, example = identify(data)
            self.contents[kind] += count
            if kind == "text":
                example = abbreviated(data, _EXAMPLE_CHARACTERS)
            if example and example not in self.examples:
                self.more_examples = len(self.examples) == _EXAMPLES
                self.examples += [] if self.more_examples else [example]


def _widen(span: Span | None, numbers: list[Any]) -> Span | None:
    if span:
        numbers = [span.min, span.max, *numbers]
    return Span(min(numbers), max(numbers)) if numbers else None
