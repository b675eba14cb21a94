"""Retrying requests to remote stores, and turning each client library's errors into built-in ones."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from recordio.errors import RecordError, printable
from recordio.storage.urls import MASK, mask_urls

T = TypeVar("T")

DELAYS = (0.1, 0.5, 2.0, 4.0)  # Seconds between attempts.
_MAX_RETRY_AFTER = 30.0
# Mistakes in the call or the configuration, which another attempt cannot fix.
_NOT_TRANSFERS = (ImportError, LookupError, MemoryError, NotImplementedError, TypeError, ValueError)
_PERMANENT = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)
_OTHERS = (ConnectionError, OSError, Exception)


class RangesIgnoredError(ConnectionError):
    """A web server answered a request for a byte range with the whole file."""


def retry(attempt: Callable[[], T], url: str, action: str) -> T:
    """Return the result of `attempt`, calling it again with back-off after a failure that may be temporary.

    Args:
        attempt: Makes the request.
        url: What is requested. Its login and query appear in no error, nor in any that led to it.
        action: What is being done, for messages, such as "reading at byte 0".

    Raises:
        FileNotFoundError: The store says that there is no such file.
        PermissionError: The store denies access.
        ConnectionError: The store rejects the request, or every attempt failed.
    """
    try:
        return _keep_trying(attempt, f"{mask_urls(url)}: {action}")
    except Exception as error:
        if not _tells_secrets(error):
            raise
        masked = _masked(error)
    raise masked  # Outside the handler, or the original would be its context.


def _tells_secrets(error: BaseException | None) -> bool:
    """Return whether `error`, or one that led to it, shows a URL's secrets. Redirects are often signed."""
    while error is not None:
        text = f"{error} {error!r}"
        # If our message has masked the URL, the client's may hold the secrets in any spelling.
        if MASK in text or mask_urls(text) != text:
            return True
        error = error.__cause__ or error.__context__
    return False


def _masked(error: Exception) -> Exception:
    """Return an error like `error` that shows no secrets, and has no cause."""
    if isinstance(error, RecordError | RangesIgnoredError):  # Ours name files by their masked names.
        error.__cause__ = error.__context__ = None
        return error
    kind = next(base for base in type(error).__mro__ if base in _PERMANENT + _NOT_TRANSFERS + _OTHERS)
    masked = kind(mask_urls(str(error)))
    vars(masked)["status"] = http_status(error)
    return masked


def _keep_trying(attempt: Callable[[], T], what: str) -> T:
    delays = list(DELAYS)
    while True:
        try:
            return attempt()
        except (RecordError, RangesIgnoredError):
            raise
        except Exception as error:  # Each client library has its own family of network errors.
            _raise_if_permanent(error, printable(what))
            if not delays:
                message = f"{what} failed {len(DELAYS) + 1} times: {_describe(error)}"
                raise ConnectionError(printable(message)) from error
            # The jitter keeps many workers from retrying at the same instant.
            time.sleep(max(delays.pop(0) * (0.75 + os.urandom(1)[0] / 512), _retry_after(error)))


def http_status(error: BaseException) -> int | None:
    """Return the HTTP status behind an error from any store's client library, or None."""
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        metadata = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
        statuses = [getattr(cause, name, None) for name in ("status", "status_code")]
        statuses.append(getattr(response, "status_code", None))
        for status in (*statuses, vars(cause).get("code"), metadata.get("HTTPStatusCode")):
            if isinstance(status, int) and 400 <= status < 600:
                return status
        if type(cause) is OSError and str(cause).startswith("Forbidden"):  # gcsfs keeps no status for this.
            return 403
    return None


def _raise_if_permanent(error: Exception, what: str) -> None:
    status = http_status(error)
    if status in (401, 403):
        raise PermissionError(f"{what}: access is denied (HTTP {status})") from error
    if status in (404, 410):
        raise FileNotFoundError(f"{what}: no such file (HTTP {status})") from error
    if status is not None:
        if status in (408, 429) or (status >= 500 and status != 501):
            return
        raise ConnectionError(f"{what} failed: {printable(_describe(error))}") from error
    if any("Certificate" in type(cause).__name__ for cause in _causes(error)):
        raise ConnectionError(f"{what} failed: {printable(_describe(error))}") from error
    if any(type(cause).__name__ == "NoCredentialsError" for cause in _causes(error)):
        raise PermissionError(f"{what}: {error}") from error
    if getattr(error, "winerror", None) == 123:  # Windows cannot look up a name that contains `*`.
        raise FileNotFoundError(f"{what}: no such file") from error
    if not _is_disguised(error) and isinstance(error, _PERMANENT + _NOT_TRANSFERS):
        raise error


def _is_disguised(error: BaseException) -> bool:
    """Return whether this is a network failure. fsspec reports any failed HTTP look-up as "not found"."""
    cause = error.__cause__
    from_network = isinstance(cause, TimeoutError) or type(cause).__module__.startswith("aiohttp")
    return isinstance(error, FileNotFoundError) and from_network and not isinstance(cause, ValueError)


def _describe(error: BaseException) -> str:
    if status := http_status(error):
        return f"HTTP {status}"
    cause = error.__cause__ if _is_disguised(error) else error
    return (
        "the server stopped responding"
        if isinstance(cause, TimeoutError)
        else f"{type(cause).__name__}: {cause}"
    )


def _retry_after(error: BaseException) -> float:
    for cause in _causes(error):
        headers = getattr(cause, "headers", None) or getattr(
            getattr(cause, "response", None), "headers", None
        )
        seconds = str((headers or {}).get("Retry-After", ""))
        if seconds.isdecimal():
            return min(float(seconds), _MAX_RETRY_AFTER)
    return 0.0


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
