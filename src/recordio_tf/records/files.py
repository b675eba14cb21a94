"""From the `files` argument to what TensorFlow's reader takes: a path and a compression type for each file.

Names are expanded, and compression is detected, by the core when the dataset is built.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

import tensorflow as tf

from recordio.errors import printable
from recordio.parallel.ordered import map_files
from recordio.records.formats import check_compression
from recordio.records.reader import detect_format
from recordio.storage.files import File, Files, expand
from recordio.storage.stores import StorageOptions

_COMPRESSION_TYPES = {"plain": "", "gzip": "GZIP", "zlib": "ZLIB"}


class Source(NamedTuple):
    """One file. `size` is in bytes, as stored."""

    path: bytes
    compression_type: str
    size: int


def find_sources(
    files: Files, compression: str | None = "auto", storage_options: StorageOptions = None
) -> list[Source]:
    """Every file that `files` names, in reading order. ValueError for one that TensorFlow cannot read."""
    codec = check_compression(compression)
    if isinstance(files, Iterable) and not isinstance(files, str | bytes) and not hasattr(files, "read"):
        files = list(files)
    check_locations(files if isinstance(files, list) else [files], storage_options)
    found = expand(files)

    def source(file: File) -> Source:
        name = printable(file.name)
        if file.handle is not None or file.size is None:
            raise ValueError(f"TensorFlow reads ordinary files by name, and {name} is an open file or a pipe")
        stored = detect_format(file)
        if stored == "riegeli":
            raise ValueError(f"TensorFlow cannot read {name}, a Riegeli file; the NumPy backend can")
        path = _url(file) if file.is_remote else file.path
        check_locations([path], None)
        chosen = stored if codec == "auto" else codec or "plain"
        return Source(os.fsencode(path), _COMPRESSION_TYPES[chosen], file.size)

    return map_files(source, found, any(file.is_remote for file in found))


def check_locations(locations: Iterable[object], storage_options: StorageOptions) -> None:
    """Refuses, before anything is looked up, URLs and options that TensorFlow's file systems do not take."""
    if storage_options:
        raise ValueError("TensorFlow takes no storage_options: its file systems read the environment")
    for location in locations:
        if isinstance(location, str) and "://" in location:
            scheme = location.partition("://")[0]
            if scheme not in tf.io.gfile.get_registered_schemes():
                raise ValueError(printable(f"TensorFlow cannot read {scheme}:// URLs; the NumPy backend can"))


def _url(file: File) -> str:
    # Some versions of gcsfs spell the scheme in a way that TensorFlow does not know.
    return "gs" + file.name[3:] if file.name.startswith("gcs://") else file.name
