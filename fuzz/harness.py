"""Runs a fuzzer. Each input is tried on the NumPy code and on the compiled kernels, with bounds checks on."""

import os
import sys
import tempfile
from pathlib import Path

import atheris

os.environ["NUMBA_BOUNDSCHECK"] = "1"


def fuzz(check, seeds, mutate=None):
    """Call `check` on mutations of `seeds`, under the libFuzzer options on the command line.

    What `check` returns must not depend on whether the kernels are on.
    `mutate(data, max_size, seed)` replaces libFuzzer's own mutations.
    """
    from recordio.kernels import loader  # Not at the top, since each fuzzer first instruments recordio.

    def check_both(data):
        results = []
        for loader._setting in ("0", "1"):
            results.append(check(data))
        assert results[0] == results[1]

    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(seeds):
            Path(folder, str(number)).write_bytes(seed)
        custom = {"custom_mutator": mutate} if mutate else {}
        # Instrumented comparisons of arrays leak their results, which soon passes the default of 2 GB.
        atheris.Setup([sys.argv[0], "-rss_limit_mb=8192", *sys.argv[1:], folder], check_both, **custom)
        atheris.Fuzz()
