"""What a file is, from its first bytes. Names are never trusted."""

from __future__ import annotations

import re
from typing import Literal, TypeAlias

from recordio.records import framing

Codec: TypeAlias = Literal["gzip", "zlib"]
# The public `compression` argument. The capitals and "" are TensorFlow's spellings.
Compression: TypeAlias = Literal["auto", "gzip", "zlib", "GZIP", "ZLIB", ""] | None
Format: TypeAlias = Literal["plain", "gzip", "zlib", "riegeli"]

HEAD_BYTES = 512
GZIP_MAGIC = b"\x1f\x8b\x08"
_RIEGELI_MAGIC = bytes.fromhex("83af70d10d884a3f")

_FOREIGN = {
    rb"(\xef\xbb\xbf)?version https://git-lfs": "a Git LFS pointer; fetch the data with `git lfs pull`",
    rb"/annex/objects/": "a git-annex pointer; fetch the data with `git annex get`",
    rb"\x1f\x8b\x08": "gzip data; it may have been compressed twice",
    rb"\x28\xb5\x2f\xfd": "Zstandard data; decompress it first",
    rb"BZh[1-9]": "bzip2 data; decompress it first",
    rb"\xfd7zXZ\x00": "xz data; decompress it first",
    rb"\x04\x22\x4d\x18": "LZ4 data; decompress it first",
    rb"\xff\x06\x00\x00sNaPpY": "Snappy data; decompress it first",
    rb"PK\x03\x04": "a ZIP archive; unpack it first",
    rb"7z\xbc\xaf\x27\x1c": "a 7-Zip archive; unpack it first",
    rb".{257}ustar": "a tar archive; unpack it first",
    rb"PAR1": "a Parquet file",
    rb"ARROW1": "an Arrow file",
    rb"Obj\x01": "an Avro file",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array file",
    rb"SQLite format 3": "an SQLite database",
    rb"\x0a\x23\xd7\xce": "an MXNet RecordIO file",
    rb"\x89PNG\r\n": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"GIF8[79]a": "a GIF image",
    rb"%PDF-": "a PDF document",
    rb"(?i)\s*<(!doctype html|html|\?xml)": "an HTML or XML page, perhaps from a failed download",
    rb"\s*[\[{]\s*[\"{][^\x00-\x08]*\Z": "JSON text",
    rb"[^\x00-\x08\x0e-\x1f]{12,}\Z": "text",
}


def detect(head: bytes) -> Format:
    """How to read the file that starts with `head`. Anything unknown is "plain", and fails as such."""
    # First, since a length can spell either compression's magic.
    if framing.declared_length(head[: framing.HEADER]) is not None:
        return "plain"
    if head.startswith(_RIEGELI_MAGIC):
        return "riegeli"
    if head.startswith(GZIP_MAGIC):
        return "gzip"
    # Zlib's magic is weak. The high half of a length is zero even where its header is damaged.
    damaged_frame = len(head) >= framing.OVERHEAD and head[4:8] == bytes(4)
    return "zlib" if _is_zlib(head) and not damaged_frame else "plain"


def _is_zlib(head: bytes) -> bool:
    if len(head) < 2 or head[0] & 0x8F != 8 or head[1] & 0x20:
        return False
    return int.from_bytes(head[:2]) % 31 == 0 and identify(head) is None


def identify(head: bytes) -> str | None:
    """What a file that does not start with a frame is instead, if we can tell."""
    for pattern, kind in _FOREIGN.items():
        if re.match(pattern, head, re.DOTALL):
            return f"not a TFRecord file but {kind}"
    return None


def check_compression(compression: str | None) -> Codec | Literal["auto"] | None:
    """The `compression` argument in its one spelling. "" is TensorFlow's None."""
    if compression is not None and not isinstance(compression, str):
        raise TypeError(f"compression must be a string or None, not {type(compression).__name__}")
    match (compression or "").lower():
        case "":
            return None
        case "auto":
            return "auto"
        case "gzip":
            return "gzip"
        case "zlib":
            return "zlib"
    raise ValueError(f'compression must be "auto", "gzip", "zlib" or None, not {compression!r}')


def output_codec(compression: str | None, name: str) -> Codec | None:
    """The codec to write `name` with: "auto" follows a .gz or .zz suffix."""
    codec = check_compression(compression)
    if codec != "auto":
        return codec
    return "gzip" if name.lower().endswith(".gz") else "zlib" if name.lower().endswith(".zz") else None
