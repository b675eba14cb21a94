import pytest
from click.testing import CliRunner

from recordio.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `recordio` in an empty folder, expecting `status`. An unforeseen exception fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(main, list(map(str, arguments)), prog_name="recordio", **options)
        assert "RECORDIO_TRACEBACK" not in result.stderr
        assert status is None or result.exit_code == status, result.output
        return result

    return run
