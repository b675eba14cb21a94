"""`tf.image`, with the raw projective transform under recordio's name for it."""

from types import SimpleNamespace

import tensorflow as tf


def projective_transform(images, transforms, output_shape, fill_value, interpolation, fill_mode):
    batch = tf.raw_ops.ImageProjectiveTransformV3(
        images=images if images.ndim == 4 else images[None],
        transforms=transforms,
        output_shape=output_shape or images.shape[-3:-1],
        fill_value=fill_value,
        interpolation=interpolation.upper(),
        fill_mode=fill_mode.upper(),
    )
    return batch if images.ndim == 4 else batch[0]


tf_image = SimpleNamespace(
    **{name: getattr(tf.image, name) for name in dir(tf.image) if not name.startswith("_")},
    projective_transform=projective_transform,
)
tf_image.grayscale_to_rgb = lambda images: tf.image.grayscale_to_rgb(tf.constant(images))  # Rejects arrays.
