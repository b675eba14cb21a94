import numpy as np
import tensorflow as tf

import recordio as rio


def test_to_dense_equals_to_tensor():
    rng = np.random.default_rng(0)
    for _ in range(200):
        ours = rng.integers(1, 100, (rng.integers(0, 12), *rng.integers(1, 4, rng.integers(0, 3))))
        theirs = tf.constant(ours)
        for _ in range(rng.integers(1, 3)):
            splits = np.sort([0, *rng.integers(0, len(ours) + 1, rng.integers(0, 5)), len(ours)])
            ours, theirs = rio.Ragged(ours, splits), tf.RaggedTensor.from_row_splits(theirs, splits)
        # TensorFlow cannot resize the dimensions of the flat values.
        sizes = [
            None if rng.random() < 0.4 else int(rng.integers(1, 5)) for _ in range(theirs.ragged_rank + 1)
        ]
        shape = [*sizes, *ours.flat_values.shape[1:]]
        np.testing.assert_array_equal(
            ours.to_dense(-1, shape), theirs.to_tensor(-1, shape=shape), strict=True
        )
