"""One library on one workload, in a process of its own that answers each input line with JSON."""

import collections
import hashlib
import importlib
import itertools
import json
import os
import sys
import tempfile
import time

import numpy as np

from benchmarks.data import mixed_rows


def peak_megabytes():
    """Linux only. `getrusage` will not do: it starts from the parent's peak."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM"))


def measure(work):
    wall, cpu = time.perf_counter(), sum(os.times()[2:4]) + time.process_time()
    work()
    cpu = sum(os.times()[2:4]) + time.process_time() - cpu
    return {"wall": time.perf_counter() - wall, "cpu": cpu, "peak": peak_megabytes()}


def _leaves(value, name=""):
    if isinstance(value, dict | tuple):
        for key, child in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
            yield from _leaves(child, f"{name}/{key}")
    else:
        yield name, value.numpy() if hasattr(value, "numpy") else value


def digest(values, batched, limit):
    """Of the first `limit` records' values, however they are batched."""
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


def _reading(module, job):
    make = getattr(module, job["function"])

    def timed(tuning):
        pipeline = make(job["files"], **job["arguments"], **tuning)
        once = iter(pipeline) is pipeline  # A tf.data pipeline is built and traced outside the timing.
        return lambda: collections.deque(make(job["files"], **job["arguments"]) if once else pipeline, 0)

    tunings = getattr(module, "TUNINGS", [{}])
    works = [timed(tuning) for tuning in tunings]
    walls = [min(measure(work)["wall"] for _ in range(min(len(works), 2))) for work in works]
    best = walls.index(min(walls))
    first = make(job["files"][:1], **job["arguments"], **tunings[best])
    batched = job["batched"] or (job["function"] == "read" and hasattr(module, "TUNINGS"))
    return works[best], lambda: digest(first, batched, job["checked"])


def _writing(module, job, folder):
    path = os.path.join(folder, "written")
    run = module.write(mixed_rows(job["count"]), **job["arguments"])

    def check():
        import recordio as rio

        return digest(map(rio.parse_single_example, rio.read_records(path)), False, job["checked"])

    run(path)
    return lambda: run(path), check


def main():
    job = json.loads(sys.argv[1])
    for name in job["hidden"]:
        sys.modules[name] = None
    module = importlib.import_module(f"benchmarks.with_{job['library']}")
    with tempfile.TemporaryDirectory(dir=job["folder"]) as folder:
        work, check = _writing(module, job, folder) if job["function"] == "write" else _reading(module, job)
        print(json.dumps("ready"), flush=True)
        for line in sys.stdin:
            print(json.dumps(check() if line.strip() == "check" else measure(work)), flush=True)


if __name__ == "__main__":
    main()
