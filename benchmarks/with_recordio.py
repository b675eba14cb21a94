"""The workloads as a user of recordio writes them, with default arguments."""

import os
import types

import numpy as np

import recordio as rio
from benchmarks import specs
from benchmarks.data import MIXED
from recordio.tasks.classification import RecordInputImagePreprocessor
from recordio.tasks.detection import TfExampleDecoder


def read(files, compression=None):
    return rio.read_records(files)


def parse(files, spec, batch_size):
    return rio.dataset(files, specs.features(rio, spec), batch_size=batch_size)


def sequences(files):
    context, lists = specs.sequence_features(rio)
    return rio.dataset(files, context, sequence_features=lists, batch_size=64)


def dicts(files):
    return rio.dataset(files, specs.features(rio, "mixed"))


def imagenet(files, **workers):
    preprocess = RecordInputImagePreprocessor(224, 224, 32, 2).parse_and_preprocess
    return rio.dataset(files, transform=preprocess, batch_size=32, **workers)


def minibatch(files):
    dataset = types.SimpleNamespace(tf_record_pattern=lambda subset: files)
    return RecordInputImagePreprocessor(224, 224, 32, os.cpu_count()).minibatch(dataset, "validation")


def detection(files, **workers):
    return rio.dataset(files, transform=TfExampleDecoder(include_mask=True), **workers)


def write(rows, form):
    """A function that writes `rows`, which are first put in the form that is measured."""
    columns = {}
    for key, (kind, length) in MIXED.items():
        lists = [np.array(row[key], object if kind == "string" else kind) for row in rows]
        columns[key] = np.stack(lists) if length else rio.Ragged.from_rows(lists)

    def run(path):
        with rio.RecordWriter(path) as writer:
            writer.write_many(
                rio.serialize_examples(columns) if form == "columns" else map(rio.serialize_example, rows)
            )

    return run
