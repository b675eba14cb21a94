import os
import subprocess
import sys

import pytest

from tests.manual import ROOT


@pytest.mark.parametrize(
    ("test", "has_corpus", "status"),
    [
        ("def test(corpus): pass", False, 0),
        ("def test(corpus): pytest.skip('no reason')", True, 1),
        ("def test(): pytest.importorskip('absent')", False, 1),
    ],
)
def test_ci_fails_on_any_skip_but_that_of_an_absent_corpus(tmp_path, test, has_corpus, status):
    (tmp_path / "test_one.py").write_text(f"import pytest\n{test}\n")
    environment = {**os.environ, "CI": "true", "RECORDIO_CORPUS": str(tmp_path) * has_corpus}
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", tmp_path]
    assert subprocess.run(command, cwd=ROOT, env=environment, capture_output=True).returncode == status
