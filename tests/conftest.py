import dataclasses
import gc
import os
import sys
from pathlib import Path

import pytest

import recordio as rio
from recordio import extras
from recordio.kernels import loader
from tests import platforms
from tests.pipeline.data import write_files

# No client may look for credentials or a metadata service beyond this machine.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Otherwise, whether a test used the kernels would depend on the tests before it. CI also runs with "1".
loader._setting = os.environ.setdefault("RECORDIO_JIT", "0")

NO_CORPUS = "RECORDIO_CORPUS names no folder"
FAST_MODULES = ("isal.isal_zlib", "farmhash")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real files that RECORDIO_CORPUS names."""
    if not os.environ.get("RECORDIO_CORPUS"):
        pytest.skip(NO_CORPUS)
    return Path(os.environ["RECORDIO_CORPUS"]).resolve()


@pytest.fixture(params=["installed", "without-fast"])
def either_way(request, monkeypatch):
    """Run a test with whatever is installed, then with the `fast` extra hidden."""
    if request.param == "without-fast":
        for module in FAST_MODULES:
            monkeypatch.setitem(sys.modules, module, None)
    extras.optional.cache_clear()
    yield
    extras.optional.cache_clear()


@pytest.fixture
def pillow_only(monkeypatch):
    """Leave every JPEG to Pillow, which otherwise gets only the files that simplejpeg refuses."""
    monkeypatch.setattr("recordio.image.codecs.jpeg_kernel._workspace", lambda _: None)
    monkeypatch.setattr("recordio.image.codecs.jpeg.Jpeg._with_simplejpeg", lambda *_, **__: None)


@pytest.fixture(params=["simplejpeg", "pillow"])
def both_jpeg_libraries(request):
    """Run a test as usual, then with Pillow decoding every JPEG."""
    if request.param == "pillow":
        request.getfixturevalue("pillow_only")


@pytest.fixture
def use_kernels(monkeypatch):
    """A function that turns the compiled kernels on or off, to compare them with their NumPy versions."""
    return lambda on: monkeypatch.setattr(loader, "_setting", "1" if on else "0")


@pytest.fixture(params=["numpy", "numba"])
def both_routes(request, use_kernels):
    """Run a test on the NumPy versions, then on the compiled kernels."""
    use_kernels(request.param == "numba")


@pytest.fixture
def no_collector():
    """Turn the garbage collector off, so that what a reference cycle holds stays alive."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def limits():
    """`rio.limits`, restored afterwards."""
    before = dataclasses.asdict(rio.limits)
    yield rio.limits
    for name, value in before.items():
        setattr(rio.limits, name, value)


@pytest.fixture
def plain(tmp_path):
    return write_files(tmp_path / "plain")


@pytest.fixture(params=[None, "gzip"])
def files(request, tmp_path):
    return write_files(tmp_path / "files", compression=request.param)


def pytest_sessionfinish(session):
    """Fail CI on a skipped test, which has silently stopped running, unless the machine cannot run it."""
    if hasattr(session.config, "workerinput"):  # pytest-xdist reports to the main process.
        return
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    reasons = [report.longrepr[2] for report in reporter.stats.get("skipped", [])]
    accepted = (NO_CORPUS, *platforms.REASONS)
    if os.environ.get("CI") and not all(reason.endswith(accepted) for reason in reasons):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
