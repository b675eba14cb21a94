"""Both backends against the installed TensorFlow Datasets, on other data than the committed folders hold."""

import sys

import pytest

import recordio as rio
import recordio_tf
from tests.tfds import oracle
from tests.tfds.conformance import READS, Recorded


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("tfds")
    oracle.run(data_dir, seed=1, random_splits=30)
    yield Recorded(data_dir)
    assert "tensorflow_datasets" not in sys.modules


def test_tfds_is_not_imported_where_there_is_a_network(monkeypatch):
    monkeypatch.setattr(oracle, "is_isolated", lambda: False)
    with pytest.raises(RuntimeError, match="unshare"):
        oracle.import_tfds()
    assert "tensorflow_datasets" not in sys.modules


@pytest.mark.parametrize("read", READS)
def test_numpy_values(recorded, read):
    recorded.check_read(rio.tfds, read)


@pytest.mark.parametrize("read", [read for read in READS if read != "episodes"])
def test_graph_values(recorded, read):
    recorded.check_read(recordio_tf.tfds, read)


def test_graph_values_of_the_episodes_whose_frames_stack(recorded):
    recorded.check_read(
        recordio_tf.tfds, "episodes", keep=lambda episode: len(episode["steps"]) < 3, on_corrupt="skip"
    )


def test_numpy_splits(recorded):
    recorded.check_splits(rio.tfds)


def test_graph_splits(recorded):
    recorded.check_splits(recordio_tf.tfds, every=4)
