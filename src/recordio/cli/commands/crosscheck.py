"""`recordio crosscheck`, the one command that loads TensorFlow."""

from __future__ import annotations

import importlib
import os
from typing import Any

import click

from recordio.cli import options
from recordio.cli.terminal import progress, say, show_json, show_table
from recordio.errors import shell_word
from recordio.tfds.declarations.folder import is_dataset_folder
from recordio.tools.document import counted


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
@click.option(
    "-k",
    "--key",
    "only",
    metavar="FIELD[=YOURS]",
    multiple=True,
    help="Compare only this field, which the candidate may call YOURS. Repeatable.",
)
@click.option(
    "--atol", metavar="[FIELD=]NUMBER", multiple=True, callback=_tolerance, help="Absolute tolerance."
)
@click.option(
    "--rtol", metavar="[FIELD=]NUMBER", multiple=True, callback=_tolerance, help="Relative tolerance."
)
@click.option("-n", "--limit", type=options.POSITIVE, metavar="N", help="Stop after N records.")
@click.option("--augment", is_flag=True, help="Compare the task's training recipes, with the same seeds.")
@click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="Call each decoder with a record and a seed pair."
)
@click.option("--split", metavar="SPLIT", help="The split of a TFDS folder to compare.  [default: all]")
@click.option(
    "--save-images",
    type=click.Path(file_okay=False),
    metavar="FOLDER",
    help="Save a PNG of both images and their difference, for each image field that differs.",
)
@options.force
@options.common
def crosscheck(
    paths: list[str],
    task: str | None,
    candidate: str | None,
    reference: str | None,
    settings: dict[str, Any],
    only: list[str],
    augment: bool,
    seed: int | None,
    split: str | None,
    save_images: str | None,
    force: bool,
    as_json: bool,
    storage: dict[str, Any],
    **bounds: Any,
) -> int:
    """Compare a TensorFlow decoder with the NumPy one.

    The comparison is exact unless you give tolerances. If images, boxes or class ids differ, it looks for the
    cause. A TFDS folder needs no --task. The exit status is 1 if anything differs or nothing was compared.

    \b
    Examples:
      recordio crosscheck "data/val-*" --task detection --option include_mask=true
      recordio crosscheck "data/val-*" --task detection --candidate my_input:decode --atol image=1
      recordio crosscheck "data/train-*" --task segmentation --augment --save-images differences
      recordio crosscheck ~/tensorflow_datasets/mnist/3.0.1 --split "test[:10%]"
    """
    needs_tfds = split is not None or not (task or (candidate and reference))
    if needs_tfds and not (len(paths) == 1 and is_dataset_folder(paths[0], storage)):
        wanted = "--split needs" if split is not None else "Give --task, both --reference and --candidate, or"
        raise click.UsageError(f"{wanted} one TFDS folder.")
    if augment and not task:
        raise click.UsageError("--augment needs --task.")
    if task and seed is not None and not augment:
        raise click.UsageError("With --task, --seed needs --augment.")
    if settings and not (task or candidate or reference):
        raise click.UsageError("--option needs --task, --reference or --candidate.")
    files = paths[0] if needs_tfds else options.find_files(paths, storage)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    backend = importlib.import_module("recordio_tf")
    try:
        tasks = importlib.import_module("recordio_tf.comparison.tasks")
        pair = tasks.recipe_pair if augment else tasks.decoder_pair
        ours = pair(task, **settings) if task else (None, None)
        sides = [
            _load(name, settings) if name else own
            for name, own in zip((reference, candidate), ours, strict=True)
        ]
    except TypeError as error:
        raise click.BadParameter(str(error), param_hint="--option") from None
    with progress("Comparing", bounds["limit"]) as advance:
        report = backend.crosscheck(
            files,
            *sides,
            keys={key.split("=")[0]: key.split("=", 1)[-1] for key in only} or None,
            storage_options=storage,
            progress=lambda done: advance(1),
            seed=(seed or 0) if augment else seed,
            split=split,
            **bounds,
        )
    saved = report.save_images(save_images, overwrite=force) if save_images else []
    if as_json:
        show_json(report.to_dict() | ({"saved_images": saved} if save_images else {}))
    else:
        _show(report, saved)
    return 0 if report.ok else 1


def _load(name: str, settings: dict[str, Any]) -> Any:
    decoder = options.load_object(name)
    decoder = decoder(**settings) if isinstance(decoder, type) else decoder
    if not callable(decoder) and not callable(getattr(decoder, "decode", None)):
        raise click.UsageError(f"{name} is not a decoder: expected MODULE:CALLABLE.")
    return decoder


def _show(report: Any, saved: list[str]) -> None:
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
    for name, field in report.fields.items():
        for explanation in field.explanations:
            say(f"Cause in {name}: {explanation}")
    for path in saved:
        say(f"Saved {path}")
    for kind, unmatched in {**report.one_sided, "both sides leave out": report.left_out}.items():
        if unmatched:
            say(f"{kind.capitalize()} {counted(unmatched.count, 'record')}; first at {unmatched.first}")
    if keys := [name if name == own else f"{name}={own}" for name, own in report.suggested_keys.items()]:
        flags = " ".join(f"-k {shell_word(key)}" for key in keys)
        say(f"To compare only the fields that seem to match, add {flags}")
    say(str(report).partition("\n")[0])
