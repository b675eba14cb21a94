import os
import subprocess
import sys

import pytest

from tests import manual

PROGRAM = manual.ROOT / "tests/partners/typed_program.py"


@pytest.mark.parametrize(
    "checker", [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]], ids=lambda words: words[0]
)
def test_a_typed_program_needs_no_casts(checker):
    # Without this, pyright's launcher asks the package registry for a newer version.
    environment = {**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    command = [sys.executable, "-m", *checker, str(PROGRAM)]
    result = subprocess.run(
        command, cwd=manual.ROOT, env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
