"""What every fuzzer does last."""

import sys
import tempfile
from pathlib import Path

import atheris


def fuzz(check, seeds):
    """Call `check` on mutations of `seeds`, under the libFuzzer options on the command line."""
    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(seeds):
            Path(folder, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, folder], check)
        atheris.Fuzz()
