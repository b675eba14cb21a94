"""Calls of the random functions, shared by the golden values and the comparisons with TensorFlow."""

import numpy as np

SEEDS = [(0, 0), (1, 2), (-7, 2**31 - 1), (2**40 + 1, -(2**63)), np.array([1, 2], np.int64)]

# The largest absolute difference of a standard normal sample from TensorFlow's, as in docs/compatibility.md.
NORMAL_TOLERANCES = {"float16": 4e-3, "float32": 1e-6, "float64": 1e-14}

# Each is called with a `random` module, a seed and a count.
CALLS = {
    "float16": lambda random, seed, n: random.stateless_uniform([n], seed, dtype="float16"),
    "float32": lambda random, seed, n: random.stateless_uniform([n], seed),
    "float64": lambda random, seed, n: random.stateless_uniform([n], seed, -3.3, 0.1, "float64"),
    "scalar": lambda random, seed, n: random.stateless_uniform([], seed, -0.3, n + 0.1),
    "broadcast": lambda random, seed, n: random.stateless_uniform([n, 2], seed, [0.1, -5.0], 7.7),
    "int32": lambda random, seed, n: random.stateless_uniform([n], seed, -3, 1000, "int32"),
    "wide int32": lambda random, seed, n: random.stateless_uniform([n], seed, -(2**31), 2**31 - 1, "int32"),
    "int64": lambda random, seed, n: random.stateless_uniform([n], seed, -(2**62), 2**62 + 9, "int64"),
    "all uint32": lambda random, seed, n: random.stateless_uniform([n], seed, None, None, "uint32"),
    "all int64": lambda random, seed, n: random.stateless_uniform([n], seed, None, None, "int64"),
    "normal float16": lambda random, seed, n: random.stateless_normal([n], seed, dtype="float16"),
    "normal float32": lambda random, seed, n: random.stateless_normal([n], seed, 0.5, 0.75),
    "normal float64": lambda random, seed, n: random.stateless_normal([n], seed, dtype="float64"),
    "split": lambda random, seed, n: random.split(seed, n),
    "fold_in": lambda random, seed, n: random.fold_in(seed, n),
    "fold_in int64": lambda random, seed, n: random.fold_in(seed, np.int64(n)),
}


def assert_match(name, found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if name.startswith("normal"):
        np.testing.assert_allclose(found, expected, rtol=0, atol=NORMAL_TOLERANCES[found.dtype.name])
    else:
        np.testing.assert_array_equal(found, expected)
