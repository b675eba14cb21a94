"""Choosing a backend by name, so that one program can run on either."""

from __future__ import annotations

from types import ModuleType


def get_backend(name: str) -> ModuleType:
    """The module registered under `name` in the `recordio.backends` entry point: "numpy" or "tf".

    >>> rio.get_backend("numpy") is rio
    True
    """
    from importlib.metadata import entry_points  # Slow to import, and rarely needed.

    backends = entry_points(group="recordio.backends")
    if name not in backends.names:
        raise ValueError(f"no backend is called {name!r}; there are: {', '.join(sorted(backends.names))}")
    backend: ModuleType = backends[name].load()
    return backend
