"""Choosing a backend by name, so that one program can run on either."""

from __future__ import annotations

from types import ModuleType


def get_backend(name: str) -> ModuleType:
    """Import a backend by name.

    Args:
        name: "numpy" for `recordio`, "tf" for `recordio_tf`, or any other name that a package registers in
            the `recordio.backends` entry point group.

    Returns:
        The backend's module.

    Raises:
        ValueError: No backend has that name.
        ImportError: The backend's framework is not installed.

    Example:
        >>> rio.get_backend("numpy") is rio
        True
    """
    from importlib.metadata import entry_points  # Slow to import, and rarely needed.

    backends = entry_points(group="recordio.backends")
    if name not in backends.names:
        raise ValueError(f"no backend is called {name!r}; there are: {', '.join(sorted(backends.names))}")
    backend: ModuleType = backends[name].load()
    return backend
