"""The usual causes of different boxes and class ids."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator

import numpy as np

from recordio_tf.comparison.causes.hypothesis import Array, Causes, Hypothesis, reproduces, simplest

_CORNERS = ("ymin", "xmin", "ymax", "xmax")

# Each coordinate as a weighted sum of the corners.
_COORDINATES = {
    "ymin": (1, 0, 0, 0),
    "xmin": (0, 1, 0, 0),
    "ymax": (0, 0, 1, 0),
    "xmax": (0, 0, 0, 1),
    "height": (-1, 0, 1, 0),
    "width": (0, -1, 0, 1),
    "ycenter": (0.5, 0, 0.5, 0),
    "xcenter": (0, 0.5, 0, 0.5),
}
_SIZED_LAYOUTS = [
    ("xmin", "ymin", "width", "height"),
    ("ymin", "xmin", "height", "width"),
    ("xcenter", "ycenter", "width", "height"),
    ("ycenter", "xcenter", "height", "width"),
]


def explain_boxes(ours: Array, theirs: Array, sizes: Collection[tuple[int, int]]) -> Causes:
    """Explain why two arrays of boxes differ. `sizes` has each (height, width) that the image may have."""
    if ours.shape != theirs.shape:
        return {}
    guesses = (
        Hypothesis(scaled.causes | arranged.causes, arranged.values)
        for scaled in _units(ours.astype(np.float64), sizes)
        for arranged in _layouts(scaled.values)
    )
    return simplest(causes for causes, values in guesses if reproduces(values, theirs))


def explain_class_ids(ours: Array, theirs: Array) -> Causes:
    """Explain why two arrays of class ids differ."""
    if ours.dtype.kind == "f" and not np.array_equal(ours, np.rint(ours)):
        return {}
    ids = ours.astype(np.int64)
    for offset, word in ((1, "higher"), (-1, "lower")):
        # Negative ids mark padding, which the candidate may have added after its offset.
        if any(
            np.array_equal(guess, theirs) for guess in (ids + offset, np.where(ids < 0, ids, ids + offset))
        ):
            return {"class ids off by one": f"the candidate's ids are 1 {word}"}
    return {}


def _units(boxes: Array, sizes: Collection[tuple[int, int]]) -> Iterator[Hypothesis]:
    yield Hypothesis({}, boxes)
    name = "pixels against fractions"
    for height, width in sizes:
        for scale in (np.tile([height, width], 2), np.tile([width, height], 2)):
            yield Hypothesis({name: "the candidate gives pixels, and the reference fractions"}, boxes * scale)
            yield Hypothesis({name: "the candidate gives fractions, and the reference pixels"}, boxes / scale)


def _layouts(boxes: Array) -> Iterator[Hypothesis]:
    def cause(reference: tuple[str, ...], candidate: tuple[str, ...]) -> Causes:
        given, wanted = ", ".join(candidate), ", ".join(reference)
        return {"coordinate order": f"the candidate gives [{given}] for the reference's [{wanted}]"}

    yield Hypothesis({}, boxes)
    for layout in [*itertools.permutations(_CORNERS), *_SIZED_LAYOUTS][1:]:
        matrix = np.array([_COORDINATES[name] for name in layout], np.float64).T
        yield Hypothesis(cause(_CORNERS, layout), boxes @ matrix)
        if layout in _SIZED_LAYOUTS:
            yield Hypothesis(cause(layout, _CORNERS), boxes @ np.linalg.inv(matrix))
