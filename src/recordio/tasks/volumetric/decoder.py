"""Decode 3D segmentation records to NumPy arrays."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.allocator import output_array
from recordio.features.parsing import parse, parser
from recordio.image.dtypes import cast
from recordio.tasks.declarations.volumetric import DecoderDeclaration, ParserDeclaration
from recordio.tasks.fields import numpy_dtype, raw_field
from recordio.tasks.volumetric.fields import Fields, uncopied

_PIECE = 1 << 17  # A volume is cast this many values at a time, so that temporary arrays stay in the cache.


class Decoder(DecoderDeclaration):
    """Decoder that extracts a record's raw image and label, for `Parser` to reshape.

    Args:
        image_field_key: The feature that holds the image.
        label_field_key: The feature that holds the label.

    Example:
        >>> Decoder()(rio.serialize_example({"image/encoded": b"1234"}))["image/encoded"]
        b'1234'
    """

    @functools.cached_property
    def _parser(self) -> parser.Parser:
        return parse.make_parser(self.features)

    def decode(self, serialized_example: bytes) -> dict[str, Any]:
        """Extract the two features of one record.

        Args:
            serialized_example: A serialized Example.

        Returns:
            A dict from each of the two keys to its bytes, which are empty if the feature is absent.

        Example:
            >>> sorted(Decoder().decode(rio.serialize_example({"image/encoded": b"1234"})))
            ['image/class/label', 'image/encoded']
        """
        return Fields(self._parser.one(serialized_example, views=True))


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
        >>> parser = Parser([8, 8, 4], num_classes=2, num_channels=1, dtype="float16")
        >>> image, label = parser.parse_fn(is_training=True)(Decoder()(record))
        >>> image.shape, label.shape, label.dtype.name
        ((8, 8, 4, 1), (8, 8, 4, 2), 'float16')
    """

    def _stored(self, decoded_tensors: Mapping[str, Any]) -> Mapping[str, Any]:
        return uncopied(decoded_tensors)

    def _volume(
        self, data: bytes | memoryview, key: str, stored: str, shape: tuple[int, ...]
    ) -> NDArray[Any]:
        source = raw_field(data, key, numpy_dtype(stored), shape).reshape(-1)
        volume = output_array(shape, numpy_dtype(self.dtype))
        target = volume.reshape(-1)
        step = len(source) if source.dtype in (volume.dtype, np.float32) else _PIECE
        with np.errstate(all="ignore"):
            for start in range(0, len(source), step):
                values = source[start : start + step]
                # TensorFlow casts through float32, and rounding twice can change the result.
                if values.dtype.itemsize >= 4:
                    values = values.astype(np.float32, copy=False)
                if stored == "float64":  # TensorFlow also flushes subnormal results to zero.
                    values *= np.abs(values) >= np.finfo(np.float32).tiny
                cast(values, volume.dtype, target[start : start + step])
        return volume
