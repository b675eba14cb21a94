"""Pieces of the reprs of datasets and sources. They hold nothing that differs between processes."""

from __future__ import annotations

from collections.abc import Sequence

from recordio.storage.files import File


def describe_files(files: Sequence[File]) -> str:
    names = [file.basename or file.name for file in files]
    return repr(names) if len(names) < 3 else f"[{names[0]!r}, ... {len(names) - 2} more, {names[-1]!r}]"


def function_name(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)
