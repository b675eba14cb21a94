import pytest

import recordio as rio
from tests.tf.backend.records import record


@pytest.fixture
def write(tmp_path):
    """Writes records to a file in the test's folder, and gives its path."""

    def write(records, name="data.tfrecord"):
        with rio.RecordWriter(tmp_path / name) as writer:
            writer.write_many(records)
        return tmp_path / name

    return write


@pytest.fixture
def files(write):
    """Records 0 to 39, in four files of unequal length and mixed compression."""
    spans = {"a": (0, 7), "b.gz": (7, 20), "c": (20, 20), "d.zz": (20, 40)}
    return [write(map(record, range(*span)), name) for name, span in spans.items()]
