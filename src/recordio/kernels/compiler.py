"""The decorators that compile kernels, and the types for their signatures."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# No `fastmath`: it would change the last bits of floats. NumPy's error model drops the zero-division checks.
_OPTIONS = {"nogil": True, "error_model": "numpy"}
# Numba's cache notices edits to a kernel's own file, but not to the helpers that it inlines, and it ignores
# whether bounds checks are on. It does tell functions apart by name.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE_TAG = f"_{zlib.crc32(_SOURCES):08x}{'_checked' if numba.config.BOUNDSCHECK else ''}"


def reads(dtype: str, ndim: int = 1, layout: str = "C") -> Any:
    """Return the type of an array that a kernel only reads. Layout "A" accepts any strides."""
    return numba.types.Array(getattr(numba.types, dtype), ndim, layout, readonly=True)


def writes(dtype: str, ndim: int = 1, layout: str = "C") -> Any:
    """Return the type of an array that a kernel writes to."""
    return numba.types.Array(getattr(numba.types, dtype), ndim, layout)


def kernel(*signatures: tuple[Any, ...], release_gil: bool = True) -> Callable[[Function], Function]:
    """Compile a function for these tuples of argument types, at import.

    A kernel that takes only microseconds should keep the GIL, since getting it back would take longer.
    """
    options = {**_OPTIONS, "nogil": release_gil}

    def compile_now(function: Function) -> Function:
        function.__qualname__ += _CACHE_TAG
        try:
            cached = numba.njit(function, cache=True, **options)
            return cast(Function, _compile(cached, signatures))
        except (RuntimeError, OSError):  # No folder for the cache is writable, or the disk is full.
            return cast(Function, _compile(numba.njit(function, **options), signatures))

    return compile_now


def helper(function: Function) -> Function:
    """Compile a function that kernels inline. It cannot allocate, so it needs no reference counting."""
    return cast(Function, numba.njit(function, forceinline=True, _nrt=False, **_OPTIONS))


def _compile(dispatcher: Any, signatures: tuple[tuple[Any, ...], ...]) -> Any:
    for signature in signatures:
        dispatcher.compile(signature)
    dispatcher.disable_compile()  # Other argument types are converted or rejected, never compiled.
    return dispatcher
