import copy
import pickle

import numpy as np

from recordio import random
from recordio.random.generator import element_rng


def make_rng(**changes):
    element = {"seed": 5, "shard": (0, 1), "epoch": 0, "index": 3, **changes}
    return element_rng(np.random.SeedSequence(9), **element)


def test_its_own_methods_draw_what_numpy_does():
    rng = make_rng()
    random.split(rng)
    assert rng.random(4).tolist() == np.random.default_rng(9).random(4).tolist()


def test_it_stands_for_one_seed_even_after_drawing_or_copying():
    rng = make_rng()
    first = random.split(rng).tolist()
    rng.random()
    for same in (rng, copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))):
        assert random.split(same).tolist() == first


def test_every_element_has_its_own_seed():
    changes = [{}, {"seed": 6}, {"shard": (0, 2)}, {"epoch": 1}, {"index": 4}, {"part": 0}, {"part": 1}]
    assert len({random.split(make_rng(**change)).tobytes() for change in changes}) == len(changes)


def test_any_other_generator_advances():
    rng, again = np.random.default_rng(0), np.random.default_rng(0)
    first, second = random.split(rng).tolist(), random.split(rng).tolist()
    assert first != second
    assert random.split(again).tolist() == first
