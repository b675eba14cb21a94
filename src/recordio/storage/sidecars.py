"""Telling, by name alone, which files and folders beside record files hold no records."""

from __future__ import annotations

import functools
import mimetypes
import os
import re
from collections.abc import Iterable

# What exporters, job runners and file managers leave beside record files.
_SIDECAR = re.compile(
    r"\..*|_(success|committed|started|metadata).*|(readme|license|licence)|thumbs\.db|desktop\.ini"
    r"|.*(_\$folder\$|:zone\.identifier)"
    r"|.*\.(idx|index|tfindex|pbtxt|json|ya?ml|txt|md|csv|tsv|log|crc|md5|sha256|png|jpe?g)",
    re.IGNORECASE | re.DOTALL,
)
_SHARD_NUMBER = re.compile(r"-[0-9]+-of-[0-9]+")
# These can be record files themselves, so they count as sidecars only beside the data that they describe.
_DESCRIPTION = re.compile(
    r"(?P<data>.+)\.(specs?|schema|meta|metadata|stats|info)", re.IGNORECASE | re.DOTALL
)
_HIDDEN_FOLDER = re.compile(
    r"\..*|_temporary|beam-temp-.*|_spark_metadata|_delta_log|__pycache__|__MACOSX|lost\+found"
    r"|(?i:\$recycle\.bin)|System Volume Information",
    re.DOTALL,
)
# Suffixes that are common beside training data, and that Python's table of media types lacks.
_OTHER_SUFFIX = re.compile(
    r"\.(arrow|ckpt|flac|ipynb|jsonl|keras|mkv|np[yz]|ogg|onnx|parquet|pkl|pth?|safetensors|toml|webp)"
)


def find_sidecars(paths: Iterable[str]) -> set[str]:
    """Return those of `paths` that hold no data: hidden files, indexes, `x.spec` beside `x`, and the like."""
    paths = set(paths)
    sidecars = {path for path in paths if _SIDECAR.fullmatch(os.path.basename(path))}
    described = {path: match["data"] for path in paths if (match := _DESCRIPTION.fullmatch(path))}
    if described:
        data = paths - sidecars - described.keys()
        data |= {_SHARD_NUMBER.sub("", path) for path in data} | {os.path.splitext(path)[0] for path in data}
        sidecars |= {path for path, name in described.items() if name in data}
    return sidecars


def is_hidden_folder(name: str) -> bool:
    """Return whether a folder of this name holds a program's working files, and not data."""
    return _HIDDEN_FOLDER.fullmatch(name) is not None


def is_other_type(path: str) -> bool:
    """Return whether the suffix of `path` says that it is no record file, as ".py" and ".wav" do."""
    suffix = os.path.splitext(path)[1].lower()
    return suffix in _typed_suffixes() or _OTHER_SUFFIX.fullmatch(suffix) is not None


@functools.cache
def _typed_suffixes() -> set[str]:
    types = mimetypes.MimeTypes().types_map[True]  # Python's own table, without this machine's additions.
    return {suffix for suffix, kind in types.items() if kind != "application/octet-stream"}
