"""HTTP downloads, made on the session of fsspec's HTTP file system.

fsspec's own file objects hide the response's headers, which tell which version of a file is being sent.
"""

from __future__ import annotations

from typing import Any

STALL_SECONDS = 20.0


async def get_client(**options: Any) -> Any:
    """Return an aiohttp session. By default aiohttp ends any transfer after five minutes, healthy or not."""
    import aiohttp

    options.setdefault(
        "timeout", aiohttp.ClientTimeout(total=None, connect=STALL_SECONDS, sock_read=STALL_SECONDS)
    )
    # Each open file holds a connection, so a connection limit would block opening the next file.
    if "connector" not in options:
        options["connector"] = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(**options)


class Download:
    """The response to one GET request.

    Args:
        fs: An fsspec HTTP file system.
        url: The file.
        span: The bytes to ask for, or None for all. The server may send all of them anyway.

    Attributes:
        position: The offset in the file of the next byte that `read` returns.
        file_size: The size of the whole file, if the response gives it.
    """

    def __init__(self, fs: Any, url: str, span: range | None) -> None:
        self._loop = fs.loop
        # A response that is compressed in transit would have another size and another ETag.
        headers = {**fs.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        if span is not None:
            headers["Range"] = f"bytes={span.start}-{span.stop - 1}"

        async def get() -> Any:
            session = await fs.set_session()
            response = await session.get(fs.encode_url(url), **{**fs.kwargs, "headers": headers})
            response.raise_for_status()
            return response

        self._response = self._run(get)
        self.position, self.file_size = 0, None
        if self._response.status == 206:
            sent, _, total = self._response.headers.get("Content-Range", "").rpartition("/")
            first = sent.removeprefix("bytes ").partition("-")[0]
            self.position = int(first) if first.isdecimal() else span.start if span else 0
            self.file_size = int(total) if total.isdecimal() else None
        elif span is not None and self._response.content_length == len(span):
            self.position = span.start  # Some servers send the range with status 200.
        elif self._response.headers.get("Content-Encoding", "identity") == "identity":
            self.file_size = self._response.content_length

    def is_version(self, version: str) -> bool:
        """Return whether the response may be of `version`, which is an ETag or a Last-Modified date."""
        sent = self._response.headers.get("Last-Modified" if version.endswith(" GMT") else "ETag")
        return not (sent and version) or sent.removeprefix("W/") == version.removeprefix("W/")

    def read(self, size: int) -> bytes:
        """Return the next `size` bytes. Return fewer at the end, or if the next call will fail."""

        async def read() -> bytes:
            parts: list[bytes] = []
            missing = size
            try:
                while missing and (part := await self._response.content.read(missing)):
                    parts.append(part)
                    missing -= len(part)
            except Exception:
                if not parts:  # Otherwise aiohttp raises it again on the next read.
                    raise
            return b"".join(parts)

        data: bytes = self._run(read)
        self.position += len(data)
        return data

    def skip_to(self, offset: int) -> None:
        """Discard what precedes `offset`, for a server that ignores ranges."""
        while self.position < offset:
            if not self.read(min(offset - self.position, 1 << 20)):
                raise EOFError(f"the data stopped at byte {self.position:,}")

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._response.close)

    def _run(self, function: Any) -> Any:
        from fsspec.asyn import sync

        return sync(self._loop, function)
