"""The decoding functions. Each takes any supported format, told from the bytes."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from recordio.image import options
from recordio_tf.graph import as_strings, checked, graph_ops
from recordio_tf.image import png_chunks
from recordio_tf.image.dtypes import convert_image_dtype


@graph_ops
def decode_image(
    contents: Any, channels: int | None = None, dtype: Any = np.uint8, *, expand_animations: bool = True
) -> tf.Tensor:
    """Decode a JPEG, PNG, GIF, BMP or WebP to (height, width, channels).

    GIF and WebP give (frames, height, width, channels), so the rank is static only with
    `expand_animations=False`, which asks for the first frame alone.

    >>> data = rio.image.encode_image(np.full((4, 6), 255, np.uint8), "png")
    >>> decode_image(data, channels=3, dtype=np.float32).shape.as_list()
    [4, 6, 3]
    """
    data, count = as_strings(contents), options.check_channels(channels)
    target = tf.as_dtype(options.check_dtype(dtype))
    decoded = target if target in (tf.uint8, tf.float32) else tf.uint16
    initial = tf.strings.substr(data, 0, 1)  # Enough to tell the supported formats apart.

    def plain(dtype: tf.DType = tf.uint8) -> tf.Tensor:
        return tf.io.decode_image(data, count, dtype, expand_animations=expand_animations)

    def narrow() -> tf.Tensor:
        is_awkward = tf.reduce_any(initial == [b"B", b"R"])
        pixels = tf.cond(is_awkward, lambda: _bmp_or_webp(data, count, bool(expand_animations)), plain)
        return convert_image_dtype(pixels, decoded)

    # Only a PNG has over 8 bits. Asked for more, TensorFlow refuses a WebP and aborts on some BMPs.
    is_wide = decoded != tf.uint8
    pixels = tf.cond(initial == b"\x89", lambda: plain(decoded), narrow) if is_wide else narrow()
    if not expand_animations:
        pixels.set_shape([None, None, count or None])
    return convert_image_dtype(pixels, target)


# Not inlined, because a graph spends time on every op of a branch that it does not take.
@tf.function(autograph=False, experimental_attributes={"_noinline": True})  # type: ignore[untyped-decorator]
def _bmp_or_webp(data: tf.Tensor, channels: int, expand_animations: bool) -> tf.Tensor:
    def decode(data: tf.Tensor, channels: int) -> tf.Tensor:
        return tf.io.decode_image(data, channels, expand_animations=expand_animations)

    def webp() -> tf.Tensor:
        if channels in (0, 1):
            return decode(data, channels)
        pixels = decode(data, 0)  # TensorFlow gives a WebP only with the channels that it has.
        opaque = tf.fill(tf.shape(pixels[..., :1]), tf.constant(255, tf.uint8))
        return tf.concat([pixels, opaque], -1)[..., :channels]

    return tf.cond(tf.strings.substr(data, 0, 1) == b"B", lambda: decode(_trimmed_bmp(data), channels), webp)


def _trimmed_bmp(data: tf.Tensor) -> tf.Tensor:
    """TensorFlow refuses a BMP with bytes after its last row, which image editors often leave."""
    header = tf.io.decode_raw(tf.strings.substr(data, 10, 24), tf.int32, fixed_length=24)
    offset, _, width, height, planes_and_bits, compression = tf.unstack(tf.cast(header, tf.int64), 6)
    row_bytes = (width * (planes_and_bits // 65536) + 31) // 32 * 4
    data = checked(data, tf.reduce_any(compression == [0, 3, 6]), "the BMP is compressed")
    return tf.strings.substr(data, tf.zeros_like(offset), offset + tf.abs(height) * row_bytes)


@graph_ops
def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
) -> tf.Tensor:
    """Decode a JPEG to uint8 (height, width, channels). Other formats are decoded too.

    >>> data = rio.image.encode_image(np.zeros((40, 60, 3), np.uint8), "jpeg")
    >>> decode_jpeg(data, ratio=4).shape.as_list()
    [10, 15, 3]
    """
    settings = options.check_jpeg_options(ratio, fancy_upscaling, try_recover_truncated, dct_method)
    return tf.io.decode_jpeg(
        as_strings(contents),
        options.check_channels(channels),
        settings.ratio,
        settings.fancy_upscaling,
        settings.try_recover_truncated,
        acceptable_fraction,
        dct_method,
    )


@graph_ops
def decode_png(contents: Any, channels: int = 0, dtype: Any = np.uint8) -> tf.Tensor:
    """Decode a PNG to uint8 or uint16 (height, width, channels). Other formats are decoded too.

    >>> data = rio.image.encode_image(np.array([[1000, 65535]], np.uint16), "png")
    >>> decode_png(data, dtype=np.uint16).numpy().tolist()
    [[[1000], [65535]]]
    """
    target = options.check_sample_dtype(dtype)
    return tf.io.decode_png(as_strings(contents), options.check_channels(channels), tf.as_dtype(target))


@graph_ops
def decode_label(data: Any, dtype: Any = np.uint8, palette: str = "indices") -> tf.Tensor:
    """Decode a class map to (height, width, 1): `decode_image` with one channel, but safe for labels.

    A PNG whose palette has any colour that is not grey gives its indices, unless `palette="luminance"`.
    A 16-bit PNG needs `dtype=np.uint16`, and is otherwise an error.

    >>> data = rio.image.encode_image(np.array([[0, 1, 255]], np.uint8), "png")
    >>> decode_label(data)[..., 0].numpy().tolist()
    [[0, 1, 255]]
    """
    target = tf.as_dtype(options.check_sample_dtype(dtype))
    options.check_palette(palette)
    encoded = as_strings(data)
    depth, colour_type = png_chunks.read_header(encoded)
    if target == tf.uint8:
        encoded = checked(encoded, depth != 16, options.LABEL_NEEDS_UINT16)

    def grey() -> tf.Tensor:
        return decode_image(encoded, 1, target, expand_animations=False)

    def indices() -> tf.Tensor:
        coloured, ramped = png_chunks.split_palette(encoded)
        return tf.cond(coloured, lambda: tf.cast(tf.io.decode_png(ramped, 1), target), grey)

    return tf.cond(colour_type == png_chunks.PALETTE, indices, grey) if palette == "indices" else grey()
