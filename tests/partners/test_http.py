import http.server
import re
import threading

import pytest

import recordio as rio
from recordio.storage import streams
from tests.records.frames import CODECS, frames, random_records

RECORDS = random_records([984] * 600)
DATA = frames(RECORDS)


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves `server.files`. While `server.cuts` lasts, a reply that reaches byte 300,000 stops there."""

    def do_HEAD(self):
        self.do_GET(send=False)

    def do_GET(self, send=True):
        server, name = self.server, self.path.partition("?")[0][1:]
        data = (
            server.files.get(name) if name else "".join(f'<a href="{n}">x</a>' for n in server.files).encode()
        )
        if server.failures:
            return self.send_error(server.failures.pop())
        if data is None:
            return self.send_error(404)
        span = server.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, stop = (int(span[1]), min(int(span[2]) + 1, len(data))) if span else (0, len(data))
        self.send_response(206 if span else 200)
        if span:
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{len(data)}")
        cut = send and start <= 300_000 < stop and server.cuts
        if not (cut and server.quiet):
            self.send_header("Content-Length", str(stop - start))
        self.end_headers()
        server.cuts -= bool(cut)
        return self.wfile.write(data[start : 300_000 if cut else stop]) if send else None

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(streams, "_RETRY_DELAYS", (0, 0, 0))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {"a": DATA, "b.gz": CODECS["gzip"](DATA)}
        server.ranges, server.cuts, server.quiet, server.failures = True, 0, False, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_files_folders_globs_and_queries(server):
    assert list(rio.read_records(f"{server.url}/a?signature=1")) == RECORDS
    assert list(rio.read_records([f"{server.url}/", f"{server.url}/*.gz"])) == RECORDS * 3
    assert rio.RecordSource(f"{server.url}/a?signature=1")[599] == RECORDS[599]
    with pytest.raises(FileNotFoundError, match="gone"):
        rio.read_records(f"{server.url}/gone")


@pytest.mark.parametrize("name", ["a", "b.gz"])
@pytest.mark.parametrize("quiet", [False, True], ids=["with a length", "without"])
def test_a_cut_is_retried_or_reported(server, name, quiet):
    """In the plain file the cut falls between two records, where it would pass for the end."""
    server.cuts, server.quiet = 2, quiet
    assert list(rio.read_records(f"{server.url}/{name}")) == RECORDS
    assert server.cuts == 0
    server.cuts = 100
    with pytest.raises(ConnectionError, match=f"{name}: reading at byte .* failed 4 times"):
        list(rio.read_records(f"{server.url}/{name}", on_corrupt="skip"))


@pytest.mark.parametrize("quiet", [False, True])
def test_a_cut_in_random_access(server, quiet):
    source = rio.RecordSource(f"{server.url}/a")
    server.cuts, server.quiet = 2, quiet
    assert source[300] == RECORDS[300]
    server.cuts = 100
    with pytest.raises(ConnectionError):
        source[300]


def test_a_server_that_ignores_ranges_can_only_stream(server):
    server.ranges = False
    assert list(rio.read_records(f"{server.url}/a")) == RECORDS
    with pytest.raises(ConnectionError, match="ignores ranges"):
        rio.RecordSource(f"{server.url}/a")


@pytest.mark.parametrize(("status", "kind"), [(403, PermissionError), (503, ConnectionError)])
def test_a_refusal_is_not_called_a_missing_file(server, status, kind):
    server.failures = [status] * 2
    with pytest.raises(kind, match=str(status)):
        rio.read_records(f"{server.url}/a")


def test_a_passing_failure_on_opening_is_retried(server):
    records = rio.read_records(f"{server.url}/a")
    server.failures = [503] * 2
    assert list(records) == RECORDS
