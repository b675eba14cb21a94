"""`recordio count`, `recordio verify` and `recordio lint`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from recordio.cli import options
from recordio.cli.terminal import complain, counted, say, show_json, show_table, watching
from recordio.errors import RecordError
from recordio.tools import damage
from recordio.tools.lint import run as linting


@click.command()
@options.paths
@options.common
def count(paths: list[str], as_json: bool, storage: dict[str, Any]) -> int:
    """Count the records of each file.

    Of a damaged file it counts the sound records, says so, and exits 1.

    \b
    Example:
      recordio count data/train@8
    """
    verdicts = _verdicts("Counting", paths, storage)
    total = sum(verdict.records for verdict in verdicts)
    if as_json:
        files = [{"path": v.path, "records": v.records, "damaged": bool(v.damage)} for v in verdicts]
        show_json({"records": total, "files": files})
    else:
        rows = [(str(verdict.records), verdict.path) for verdict in verdicts]
        show_table([], rows + [(str(total), "total")] * (len(rows) > 1), right=[0])
    for first in (verdict.damage[0] for verdict in verdicts if verdict.damage):
        complain(str(RecordError(first.reason, path=first.file, record=first.record)))
    return 1 if any(verdict.damage for verdict in verdicts) else 0


@click.command()
@options.paths
@options.common
def verify(paths: list[str], as_json: bool, storage: dict[str, Any]) -> int:
    """Check every checksum, and list each damaged range.

    In a compressed file, offsets and lengths count decompressed bytes.

    \b
    Example:
      recordio verify data/
    """
    verdicts = _verdicts("Verifying", paths, storage)
    found = [entry for verdict in verdicts for entry in verdict.damage]
    total = sum(verdict.records for verdict in verdicts)
    if as_json:
        show_json({"ok": not found, "records": total, "files": verdicts})
    elif found:
        show_damage(found)
        say()
        damaged = sum(bool(verdict.damage) for verdict in verdicts)
        where = f"{damaged:,} of {counted(len(verdicts), 'file')}"
        say(f"{counted(len(found), 'damaged range')} in {where}; {counted(total, 'sound record')}.")
    else:
        say(f"No damage in {counted(total, 'record')} of {counted(len(verdicts), 'file')}.")
    return 1 if found else 0


def _verdicts(label: str, paths: list[str], storage: dict[str, Any]) -> list[damage.VerifyResult]:
    with watching(label, options.find_files(paths, storage)) as files:
        return [damage.verify(file) for file in files]


def show_damage(found: Sequence[damage.Damage]) -> None:
    rows = [
        (
            d.file,
            *("?" if number is None else str(number) for number in (d.record, d.offset, d.length)),
            d.reason,
        )
        for d in found
    ]
    show_table(["file", "record", "offset", "bytes", "cause"], rows, right=[1, 2, 3])


@click.command()
@options.paths
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@options.workers
@options.common
def lint(paths: list[str], strict: bool, workers: int, as_json: bool, storage: dict[str, Any]) -> int:
    """Find what would stop or mislead training.

    It decodes every image, and checks sizes, formats, boxes, masks, lengths and types. Errors exit 1.

    \b
    Example:
      recordio lint "data/train-*"
    """
    with watching("Linting", options.find_files(paths, storage)) as files:
        report = linting.lint(files, workers)
    if as_json:
        show_json(report)
    elif report.findings:
        rows = [
            (
                f.severity,
                f.kind,
                f.key,
                f"{f.count:,}",
                str(RecordError(f.detail, path=f.file, record=f.record)),
            )
            for f in report.findings
        ]
        show_table(["severity", "kind", "key", "records", "first"], rows, right=[3])
        say()
        totals = f"{counted(report.errors, 'error')} and {counted(report.warnings, 'warning')}"
        say(f"{totals} in {counted(report.records, 'record')}.")
    else:
        say(f"No findings in {counted(report.records, 'record')}.")
    return 1 if report.errors or (strict and report.warnings) else 0
