"""The top-level command group. It turns any error into one line on standard error and an exit status."""

from __future__ import annotations

import io
import os
import sys
import warnings
from typing import Any

import click

from recordio.cli.terminal import complain, discard_unread_output
from recordio.errors import RecordError, UnfinishedShardsError

_USAGE_ERRORS = (ValueError, FileNotFoundError, FileExistsError, NotADirectoryError, ImportError)


class Program(click.Group):
    """A click group with recordio's error messages and exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In the order of registration, where click would sort them.

    def main(self, *arguments: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: complain(str(message), "warning")
                # On Windows, click would expand patterns itself, by other rules than the library's.
                options |= {"standalone_mode": False, "windows_expand_args": False}
                status = super().main(*arguments, **options)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            status = 2
        except click.UsageError as error:
            hint = f" (see `{error.ctx.command_path} --help`)" if error.ctx else ""
            complain(" ".join(error.format_message().split()) + hint)
            _explain_lost_quote()
            status = 2
        except click.Abort:
            status = 130
        except Exception as error:
            if os.environ.get("RECORDIO_TRACEBACK"):
                raise
            complain(_describe(error))
            _explain_lost_quote()
            is_usage = isinstance(error, _USAGE_ERRORS) and not isinstance(error, UnfinishedShardsError)
            status = 2 if is_usage else 1
        sys.exit(status or 0)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # The reader, such as `head`, has closed the pipe. That is not a failure.
            return None
        finally:
            discard_unread_output()


def _explain_lost_quote() -> None:
    r"""Windows reads the end of "my data\" as a quote in the name, which runs on into later arguments."""
    if os.name == "nt" and any(argument.count('"') == 1 for argument in sys.argv[1:]):
        complain(r'a \ before a closing quote cancels it. Write "my data/", not "my data\"', "note")


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    text = " ".join(line.strip() for line in str(error).splitlines())
    if text and isinstance(error, (RecordError, OSError, *_USAGE_ERRORS)):
        return text
    return f"{type(error).__name__}: {text} (RECORDIO_TRACEBACK=1 shows where)"
