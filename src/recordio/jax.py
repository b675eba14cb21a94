"""Importing this module makes `Ragged` and `Sparse` JAX pytrees.

A batch that holds them can then be given to `jax.device_put`, `jax.tree.map` and `jax.jit`. The leaves of a
`Ragged` are its `values` and `row_splits`. Those of a `Sparse` are its `indices` and `values`, and its shape
is static. Without this import, each is a single leaf.

Example:
    >>> import jax
    >>> import recordio.jax
    >>> batch = jax.device_put({"tokens": rio.Ragged.from_rows([[1, 2], [3]])})
    >>> batch["tokens"].row_splits
    Array([0, 2, 3], dtype=int32)
"""

from __future__ import annotations

from typing import Any

import numpy as np

from recordio.extras import require
from recordio.features.ragged import Ragged, unchecked
from recordio.features.sparse import Sparse

__all__: list[str] = []

_tree_util = require("jax.tree_util", "recordio.jax")


# JAX rebuilds trees around tracers and other stand-ins for arrays, so the constructors' checks are skipped.
def _rebuild_ragged(_: None, leaves: Any) -> Ragged:
    return unchecked(*leaves)


def _rebuild_sparse(shape: tuple[int, ...], leaves: Any) -> Sparse:
    sparse = object.__new__(Sparse)
    sparse.indices, sparse.values = leaves
    sparse.dense_shape = np.array(shape, np.int64)
    return sparse


def _named(value: Any, *names: str) -> list[tuple[Any, Any]]:
    return [(_tree_util.GetAttrKey(name), getattr(value, name)) for name in names]


_tree_util.register_pytree_with_keys(
    Ragged, lambda ragged: (_named(ragged, "values", "row_splits"), None), _rebuild_ragged
)
_tree_util.register_pytree_with_keys(
    Sparse, lambda sparse: (_named(sparse, "indices", "values"), sparse.shape), _rebuild_sparse
)
