import pytest

from tests.pipeline.data import write_files


@pytest.fixture
def plain(tmp_path):
    return write_files(tmp_path / "plain")


@pytest.fixture(params=[None, "gzip"])
def files(request, tmp_path):
    return write_files(tmp_path / "files", compression=request.param)
