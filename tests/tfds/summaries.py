"""Reducing the elements of TFDS and of both backends to JSON that is equal only if they are."""

import hashlib

import numpy as np

from recordio.tfds import features


def summarize(value):
    """Keep the nesting, and describe each array by its dtype, its shape and a digest of its bits."""
    if isinstance(value, dict):
        return {name: summarize(inner) for name, inner in sorted(value.items())}
    if hasattr(value, "row_splits"):
        return {"row_splits": np.asarray(value.row_splits).tolist(), "values": summarize(value.values)}
    value = value.numpy() if hasattr(value, "numpy") else value
    if isinstance(value, bytes):
        return f"bytes {_digest(value)}"
    if isinstance(value, np.ndarray | np.generic):
        bits = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
        shape = list(value.shape) if isinstance(value, np.ndarray) else ""
        return f"{value.dtype.name}{shape} {_digest(bits)}"
    return [summarize(item) for item in value]  # A tuple, or the steps of a nested dataset.


def _digest(data):
    return hashlib.sha256(data).hexdigest()[:8]


def as_tfds_gives(feature, value):
    """Undo the deliberate differences: split nested datasets into steps, and fill in absent values."""
    if isinstance(feature, features.Dataset):
        return [as_tfds_gives(feature.feature, _step(value, time)) for time in range(_count_steps(value))]
    if isinstance(feature, features.FeaturesDict):
        return {name: as_tfds_gives(feature[name], inner) for name, inner in value.items()}
    if value is not None:
        return value
    dtype = feature.dtype
    lowest = {"O": lambda: b"", "b": lambda: False, "f": lambda: np.finfo(dtype).min}
    return np.full(feature.shape, lowest.get(dtype.kind, lambda: np.iinfo(dtype).min)(), dtype)[()]


def _step(steps, time):
    return (
        {name: _step(inner, time) for name, inner in steps.items()}
        if isinstance(steps, dict)
        else steps[time]
    )


def _count_steps(steps):
    if isinstance(steps, dict):
        (count,) = set(map(_count_steps, steps.values()))
        return count
    return len(steps) if isinstance(steps, list) else steps.shape[0]
