"""Runs one library on one workload. The process answers each line of input with JSON.

The first line makes it tune and warm up. Each later one is "run", "check" or "gil".
"""

import collections
import contextlib
import functools
import hashlib
import importlib
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator

import numpy as np
import psutil

from benchmarks import episodes
from benchmarks.data import mixed_rows

_LEADERS = 3


def peak_megabytes():
    """Return this process's peak memory, on Linux. `getrusage` would start from the parent's peak."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM"))


def _cpu_seconds():
    """Return the CPU time of this process and of all its descendants, running or ended."""
    process = psutil.Process()
    seconds = time.process_time() + sum(process.cpu_times()[2:4])
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def measure(work):
    """Time `work`. If it returns an iterator, that is run to its end after the clock stops."""
    cpu, consumer, wall = _cpu_seconds(), time.thread_time(), time.perf_counter()
    iterator = work()
    times = {"wall": time.perf_counter() - wall, "consumer": time.thread_time() - consumer}
    times["cpu"] = _cpu_seconds() - cpu
    if iterator is not None:
        collections.deque(iterator, 0)  # Leaving a loop early would also stop worker processes.
    return {**times, "peak": peak_megabytes()}


def _gil_share(work):
    from benchmarks import gil  # It needs Numba, which some contenders hide.

    return gil.share(lambda: collections.deque(work(), 0))


def _leaves(value, name=""):
    """Yield each array in a nested value, with a name for its place."""
    if isinstance(value, dict | tuple):
        for key, child in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
            yield from _leaves(child, f"{name}/{key}")
    else:
        yield name, value.numpy() if hasattr(value, "numpy") else value


def digest(values, batched, limit):
    """Return a hash of the values of the first `limit` records, which does not depend on their batching."""
    rows = collections.defaultdict(list)
    for value in values:
        for name, leaf in _leaves(value):
            for row in leaf if batched else [leaf]:
                array = np.array(row, object) if isinstance(row, bytes) else np.asarray(row)
                text = array.dtype.kind in "OS"
                content = (
                    repr(array.ravel().tolist()).encode()
                    if text
                    else array.dtype.str.encode() + array.tobytes()
                )
                rows[name].append(hashlib.sha256(content).digest())
        if len(rows[name]) >= limit:
            break
    return hashlib.sha256(b"".join(itertools.chain(*(part[:limit] for part in rows.values())))).hexdigest()


def unordered_digest(batches):
    """Return a hash of all the dense numbers in a shuffled stream, which does not depend on their order."""
    columns = collections.defaultdict(list)
    for batch in batches:
        for name, leaf in _leaves(batch):
            if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "if":
                columns[name].append(leaf.ravel())
    ordered = (np.sort(np.concatenate(parts)).tobytes() for parts in columns.values())
    return hashlib.sha256(b"".join(ordered)).hexdigest()


def _timed(build, length):
    """Return a function that iterates the pipeline up to its last element, and no further.

    Asking a tf.data iterator for one more would charge it for stopping its threads, which training never
    waits for. A pipeline that can be iterated again is built, and traced, outside the timing.
    """
    pipeline = build()
    reusable = not isinstance(pipeline, Iterator)

    def work():
        iterator = iter(pipeline if reusable else build())
        collections.deque(itertools.islice(iterator, length), 0)
        return iterator

    return work


def _reading(module, job):
    make = functools.partial(getattr(module, job["function"]), **job["arguments"])
    grid = getattr(module, "TUNINGS", [{}])
    length = sum(1 for _ in make(job["files"], **grid[0]))  # This pass also loads the compiled kernels.
    works = [_timed(functools.partial(make, job["files"], **settings), length) for settings in grid]
    # All settings run once. One time can mislead, so the leaders then take turns, and the median decides.
    times = [[measure(work)["wall"]] for work in works]
    leaders = sorted(range(len(grid)), key=times.__getitem__)[:_LEADERS]
    for number in leaders * (2 if len(grid) > 1 else 0):
        times[number].append(measure(works[number])["wall"])
    best = min(leaders, key=lambda number: statistics.median(times[number]))
    work, tuning = works[best], grid[best]
    batched = job["batched"] or (job["function"] == "read" and hasattr(module, "TUNINGS"))

    def check():
        if job["arguments"].get("shuffle"):
            return unordered_digest(make(job["files"], **tuning))
        return digest(make(job["files"][:1], **tuning), batched, job["checked"])

    return work, check


def _writing(module, job, folder):
    path = os.path.join(folder, "written")
    run = module.write(mixed_rows(job["count"]), **job["arguments"])

    def check():
        import recordio as rio

        return digest(map(rio.parse_single_example, rio.read_records(path)), False, job["checked"])

    run(path)
    return lambda: run(path), check


def _writing_episodes(module, job, folder):
    write = module.write_episodes(episodes.make(job["count"]), **job["arguments"])
    data_dirs = []

    def work():
        data_dirs.append(tempfile.mkdtemp(dir=folder))  # TFDS skips a dataset that is already prepared.
        with contextlib.redirect_stdout(None):  # TFDS prints, and standard output carries the answers.
            write(data_dirs[-1])

    def check():
        import recordio as rio

        return digest(rio.tfds.load("episodes", split="train", data_dir=data_dirs[-1]), False, job["checked"])

    work()
    return work, check


def main():
    job = json.loads(sys.argv[1])
    for name in job["hidden"]:
        sys.modules[name] = None
    module = importlib.import_module(f"benchmarks.with_{job['library']}")
    print(json.dumps("imported"), flush=True)
    sys.stdin.readline()
    with tempfile.TemporaryDirectory(dir=job["folder"]) as folder:
        writing = {"write": _writing, "write_episodes": _writing_episodes}.get(job["function"])
        work, check = writing(module, job, folder) if writing else _reading(module, job)
        print(json.dumps("ready"), flush=True)
        answers = {"run": lambda: measure(work), "check": check, "gil": lambda: _gil_share(work)}
        for line in sys.stdin:
            print(json.dumps(answers[line.strip()]()), flush=True)


if __name__ == "__main__":
    main()
