import contextlib

import pytest

from tests.engines import data, offline  # `offline` raises outside a network namespace.


@pytest.fixture(scope="session")
def ray():
    with offline.ray_cluster() as started:
        yield started


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """The folder that Spark is started in, and so resolves relative paths against."""
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture(scope="session")
def spark(workspace):
    import recordio.spark

    with contextlib.ExitStack() as stack:
        with contextlib.chdir(workspace):
            session = stack.enter_context(offline.spark_session())
        recordio.spark.register(session)
        yield session


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """One file of `data.ROWS`."""
    return data.write(tmp_path_factory.mktemp("large") / "large.tfrecord", data.ROWS)


@pytest.fixture(scope="session")
def damaged(tmp_path_factory):
    """The same, with one bit flipped in the record `data.DAMAGED_ID`."""
    return data.damage(data.write(tmp_path_factory.mktemp("damaged") / "damaged.tfrecord", data.ROWS))
