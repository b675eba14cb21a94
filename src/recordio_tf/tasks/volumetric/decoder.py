"""3D segmentation records of the Model Garden: an image and a label, each as raw bytes."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.tasks.declarations.volumetric import DecoderDeclaration, ParserDeclaration
from recordio_tf.features.parse import parse_single_example
from recordio_tf.graph import as_strings, graph_ops
from recordio_tf.tasks.fields import raw_field


class Decoder(DecoderDeclaration):
    """Gives a record's image and label as strings, under their own keys; b"" for an absent one.

    >>> Decoder()(rio.serialize_example({"image/encoded": b"1234"}))["image/encoded"].numpy()
    b'1234'
    """

    @graph_ops
    def decode(self, serialized_example: Any) -> dict[str, Any]:
        """The two fields of one record."""
        return parse_single_example(serialized_example, self.features)


class Parser(ParserDeclaration):
    """Shapes what `Decoder` gives into (image, label), both of `dtype` and with static shapes.

    >>> from recordio.testing import create_3d_image_test_example
    >>> record = create_3d_image_test_example(8, 8, 4, 1, output_serialized_example=True)
    >>> parse = Parser([8, 8, 4], num_classes=2, num_channels=1, dtype="bfloat16").parse_fn(is_training=True)
    >>> image, label = parse(Decoder()(record))
    >>> image.shape.as_list(), label.dtype.name
    ([8, 8, 4, 1], 'bfloat16')
    """

    @graph_ops
    def _volume(self, data: Any, key: str, stored: str, shape: tuple[int, ...]) -> tf.Tensor:
        return tf.cast(raw_field(as_strings(data), key, tf.as_dtype(stored), shape), self.dtype)
