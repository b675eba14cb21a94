"""Everything that commands print.

Text from records and file names is untrusted, so it is escaped with `printable` and never parsed as markup.
"""

from __future__ import annotations

import codecs
import contextlib
import dataclasses
import errno
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import click

from recordio.errors import printable
from recordio.storage.files import File
from recordio.storage.meter import metered
from recordio.storage.urls import mask_urls
from recordio.tools.document import Code, Part, Table, table_lines

_COLOURS = {"error": "red", "warning": "yellow", "damaged": "red", "differs": "red", "ok": "green"}


def say(text: str = "", **style: Any) -> None:
    """Print one line on standard output, with control characters escaped."""
    write(click.style(printable(text), **style) if style else printable(text))


def write(line: str) -> None:
    """Print an already escaped line. A closed pipe is ignored, so the command keeps its exit status."""
    with contextlib.suppress(BrokenPipeError), _writing():
        click.echo(line, color=False if os.environ.get("NO_COLOR") else None)


def blank_line() -> None:
    """Print an empty line. Unlike `say`, this ends the command if the pipe has been closed."""
    with _writing():
        click.echo()


def write_bytes(data: bytes) -> None:
    """Write to standard output as it is. A closed pipe raises `BrokenPipeError`, which ends the command."""
    with _writing():
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    """Raise `BrokenPipeError` for a closed pipe on Windows too, which reports an invalid argument."""
    try:
        yield
    except OSError as error:
        if os.name == "nt" and error.errno == errno.EINVAL:
            raise BrokenPipeError from error
        raise


def discard_unread_output() -> None:
    """Drop any output that a closed pipe left buffered. Otherwise Python prints an error as it exits."""
    try:
        with _writing():
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(text: str, level: str = "error") -> None:
    """Print an error, warning or note on standard error."""
    label = click.style(f"{level}:", fg=_COLOURS.get(level), bold=True)
    shown = printable(mask_urls(text))
    click.echo(f"{label} {shown}", err=True, color=False if os.environ.get("NO_COLOR") else None)


def show_json(data: object) -> None:
    """Print one JSON document. Dataclasses become objects."""
    write(json.dumps(data, indent=2, allow_nan=False, default=_fields))


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, right: Sequence[int] = (), indent: int = 0
) -> None:
    """Print aligned columns. `right` lists those to align right. "status" and "severity" are coloured.

    On a terminal the last column is wrapped to fit. In a pipe each row is one line.
    """
    screen = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for line in table_lines(Table(header, list(rows), right, indent), screen, _styled):
        write(line)


def _styled(cell: str, title: str | None) -> str:
    if title is None:
        return click.style(cell, bold=True)
    return click.style(cell, fg=_COLOURS.get(cell)) if title in ("status", "severity") else cell


def show(parts: Iterable[Part]) -> None:
    """Print the parts of a report."""
    for part in parts:
        if isinstance(part, Table):
            show_table(part.header, part.rows, right=part.right, indent=part.indent)
        elif isinstance(part, Code):
            show_code(part.text)
        else:
            say(part.text, **{style: True for style in ("bold", "dim") if getattr(part, style)})


def show_code(code: str) -> None:
    """Print Python source, with syntax colours on a terminal."""
    # Python reads source files as UTF-8, so code saved in another encoding would not run. Only strings and
    # comments hold non-ASCII characters, and there an escape means the same.
    if codecs.lookup(sys.stdout.encoding or "ascii").name != "utf-8":
        code = code.encode("ascii", "backslashreplace").decode()
    if not sys.stdout.isatty():
        write(code.rstrip())
        return
    from rich.console import Console
    from rich.syntax import Syntax

    Console().print(Syntax("", "python", theme="ansi_dark").highlight(code), soft_wrap=True, end="")


@contextlib.contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Show a progress bar on standard error, if that is a terminal. Yield a function that advances it."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


@contextlib.contextmanager
def watching(label: str, files: Sequence[File], passes: int = 1) -> Iterator[list[File]]:
    """Yield copies of `files` that advance a progress bar as they are read."""
    sizes = [file.size for file in files]
    with progress(label, None if None in sizes else passes * sum(filter(None, sizes))) as advance:
        yield [metered(file, advance) for file in files]


def files_text(paths: Sequence[str]) -> str:
    """Return the first path, and how many more there are."""
    first = mask_urls(paths[0])
    return first if len(paths) == 1 else f"{first} and {len(paths) - 1:,} more"
