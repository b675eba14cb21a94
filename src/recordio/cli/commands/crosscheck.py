"""`recordio crosscheck`, the one command that loads TensorFlow."""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
from typing import Any

import click

from recordio.cli import options
from recordio.cli.terminal import counted, progress, say, show_json, show_table


def _tolerance(
    context: click.Context, parameter: click.Parameter, texts: list[str]
) -> float | dict[str, float]:
    try:
        by_field = {name: float(number) for name, _, number in (text.rpartition("=") for text in texts)}
    except ValueError:
        raise click.BadParameter("expected NUMBER or FIELD=NUMBER") from None
    if "" in by_field and len(by_field) > 1:
        raise click.BadParameter("give one number for all fields, or numbers by field, not both")
    return by_field.get("", by_field or 0)


@click.command()
@options.paths
@click.option(
    "--task",
    type=click.Choice(["detection", "segmentation", "classification", "volumetric", "video"]),
    help="Whose two decoders to compare.",
)
@click.option(
    "--candidate", metavar="MODULE:CALLABLE", help="Your TensorFlow decoder, in place of the task's."
)
@click.option("--reference", metavar="MODULE:CALLABLE", help="Your NumPy decoder, in place of the task's.")
@click.option(
    "--option",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=options.settings,
    help="An argument of the task's decoders, and of yours if it is a class. Repeatable.",
)
@click.option("-k", "--key", "only", multiple=True, help="Compare only this field. Repeatable.")
@click.option(
    "--atol", metavar="[FIELD=]NUMBER", multiple=True, callback=_tolerance, help="Absolute tolerance."
)
@click.option(
    "--rtol", metavar="[FIELD=]NUMBER", multiple=True, callback=_tolerance, help="Relative tolerance."
)
@click.option("-n", "--limit", type=options.POSITIVE, metavar="N", help="Stop after N records.")
@options.common
def crosscheck(
    paths: list[str],
    task: str | None,
    candidate: str | None,
    reference: str | None,
    settings: dict[str, Any],
    only: list[str],
    as_json: bool,
    storage: dict[str, Any],
    **bounds: Any,
) -> int:
    """Compare a TensorFlow decoder with the NumPy one.

    It is exact unless given tolerances. A difference, or nothing to compare, exits 1.

    \b
    Examples:
      recordio crosscheck "data/val-*" --task detection --option include_mask=true
      recordio crosscheck "data/val-*" --task detection --candidate my_input:decode --atol image=1
    """
    if not task and not (candidate and reference):
        raise click.UsageError("Give --task, or both --reference and --candidate.")
    files = options.find_files(paths, storage)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    backend = importlib.import_module("recordio_tf")
    try:
        pair = importlib.import_module("recordio_tf.comparison.tasks").decoder_pair
        ours = pair(task, **settings) if task else (None, None)
        sides = [
            _load(name, settings) if name else own
            for name, own in zip((reference, candidate), ours, strict=True)
        ]
    except TypeError as error:
        raise click.BadParameter(str(error), param_hint="--option") from None
    with progress("Comparing", bounds["limit"]) as advance:
        report = backend.crosscheck(
            files, *sides, keys=only or None, progress=lambda done: advance(1), **bounds
        )
    if as_json:
        show_json(report.to_dict())
    else:
        _show(report)
    return 0 if report.ok else 1


def _load(name: str, settings: dict[str, Any]) -> Any:
    if os.getcwd() not in sys.path:  # As for `python -m`: the user's module is usually right here.
        sys.path.insert(0, os.getcwd())
    try:
        decoder = pkgutil.resolve_name(name)
    except (AttributeError, ImportError, ValueError) as error:
        raise click.UsageError(f"Cannot load {name}: {error}.") from None
    decoder = decoder(**settings) if isinstance(decoder, type) else decoder
    if not callable(decoder) and not callable(getattr(decoder, "decode", None)):
        raise click.UsageError(f"{name} is no decoder: expected MODULE:CALLABLE.")
    return decoder


def _show(report: Any) -> None:
    rows = [
        (
            "ok" if field.ok else "differs",
            name,
            f"{field.records:,}",
            f"{field.largest_difference:g}",
            "; ".join(field.problems + [f"first at {field.first}"] * bool(field.first)),
        )
        for name, field in report.fields.items()
    ]
    if rows:
        show_table(["status", "field", "records", "largest difference", "findings"], rows, right=[2, 3])
        say()
    for kind, unmatched in {**report.one_sided, "both sides leave out": report.left_out}.items():
        if unmatched:
            say(f"{kind.capitalize()} {counted(unmatched.count, 'record')}; first at {unmatched.first}")
    say(str(report).partition("\n")[0])
