"""`recordio inspect`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import click
import numpy as np

from recordio.cli import options
from recordio.cli.commands.check import show_damage
from recordio.cli.terminal import counted, say, show_code, show_json, show_table, size_text, watching
from recordio.tools.inspect.snippet import Snippet, make_snippet
from recordio.tools.inspect.summary import Summary, summarize
from recordio.tools.inspect.value_stats import Span, Tally

_EXAMPLES_WIDTH = 44


@click.command()
@options.paths
@click.option("--all", "everything", is_flag=True, help="Look into every record, however many there are.")
@click.option("--code", is_flag=True, help="Print only the Python.")
@options.common
def inspect(paths: list[str], everything: bool, code: bool, as_json: bool, storage: dict[str, Any]) -> int:
    """Say what files hold, and print Python that reads them.

    Large inputs are sampled, and the report says so.

    \b
    Example:
      recordio inspect "data/train-*"
    """
    paths = options.without_sidecars(paths)
    with watching("Reading", options.find_files(paths, storage)) as files:
        summary = summarize(files, everything=everything)
    snippet = make_snippet(summary, ["/dev/stdin" if path == "-" else path for path in paths], storage)
    if as_json:
        show_json(_as_data(summary, snippet))
    elif code:
        show_code(snippet.code)
    else:
        _show(summary, snippet)
    return 1 if summary.damage else 0


def _as_data(summary: Summary, snippet: Snippet) -> dict[str, Any]:
    data = {name: value for name, value in vars(summary).items() if name not in ("first", "survey")}
    data["other"] = summary.other if summary.other.present else None
    return {"sampled": summary.sampled, **data, **vars(snippet)}


def _show(summary: Summary, snippet: Snippet) -> None:
    files = summary.files
    sizes = [file.bytes for file in files if file.bytes is not None]
    facts = {
        "files": files[0].path if len(files) == 1 else f"{len(files):,}: {files[0].path} to {files[-1].path}",
        "size": size_text(sum(sizes)) if sizes else "unknown",
        "compression": ", ".join(sorted({f.compression for f in files if f.compression})) or "unknown",
        "records": f"{'about ' * summary.estimated}{summary.records:,}",
        "payload": ", ".join(
            kind if len(summary.payloads) == 1 else f"{kind} ({count:,})"
            for kind, count in summary.payloads.most_common()
        ),
        "task": snippet.task or "none of the built-in ones",
    }
    if summary.sampled:
        facts["sampled"] = (
            f"what follows is from {counted(summary.examined, 'record')}; --all looks into every one"
        )
    show_table([], [(name, value) for name, value in facts.items() if value])
    _show_tallies("key", summary.features.values(), summary.examined)
    _show_tallies("feature list", summary.feature_lists.values(), summary.examined)
    _show_tallies("other", [summary.other] if summary.other.present else [], summary.examined)
    if summary.damage:
        say()
        say("There is damage. `recordio verify` lists all of it, and `recordio repair` saves the rest.")
        show_damage(summary.damage)
    say()
    if snippet.obstacle:
        say(f"# The {snippet.task} decoder refuses the first record: {snippet.obstacle}", dim=True)
    show_code(snippet.code)


def _show_tallies(title: str, tallies: Iterable[Tally], records: int) -> None:
    rows = [
        [
            tally.key,
            " or ".join(tally.types) or "none",
            *([_span(tally.steps)] if tally.steps else []),
            _span(tally.length),
            _share(tally.present, records),
            "; ".join(
                filter(None, [_numbers(tally), _strings(tally), f"{tally.unset:,} unset" * bool(tally.unset)])
            ),
        ]
        for tally in tallies
    ]
    if rows:
        say()
        show_table([title, "type", *["steps"] * (len(rows[0]) - 5), "length", "present", "values"], rows)


def _share(part: int, whole: int) -> str:
    """Rounding must not hide that a key is sometimes there, or sometimes not."""
    return "100%" if part == whole else f"{min(max(100 * part / whole, 0.1), 99.9):.1f}%"


def _span(span: Span | None) -> str:
    if span is None:
        return ""
    low, high = (str(np.float32(end)) if isinstance(end, float) else str(end) for end in (span.min, span.max))
    return low if low == high else f"{low} to {high}"


def _numbers(tally: Tally) -> str:
    odd = f"{tally.non_finite:,} NaN or infinite" if tally.non_finite else ""
    return ", ".join(filter(None, [_span(tally.range), odd]))


def _strings(tally: Tally) -> str:
    if not tally.size:
        return ""
    kinds = " or ".join(kind for kind, _ in tally.contents.most_common())
    is_text = tally.contents.keys() <= {"text", "empty"}
    examples = [json.dumps(text, ensure_ascii=False) if is_text else text for text in tally.examples]
    shown = examples[:1]
    while len(shown) < len(examples) and len(", ".join(examples[: len(shown) + 1])) <= _EXAMPLES_WIDTH:
        shown = examples[: len(shown) + 1]
    listed = ", ".join(shown + ["..."] * (tally.more_examples or len(shown) < len(examples)))
    if is_text:
        return f"{kinds} {listed}".strip()
    sizes = " to ".join(dict.fromkeys(map(size_text, (tally.size.min, tally.size.max))))
    return f"{kinds}, {sizes}" + (f": {listed}" if listed else "")
