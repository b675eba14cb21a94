"""A job object, which is how Windows ends a process together with those that it started."""

from __future__ import annotations

import ctypes
import struct
import sys

_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000


def tie_descendants_to_this_process() -> None:
    """On Windows, have the system kill the processes that this one starts when it ends, however it ends.

    A sandbox may refuse the job. The worker then runs as well as ever, so that is not an error.
    """
    if sys.platform == "win32":
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.CreateJobObjectW.restype = kernel32.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel32.CreateJobObjectW(None, None))  # The only handle, open until the end.
        # A JOBOBJECT_EXTENDED_LIMIT_INFORMATION in which only LimitFlags is set.
        limits = struct.pack("16xI124x", _KILL_ON_JOB_CLOSE)
        if kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits)):
            kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(kernel32.GetCurrentProcess()))
