import json

import numpy as np
import pytest

from recordio import random
from tests.random import cases
from tests.random.golden.generate import COUNT, PATH


@pytest.mark.usefixtures("both_routes")
def test_values_are_tensorflows():
    stored = dict(map(json.loads, PATH.read_text().splitlines()))
    for name, call in cases.CALLS.items():
        for seed, (dtype, values) in zip(cases.SEEDS, stored[name], strict=True):
            cases.assert_match(name, call(random, seed, COUNT), np.array(values, dtype))


@pytest.mark.usefixtures("both_routes")
def test_a_longer_sample_starts_with_a_shorter_one():
    longest = random.stateless_uniform([40_000], (3, 4))
    for count in (0, 1, 5, 64, 65, 33_000):
        assert np.array_equal(random.stateless_uniform([count], (3, 4)), longest[:count])
    assert abs(longest.mean() - 0.5) < 0.01


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: random.stateless_uniform([], 1), "seed must be two"),
        (lambda: random.stateless_uniform([], (1.0, 2.0)), "seed must be two"),
        (lambda: random.stateless_uniform([], (1, 2**63)), "seed must be two"),
        (lambda: random.stateless_uniform([], np.arange(3)), "seed must be two"),
        (lambda: random.stateless_uniform(3, (1, 2)), "shape must be a sequence"),
        (lambda: random.stateless_uniform([-1], (1, 2)), "must not be negative"),
        (lambda: random.stateless_uniform([], (1, 2), dtype="int32"), "give both"),
        (lambda: random.stateless_uniform([], (1, 2), 3, 3, "int32"), "below maxval"),
        (lambda: random.stateless_uniform([], (1, 2), 0, 3, "uint32"), "must be None"),
        (lambda: random.stateless_uniform([], (1, 2), 0, 3, "uint8"), "dtype must be"),
        (lambda: random.stateless_uniform([], (1, 2), alg="threefry"), "alg must be"),
        (lambda: random.stateless_normal([], (1, 2), dtype="int32"), "dtype must be"),
        (lambda: random.split((1, 2), -1), "num must be at least 0"),
        (lambda: random.fold_in((1, 2), 0.5), "data must be"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
