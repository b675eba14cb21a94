"""The workloads on the `tfrecord` package, which checks no CRC and gives one record at a time."""

import tfrecord

from benchmarks.data import MIXED

_KINDS = {
    key: {"int64": "int", "float32": "float", "string": "byte"}[kind] for key, (kind, _) in MIXED.items()
}


def read(files, compression=None):
    for path in files:
        yield from map(bytes, tfrecord.tfrecord_iterator(path, compression_type=compression and "gzip"))


def dicts(files):
    for path in files:
        yield from tfrecord.tfrecord_loader(path, None, _KINDS)


def write(rows, form):
    typed = [{key: (values, _KINDS[key]) for key, values in row.items()} for row in rows]

    def run(path):
        writer = tfrecord.TFRecordWriter(path)
        for row in typed:
            writer.write(row)
        writer.close()

    return run
