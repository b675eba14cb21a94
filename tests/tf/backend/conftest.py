import pytest

import recordio as rio


@pytest.fixture
def write(tmp_path):
    """Writes records to a file in the test's folder, and gives its path."""

    def write(records, name="data.tfrecord"):
        with rio.RecordWriter(tmp_path / name) as writer:
            writer.write_many(records)
        return tmp_path / name

    return write
