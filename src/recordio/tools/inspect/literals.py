"""Writes values as Python source. Credentials are masked, as printed code gets pasted into bug reports."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from recordio.errors import printable

_MASK = "..."
# Any option may hold a secret, so only these, and booleans, are shown.
_HARMLESS_OPTION = re.compile(
    r"access|account_name|addressing_style|cache_storage|(default_)?(block_size|cache_type)|default_location"
    r"|endpoint_url|fo|host|max_attempts|mode|path|port|profile|project|(target_)?protocol|region_name|retries"
    r"|revision|signature_version|(connect_|read_)?timeout|verify"
)
_HARMLESS_TOKENS = (
    "anon",
    "google_default",
    "cloud",
    "cache",
    "browser",
)  # gcsfs's ways to find credentials.
_URL_LOGIN = re.compile(r"(?<=://)[^/?#]*@")
_URL_PARAMETER = re.compile(r"(?<=[?&])(?!(?:download|raw|alt|generation|versionId)=)([^=&]*=)?[^&]+")


def literal(value: object) -> str:
    """Return source code for a value. Strings get double quotes, and control characters become escapes."""
    if isinstance(value, str):
        return '"' + printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(literal, value))}]" if isinstance(value, list) else repr(value)


def masked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return storage options with "..." in place of every value that is not known to be harmless."""
    return {name: _masked(name, value) for name, value in options.items()}


def masked_url(path: str) -> str:
    """Return a URL with "..." in place of its login and its query's values. A local path is unchanged."""
    if "://" not in path:
        return path
    # In Azure's abfs://container@account URLs, the part before "@" is not a login.
    path = path if re.match(r"(abfss?|az|wasbs?)://", path) else _URL_LOGIN.sub(_MASK + "@", path)
    if not re.search(r"(^|::)https?://", path, re.IGNORECASE):  # Elsewhere, "?" is a wildcard.
        return path
    address, mark, query = path.partition("?")
    return address + _URL_PARAMETER.sub(lambda match: (match[1] or "") + _MASK, mark + query)


def _masked(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return (
            dict.fromkeys(value, _MASK) if name in ("headers", "cookies", "params") else masked_options(value)
        )
    if value is None or isinstance(value, bool) or (name == "token" and value in _HARMLESS_TOKENS):
        return value
    if _HARMLESS_OPTION.fullmatch(name) and not isinstance(value, list):
        return masked_url(value) if isinstance(value, str) else value
    return _MASK
