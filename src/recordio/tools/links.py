"""Recognizing links, which the tools must not follow in circles or out of a folder."""

from __future__ import annotations

import os
import stat
import sys
from pathlib import Path


def is_link(path: Path) -> bool:
    """Return whether `path` is a symbolic link or a junction, which is Windows' usual link to a folder."""
    if sys.platform == "win32" and os.path.lexists(path):
        return path.lstat().st_reparse_tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)
    return path.is_symlink()
