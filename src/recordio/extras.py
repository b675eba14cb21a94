"""Importing optional dependencies."""

from __future__ import annotations

import functools
import importlib
from types import ModuleType


@functools.cache
def optional(module: str) -> ModuleType | None:
    """Import a module of the `fast` extra, or return None. Callers give the same results either way."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return None


def require(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import a module that `purpose` needs. If it is missing, the error names the package to install."""
    top = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name not in (module, top):
            raise
        package = package or top
        raise ModuleNotFoundError(f"{purpose} needs {package}: pip install {package}", name=top) from None
