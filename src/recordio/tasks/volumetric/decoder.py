"""3D segmentation records of the Model Garden: an image and a label, each as raw bytes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.extras import require
from recordio.features.parsing import parse
from recordio.tasks.declarations.volumetric import DecoderDeclaration, ParserDeclaration
from recordio.tasks.fields import raw_field


class Decoder(DecoderDeclaration):
    """Gives a record's image and label as bytes, under their own keys; b"" for an absent one.

    >>> Decoder()(rio.serialize_example({"image/encoded": b"1234"}))["image/encoded"]
    b'1234'
    """

    @functools.cached_property
    def _parser(self) -> parse.Parser:
        return parse.make_parser(self.features)

    def decode(self, serialized_example: bytes) -> dict[str, Any]:
        """The two fields of one record."""
        return dict(self._parser.one(serialized_example))


class Parser(ParserDeclaration):
    """Shapes what `Decoder` gives into (image, label), both of `dtype`.

    The image is stored as float32 (*input_size, num_channels), the label as `label_dtype`
    (*input_size, num_classes).

    >>> from recordio.testing import create_3d_image_test_example
    >>> record = create_3d_image_test_example(8, 8, 4, 1, output_serialized_example=True)
    >>> parse = Parser([8, 8, 4], num_classes=2, num_channels=1, dtype="float16").parse_fn(is_training=True)
    >>> image, label = parse(Decoder()(record))
    >>> image.shape, label.shape, label.dtype.name
    ((8, 8, 4, 1), (8, 8, 4, 2), 'float16')
    """

    def _volume(self, data: bytes, key: str, stored: str, shape: tuple[int, ...]) -> NDArray[Any]:
        values = raw_field(data, key, _dtype(stored), shape)
        with np.errstate(all="ignore"):
            if (
                values.dtype.itemsize >= 4
            ):  # TensorFlow rounds these to float32 first, and rounding twice shows.
                values = values.astype(np.float32, copy=False)
            if stored == "float64":  # It also flushes subnormal results to zero.
                values *= np.abs(values) >= np.finfo(np.float32).tiny
            return values.astype(_dtype(self.dtype), copy=not values.flags.writeable)


def _dtype(name: str) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(require("ml_dtypes", "bfloat16").bfloat16 if name == "bfloat16" else name)
    return dtype
