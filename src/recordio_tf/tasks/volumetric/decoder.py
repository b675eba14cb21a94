"""Decode 3D segmentation records with graph ops."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.tasks.declarations.volumetric import DecoderDeclaration, ParserDeclaration
from recordio_tf.features.parse import parse_single_example
from recordio_tf.graph import as_strings, graph_ops
from recordio_tf.tasks.fields import raw_field


class Decoder(DecoderDeclaration):
    """Decoder that extracts a record's raw image and label, for `Parser` to reshape.

    Args:
        image_field_key: The feature that holds the image.
        label_field_key: The feature that holds the label.

    Example:
        >>> Decoder()(rio.serialize_example({"image/encoded": b"1234"}))["image/encoded"].numpy()
        b'1234'
    """

    @graph_ops
    def decode(self, serialized_example: Any) -> dict[str, Any]:
        """Extract the two features of one record.

        Args:
            serialized_example: A serialized Example.

        Returns:
            A dict from each of the two keys to its bytes, which are empty if the feature is absent.

        Example:
            >>> sorted(Decoder().decode(rio.serialize_example({"image/encoded": b"1234"})))
            ['image/class/label', 'image/encoded']
        """
        return parse_single_example(serialized_example, self.features)


class Parser(ParserDeclaration):
    """Parser that reshapes the output of `Decoder` into an (image, label) pair with static shapes.

    Args:
        input_size: The spatial shape of the stored volumes.
        num_classes: The size of the label's last axis.
        num_channels: The size of the image's last axis. The image is stored as float32.
        image_field_key: The feature that holds the image.
        label_field_key: The feature that holds the label.
        dtype: The dtype of both outputs: "float32", "float16" or "bfloat16".
        label_dtype: The dtype that the label is stored as.

    Example:
        >>> from recordio.testing import create_3d_image_test_example
        >>> record = create_3d_image_test_example(8, 8, 4, 1, output_serialized_example=True)
        >>> parser = Parser([8, 8, 4], num_classes=2, num_channels=1, dtype="bfloat16")
        >>> image, label = parser.parse_fn(is_training=True)(Decoder()(record))
        >>> image.shape.as_list(), label.dtype.name
        ([8, 8, 4, 1], 'bfloat16')
    """

    @graph_ops
    def _volume(self, data: Any, key: str, stored: str, shape: tuple[int, ...]) -> tf.Tensor:
        return tf.cast(raw_field(as_strings(data), key, tf.as_dtype(stored), shape), self.dtype)
