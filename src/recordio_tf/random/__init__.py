"""Stateless random numbers in a graph, with the arguments and results of `recordio.random`."""

from recordio_tf.random.distributions import stateless_normal, stateless_uniform
from recordio_tf.random.seeds import fold_in, split

__all__ = ["fold_in", "split", "stateless_normal", "stateless_uniform"]
