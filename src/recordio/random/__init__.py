"""TensorFlow's stateless random numbers on NumPy arrays: the same seed gives the same numbers."""

from recordio.random.distributions import stateless_normal, stateless_uniform
from recordio.random.seeds import fold_in, split

__all__ = ["fold_in", "split", "stateless_normal", "stateless_uniform"]
