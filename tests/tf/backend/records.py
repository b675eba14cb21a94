"""Numbered records for the tests of `dataset` and `mix`."""

import numpy as np

import recordio as rio
import recordio_tf

N = {"n": rio.FixedLenFeature([], "int64")}
SPEC = N | {
    "ids": rio.VarLenFeature("int64"),
    "steps": rio.FixedLenSequenceFeature([], "int64", True, -1),
    "sparse": rio.SparseFeature("ids", "ids", "int64", 9),
}


def record(n):
    return rio.serialize_example({"n": n, "ids": np.arange(n % 3), "steps": np.arange(n % 4)})


def numbers(files, **options):
    return [element["n"].numpy().tolist() for element in recordio_tf.dataset(files, N, **options)]
