"""What every fuzzer does last."""

import sys
import tempfile
from pathlib import Path

import atheris


def fuzz(check, seeds, mutate=None):
    """Call `check` on mutations of `seeds`, under the libFuzzer options on the command line.

    `mutate(data, max_size, seed)` replaces libFuzzer's own mutations.
    """
    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(seeds):
            Path(folder, str(number)).write_bytes(seed)
        custom = {"custom_mutator": mutate} if mutate else {}
        # Instrumented comparisons of arrays leak their results, which soon passes the default of 2 GB.
        atheris.Setup([sys.argv[0], "-rss_limit_mb=8192", *sys.argv[1:], folder], check, **custom)
        atheris.Fuzz()
