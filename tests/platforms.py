"""The only reasons to skip a test on Windows. Each names something that Windows, or Wine, does not have."""

import sys

import pytest

WINDOWS = sys.platform == "win32"
REASONS = set()
"""CI accepts a skip for one of these reasons. There are none on other platforms."""


def _lacking(reason):
    if WINDOWS:
        REASONS.add(reason)
    return pytest.mark.skipif(WINDOWS, reason=reason)


needs_fork = _lacking("Windows has no fork")
needs_signals = _lacking("Windows has no POSIX signals")
needs_symlinks = _lacking("Wine has no symbolic links, and Windows grants them only to some users")
needs_file_modes = _lacking("Windows has no POSIX permissions")
needs_device_paths = _lacking("Windows has no /dev/stdout or /dev/fd")
needs_fcntl = _lacking("Windows has no fcntl")
needs_resource_limits = _lacking("Windows has no setrlimit")
needs_any_file_name = _lacking('Windows allows no control characters and none of <>:"|?*\\ in a file name')
