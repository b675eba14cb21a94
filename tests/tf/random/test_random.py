import numpy as np
import pytest
import tensorflow as tf

import recordio as rio
import recordio_tf
from tests.random import cases


@pytest.mark.parametrize("name", cases.CALLS)
@pytest.mark.usefixtures("both_routes")
def test_both_backends_draw_tensorflows_numbers(name):
    call, drawn = cases.CALLS[name], np.random.default_rng(0).integers(-(2**63), 2**63, (3, 2))
    for seed in [*cases.SEEDS, *drawn]:
        for count in (0, 1, 7, 70, 40_001):
            expected = call(tf.random, tf.constant(seed), count).numpy()
            cases.assert_match(name, call(rio.random, seed, count), expected)
            np.testing.assert_array_equal(call(recordio_tf.random, seed, count), expected)


@pytest.mark.parametrize("name", cases.CALLS)
def test_a_seed_may_be_a_tensor_in_a_dataset(name):
    call, seed = cases.CALLS[name], np.array([8, 9], np.int64)
    draw = tf.autograph.experimental.do_not_convert(lambda pair: call(recordio_tf.random, pair, 5))
    mapped = tf.data.Dataset.from_tensors(seed).map(draw)
    assert mapped.element_spec.shape.is_fully_defined()
    cases.assert_match(name, call(rio.random, seed, 5), mapped.get_single_element())
