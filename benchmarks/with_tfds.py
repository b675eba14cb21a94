"""The workloads on TensorFlow Datasets, at its best settings. Results stay tensors."""

import os

import tensorflow as tf

from tests.tfds.oracle import import_tfds

tfds = import_tfds()
AUTOTUNE = tf.data.AUTOTUNE
TUNINGS = [{"cycle_length": 1}, {"cycle_length": 4}]


def _dataset(files, cycle_length, **options):
    # TFDS would keep a dataset this small in memory, which real ones are too large for.
    config = tfds.ReadConfig(
        try_autocache=False, interleave_cycle_length=cycle_length, interleave_block_length=64
    )
    builder = tfds.builder_from_directory(os.path.dirname(files[0]))
    return builder.as_dataset(split="train", read_config=config, **options)


def tfds_images(files, batch_size, cycle_length):
    return _dataset(files, cycle_length).batch(batch_size).prefetch(AUTOTUNE)


def rlds(files, cycle_length):
    """Decode whole episodes in parallel, which is far faster than iterating their nested datasets."""
    episodes = _dataset(files, cycle_length)
    whole = episodes.map(
        lambda episode: {"steps": episode["steps"].batch(1000).get_single_element()}, AUTOTUNE
    )
    return whole.prefetch(AUTOTUNE)
