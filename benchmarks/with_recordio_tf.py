"""The workloads on recordio's TensorFlow backend, to compare with the hand-written pipelines."""

import recordio_tf
from benchmarks import specs
from recordio_tf.tasks.classification import RecordInputImagePreprocessor
from recordio_tf.tasks.detection import TfExampleDecoder


def parse(files, spec, batch_size):
    return recordio_tf.dataset(files, specs.features(recordio_tf, spec), batch_size=batch_size)


def imagenet(files, batch_size):
    preprocess = RecordInputImagePreprocessor(224, 224, batch_size, 2).parse_and_preprocess
    return recordio_tf.dataset(files, transform=preprocess, batch_size=batch_size)


def detection(files):
    return recordio_tf.dataset(files, transform=TfExampleDecoder(include_mask=True))
