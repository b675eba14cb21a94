"""Deciding when to load the compiled kernels.

Importing Numba takes most of a second, which is more than a short script would save. So callers use their
NumPy versions until the process has spent about that long in them.
"""

from __future__ import annotations

import importlib
import os
import threading
import warnings
from typing import Any

_WORTHWHILE_SECONDS = 1.0
# Each module takes time to load, so its own NumPy version must have run for this long.
_SUBJECT_SECONDS = 0.02

# RECORDIO_JIT=0 never loads kernels, and RECORDIO_JIT=1 loads them on first use.
_setting = os.environ.get("RECORDIO_JIT", "")
_seconds: dict[str, float] = {}
_modules: dict[str, Any] = {}
_loading = threading.Lock()


def _after_fork() -> None:
    """Do without kernels in a child that inherited a load in progress, which no thread there will finish."""
    global _setting
    if _loading.locked():
        _setting = "0"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def load(subject: str, seconds: float) -> Any:
    """Return the module `recordio.kernels.<subject>`, or None if the caller should use its NumPy version.

    `seconds` is a rough estimate of the time that the NumPy version would take for the work at hand.
    """
    if _setting == "0":
        return None
    if subject in _modules:
        return _modules[subject]
    own = _seconds[subject] = _seconds.get(subject, 0) + seconds
    worthwhile = own >= _SUBJECT_SECONDS and sum(_seconds.copy().values()) >= _WORTHWHILE_SECONDS
    eager = _setting == "1"
    # While one thread loads, the others keep using the NumPy versions.
    if not (eager or worthwhile) or not _loading.acquire(blocking=eager):
        return None
    try:
        if subject not in _modules:
            _modules[subject] = _import(subject, eager)
        return _modules[subject]
    finally:
        _loading.release()


def _import(subject: str, eager: bool) -> Any:
    global _setting
    try:
        return importlib.import_module(f"recordio.kernels.{subject}")
    except Exception as error:
        if eager:
            raise
        _setting = "0"
        if not (isinstance(error, ModuleNotFoundError) and error.name == "numba"):
            # Numba rejects a NumPy that is newer than itself, for example. That must not end a training run.
            message = f"recordio will be slower, since Numba failed ({error}). RECORDIO_JIT=0 silences this"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return None
