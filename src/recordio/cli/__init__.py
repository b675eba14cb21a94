"""The `recordio` command: argument parsing and printing for the functions in `recordio.tools`."""

from __future__ import annotations

import click

from recordio import __version__
from recordio.cli.commands import (
    check,
    convert,
    crosscheck,
    demo,
    diff,
    export,
    finish,
    head,
    inspect,
    lint,
    rewrite,
    split,
    view,
)
from recordio.cli.program import Program

__all__ = ["main"]


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="recordio", message="%(prog)s %(version)s")
def main() -> None:
    """Inspect, check, repair and convert TFRecord files.

    FILES are paths, folders, globs, name@N shard sets or URLs; - is standard input. The exit status is 0, 1
    for findings or bad data, and 2 for a wrong command line.

    \b
    Example:
      recordio demo
      recordio inspect recordio-demo
    """


for _command in (
    inspect.inspect,
    head.head,
    check.count,
    view.view,
    check.verify,
    lint.lint,
    diff.diff,
    rewrite.repair,
    finish.finish,
    rewrite.index,
    rewrite.reshard,
    split.split,
    convert.convert,
    export.export,
    crosscheck.crosscheck,
    demo.demo,
):
    main.add_command(_command)
