"""`recordio demo`."""

from __future__ import annotations

from pathlib import Path

import click

from recordio.cli import options
from recordio.cli.terminal import files_text, say, show_json, show_table
from recordio.errors import shell_word
from recordio.tools.demo.run import run_demo


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="recordio-demo")
@options.as_json
def demo(folder: Path, as_json: bool) -> None:
    """Write a small detection dataset, decode it and draw it.

    FOLDER defaults to recordio-demo. The demo replaces only files that it wrote itself.

    \b
    Example:
      recordio demo
    """
    result = run_demo(folder)
    if as_json:
        show_json(result)
        return
    say(f"Wrote {files_text(result.files)}, and {result.label_map}.")
    objects = ", ".join(f"{count} {name}" for name, count in result.objects.items())
    say(f"Decoded {result.records} images with {sum(result.objects.values())} objects: {objects}.")
    say()
    show_table(["field", "in the first record"], result.fields.items(), indent=2)
    say()
    say(f"Drew the first images in {result.sheet}.")
    say(f"Next: recordio inspect {shell_word(str(folder))}")
