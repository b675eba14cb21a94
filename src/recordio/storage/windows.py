"""The operations of `system` on Windows.

Windows renames or removes a file only if all who have it open have allowed that, with FILE_SHARE_DELETE. We
allow it, but Python's `open` and most programs do not. Virus scanners hold new files for a moment, so a
refusal is believed only after a second.
"""

from __future__ import annotations

import contextlib
import errno
import io
import os
import re
import stat
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from recordio.storage.streams import read_fully

assert sys.platform == "win32"  # Type checkers on other systems stop here.

import ctypes  # noqa: E402
import msvcrt  # noqa: E402
from ctypes.wintypes import BOOL, DWORD, HANDLE, INT, LPCWSTR, LPVOID  # noqa: E402

_GENERIC_READ, _GENERIC_WRITE, _DELETE = 0x80000000, 0x40000000, 0x10000
_SHARE_ALL = 7
_CREATE_NEW, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 3, 4
_NOT_THROUGH_LINK = 0x02200000  # FILE_FLAG_OPEN_REPARSE_POINT and FILE_FLAG_BACKUP_SEMANTICS.
_ACCESS_DENIED, _SHARING_VIOLATION = 5, 32
_FILE_RENAME_INFO_EX, _REPLACE_AS_POSIX = 22, 3
_EXCLUSIVE_LOCK = 2
# A lock keeps everyone else from reading its bytes, so ours is on a byte that no file reaches.
_LOCKED_BYTE = 1 << 62
_UNIX_EPOCH = 116_444_736 * 10**9  # In the 100 ns since 1601 that Windows counts.
_PAUSES = (0.001, 0.004, 0.015, 0.03, 0.05, 0.1, 0.2, 0.3, 0.3)

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = HANDLE
_kernel.CreateFileW.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE


def _declare(name: str, *types: Any) -> Callable[..., None]:
    """Return a function of Windows that takes a descriptor in place of its handle, and raises if it fails."""
    function = _kernel[name]
    function.restype, function.argtypes = BOOL, (HANDLE, *types)

    def call(descriptor: int, *arguments: object) -> None:
        if not function(msvcrt.get_osfhandle(descriptor), *arguments):
            raise ctypes.WinError(ctypes.get_last_error())

    return call


_lock_file = _declare("LockFileEx", DWORD, DWORD, DWORD, DWORD, LPVOID)
_unlock_file = _declare("UnlockFileEx", DWORD, DWORD, DWORD, LPVOID)
_set_information = _declare("SetFileInformationByHandle", INT, LPVOID, DWORD)
_set_times = _declare("SetFileTime", LPVOID, LPVOID, LPVOID)


def _open(path: str, access: int, creation: int, attributes: int = 0, flags: int = 0) -> int:
    handle = _kernel.CreateFileW(os.fspath(path), access, _SHARE_ALL, None, creation, attributes, None)
    if handle == HANDLE(-1).value:
        code = ctypes.get_last_error()
        raise OSError(0, ctypes.FormatError(code), path, code)
    return msvcrt.open_osfhandle(handle, flags | os.O_NOINHERIT)


def open_descriptor(path: str, flags: int, mode: int = 0o666) -> int:
    access = {os.O_WRONLY: _GENERIC_WRITE, os.O_RDWR: _GENERIC_READ | _GENERIC_WRITE}
    creation = _CREATE_NEW if flags & os.O_EXCL else _OPEN_ALWAYS if flags & os.O_CREAT else _OPEN_EXISTING
    wanted = access.get(flags & (os.O_WRONLY | os.O_RDWR), _GENERIC_READ)
    return _open(path, wanted, creation, flags=flags & os.O_APPEND)


class RangeFile(io.FileIO):
    """Every read on Windows moves the file's position, so the threads take turns."""

    def __init__(self, path: str) -> None:
        super().__init__(path, opener=open_descriptor)
        self._number = self.fileno()
        self._turn = threading.Lock()

    def read(self, size: int | None = -1, /) -> bytes:
        with self._turn:
            return super().read(size)

    def readinto(self, buffer: Any, /) -> int:
        with self._turn:
            return super().readinto(buffer)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        with self._turn:
            return super().seek(offset, whence)

    def read_at(self, offset: int, size: int) -> bytes:
        with self._turn:
            position = self.tell()
            try:
                super().seek(offset)
                return read_fully(super().read, size)
            finally:
                super().seek(position)


def replace(source: str, target: str) -> None:
    _patiently(_replace, source, target)


def _replace(source: str, target: str) -> None:
    try:
        os.replace(source, target)  # This refuses an open target, even if that allows it.
    except PermissionError as error:
        if error.winerror not in (_ACCESS_DENIED, _SHARING_VIOLATION):
            raise
        _require_free(target)
        _require_free(source)
        if not _replace_in_one_step(source, target):
            _replace_in_two_steps(source, target)


def _replace_in_one_step(source: str, target: str) -> bool:
    """Rename as POSIX does, and return whether that worked. It needs NTFS, and a target that is writable."""
    name = os.path.abspath(target).encode("utf-16-le", "surrogatepass")
    information = struct.pack("IPI", _REPLACE_AS_POSIX, 0, len(name)) + name + bytes(4)
    with contextlib.suppress(OSError), _opened_to_rename(source) as descriptor:
        _set_information(descriptor, _FILE_RENAME_INFO_EX, information, len(information))
        return True
    return False


def _replace_in_two_steps(source: str, target: str) -> None:
    aside = _aside(target)
    try:
        with contextlib.suppress(FileNotFoundError):
            os.rename(target, aside)
        os.replace(source, target)
    except BaseException:
        with contextlib.suppress(OSError):
            try:
                os.rename(aside, target)
            except FileExistsError:  # Another writer's file has replaced it.
                _delete(aside)
        raise
    _delete(aside)


def remove(path: str) -> None:
    _patiently(_remove, path)


def _remove(path: str) -> None:
    # A deleted file may keep its name until its last reader closes it, and nothing else can take that name.
    _require_free(path)
    os.rename(path, aside := _aside(path))
    _delete(aside)


def _aside(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:24]}.{os.urandom(6).hex()}.old")


def _delete(aside: str) -> None:
    with contextlib.suppress(OSError):  # The file has lost its name, and readers ignore a hidden one.
        if not os.lstat(aside).st_mode & stat.S_IWRITE:
            os.chmod(aside, stat.S_IWRITE)
        os.remove(aside)


def require_replaceable(paths: Iterable[str]) -> None:
    for path in paths:
        _patiently(_require_free, path)


def _require_free(path: str) -> None:
    if os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, "a folder has this name", path) from None
    try:
        with contextlib.suppress(FileNotFoundError), _opened_to_rename(path):
            pass
    except PermissionError as error:
        if error.winerror == _SHARING_VIOLATION:
            error.strerror = (
                "a program has this file open, which keeps Windows from replacing or removing it. "
                "Close the file there, and try again"
            )
        raise error from None


@contextlib.contextmanager
def _opened_to_rename(path: str) -> Iterator[int]:
    descriptor = _open(path, _DELETE, _OPEN_EXISTING, _NOT_THROUGH_LINK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _patiently(step: Callable[..., None], *paths: str) -> None:
    for pause in _PAUSES:
        try:
            return step(*paths)
        except PermissionError as error:
            if error.winerror not in (_ACCESS_DENIED, _SHARING_VIOLATION):
                raise
        time.sleep(pause)
    return step(*paths)


def lock(descriptor: int) -> None:
    _lock_file(descriptor, _EXCLUSIVE_LOCK, 0, 1, 0, _locked_place())


def unlock(descriptor: int) -> None:
    _unlock_file(descriptor, 0, 1, 0, _locked_place())


def _locked_place() -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(struct.pack("PPQP", 0, 0, _LOCKED_BYTE, 0))  # An OVERLAPPED.


def check_name(path: str) -> None:
    if len(os.path.basename(path)) > 255:  # Windows would say only that there is no such file.
        raise OSError(errno.ENAMETOOLONG, "the file's name is too long", path)
    # After a colon comes the name of a stream, which is hidden inside another file.
    if found := re.search(r'[<>:"|?*]', os.path.basename(path)):
        raise OSError(errno.EINVAL, f"a file's name cannot have {found[0]!r} on Windows", path)
    # Windows drops dots and spaces at the end of a name, and may take "nul.tfrecord" for a device.
    name, meant = os.path.basename(path), os.path.abspath(path)
    if name != meant.rpartition(os.sep)[2] and name not in ("", ".", ".."):
        raise OSError(errno.EINVAL, f"Windows takes this name for {meant}; choose another", path)


def before_append(descriptor: int) -> None:
    # Otherwise the time may change only on closing, which a reader would take for a rewrite. Once it has been
    # set, Windows leaves it alone.
    with contextlib.suppress(OSError):
        _set_times(descriptor, None, None, struct.pack("Q", _UNIX_EPOCH + time.time_ns() // 100))
