"""Generates the demo's records: shapes on a landscape, with boxes, masks and class names."""

from __future__ import annotations

import math
import random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

from recordio.tasks import keys
from recordio.tasks.builder import TfExampleBuilder

CLASSES = {1: "star", 2: "drop", 3: "heart", 4: "leaf", 5: "moon"}
HEIGHT, WIDTH = 192, 256

_OVERSAMPLING = 4
_FILLS = {"star": "#ffe9a3", "drop": "#c4f1fb", "heart": "#ffd0e2", "leaf": "#d3f5bd", "moon": "#ece4ff"}
# Each entry has the colours of the top of the sky, the horizon and the nearest hill.
_SKIES = [
    ("#1d2b64", "#e08a8a", "#231c42"),
    ("#0f4c75", "#6fc3c9", "#0c3144"),
    ("#3a1c71", "#e8936a", "#2b1440"),
    ("#101c3d", "#4a6fb5", "#0c142b"),
    ("#16505e", "#a3c98f", "#10312f"),
    ("#2a4d9b", "#9cc4ec", "#1a2c56"),
]


def draw_record(number: int) -> bytes:
    """Draw one image and serialize it as a detection Example. The same `number` gives the same record."""
    rng = random.Random(number)
    pixels = _landscape(rng, _SKIES[number % len(_SKIES)])
    labels, masks = [], []
    for x, y, radius in _places(rng, 2 + number % 3):
        label = rng.choice([label for label in CLASSES if label not in labels])
        angle = rng.uniform(-0.45, 0.45)
        cover = _cover(_outline(CLASSES[label]) * radius * np.exp(1j * angle) + complex(x, y))
        pixels += cover[..., None] * (ImageColor.getrgb(_FILLS[CLASSES[label]]) - pixels)
        labels.append(label)
        masks.append((cover > 0.5).astype(np.uint8))
    rows, columns = ([np.flatnonzero(mask.any(axis)) for mask in masks] for axis in (1, 0))
    builder = TfExampleBuilder().add_image_matrix_feature(pixels.round().astype(np.uint8), "PNG", str(number))
    builder.add_boxes_feature(
        xmins=[found[0] / WIDTH for found in columns],
        xmaxs=[(found[-1] + 1) / WIDTH for found in columns],
        ymins=[found[0] / HEIGHT for found in rows],
        ymaxs=[(found[-1] + 1) / HEIGHT for found in rows],
        labels=labels,
    )
    builder.add_instance_mask_matrices_feature(masks)
    builder.add_bytes_feature(keys.KEY_OBJECT_TEXT, [CLASSES[label] for label in labels])
    return builder.add_bytes_feature(keys.KEY_IMAGE_FILENAME, f"shapes-{number:03d}.png").serialized_example


def _landscape(rng: random.Random, colours: tuple[str, str, str]) -> NDArray[np.float64]:
    top, horizon, near = (np.array(ImageColor.getrgb(colour), float) for colour in colours)
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    pixels: NDArray[np.float64] = top + np.minimum(y / (0.72 * HEIGHT), 1)[..., None] ** 1.6 * (horizon - top)
    for level, shade in ((0.66, 0.4), (0.77, 0.7), (0.88, 1.0)):
        ridge = level * HEIGHT + sum(
            size * np.sin(x / rng.uniform(3, 5) / size + rng.uniform(0, 7)) for size in (10, 4)
        )
        pixels += np.clip(y - ridge, 0, 1)[..., None] * (horizon + shade * (near - horizon) - pixels)
    return pixels


def _places(rng: random.Random, count: int) -> list[tuple[float, float, float]]:
    """Choose (x, y, radius) for `count` shapes, far enough apart to leave room for their class names."""
    while True:
        radii = [rng.uniform(20, 58 - 7 * count) for _ in range(count)]
        places = [(rng.uniform(r + 8, WIDTH - r - 8), rng.uniform(r + 24, HEIGHT - r - 8), r) for r in radii]
        if all(
            abs(x - u) > r + s + 6 or abs(y - v) > r + s + 22
            for index, (x, y, r) in enumerate(places)
            for u, v, s in places[:index]
        ):
            return places


def _outline(name: str) -> NDArray[np.complex128]:
    """Return a shape's polygon, of radius about 1, as complex points x + iy with y pointing down."""
    t = np.linspace(0, 2 * math.pi, 120, endpoint=False)
    if name == "star":
        points = np.tile([1.05, 0.48], 5) * -1j * np.exp(1j * t[::12])
    elif name == "drop":
        points = 0.95 * np.sin(t) * np.sin(t / 2) - 1j * np.cos(t)
    elif name == "heart":
        points = np.sin(t) ** 3 - 1j * (
            0.15 + np.cos(np.outer(t, [1, 2, 3, 4])) @ [0.81, -0.31, -0.12, -0.06]
        )
    elif name == "leaf":
        points = (1.2 * np.cos(t) + 0.52j * np.sin(t) * np.abs(np.sin(t))) * np.exp(-0.8j)
    else:
        outer = np.exp(1j * np.linspace(0.9, 2 * math.pi - 0.9, 60))
        centre = 0.45
        tip = outer[0] - centre
        inner = centre + abs(tip) * np.exp(1j * np.linspace(2 * math.pi - np.angle(tip), np.angle(tip), 60))
        points = np.concatenate([outer, inner]) * np.exp(-0.4j)
    return np.asarray(points, np.complex128)


def _cover(points: NDArray[np.complex128]) -> NDArray[np.float64]:
    """Return the fraction of each pixel that a polygon covers."""
    canvas = Image.new("L", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING))
    ImageDraw.Draw(canvas).polygon([(p.real, p.imag) for p in (points * _OVERSAMPLING).tolist()], 255)
    return np.asarray(canvas.reduce(_OVERSAMPLING), np.float64) / 255
