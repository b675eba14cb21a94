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
        # Instrumented comparisons of arrays leak their results, which soon passes the default of 2 GB.
        atheris.Setup([sys.argv[0], "-rss_limit_mb=8192", *sys.argv[1:], folder], check)
        atheris.Fuzz()
