"""Run the workloads. Each contender has its own process and all the cores, and they take turns."""

import argparse
import compileall
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import recordio
from benchmarks import episodes, files, report
from benchmarks.workloads import PLAIN, WORKLOADS

ENVIRONMENT = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": ENVIRONMENT}
# These make glibc keep freed memory, as tcmalloc would. Large tensors otherwise cost page faults.
# On small values they slow TensorFlow instead, by up to half. So it is tried with and without them.
_KEEP_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
    "MALLOC_TOP_PAD_": "268435456",
}


class Running(NamedTuple):
    """A contender's process. `ask("run")` times it once, and `ask("check")` hashes its output."""

    ask: Callable
    count: int
    pid: int | None = None


def data_of(workload, contender, options):
    if workload.function == "write_episodes":  # They are made in memory.
        return [], max(int(episodes.COUNT * options.scale), 1)
    return files.ensure(options.data, contender.dataset or workload.dataset, options.scale)


@contextlib.contextmanager
def start(workload, contender, options, allocator):
    paths, count = data_of(workload, contender, options)
    if workload.function == "start":
        yield Running(lambda request: time_start(contender, paths[0])[request == "check"], 1)
        return
    job = {
        "function": contender.function or workload.function,
        "batched": workload.batched,
        "checked": workload.checked,
        "arguments": workload.arguments | contender.arguments,
        "library": contender.library,
        "hidden": contender.hidden,
        "files": paths,
        "count": count,
        "folder": str(options.data),
    }
    python = options.torchvision if contender.library == "torchvision" else sys.executable
    isolate = ["unshare", "-rn"] if contender.library == "tfds" else []  # TFDS contacts cloud addresses.
    command = [*isolate, python, "-m", "benchmarks.contender", json.dumps(job)]
    # Kernels load at once, so that short turns time what a run does after its first seconds.
    environment = {**ENVIRONMENT, **allocator, "RECORDIO_JIT": "0" if "numba" in contender.hidden else "1"}
    with subprocess.Popen(command, **PIPES | {"env": environment}) as process:

        def ask(request):
            if request:
                print(request, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise SystemExit(f"{contender.name} failed on {workload.key}")
            return json.loads(answer)

        yield Running(ask, count, process.pid)


def time_start(contender, path):
    """Run `benchmarks.start` in a new process. Return its times and the checksum that it prints."""
    command = [sys.executable, "-m", "benchmarks.start", contender.library, path, *contender.hidden]
    began, cpu = time.perf_counter(), sum(os.times()[2:4])
    with subprocess.Popen(command, **PIPES) as process:
        checksum, peak = process.stdout.readline().split()
        wall = time.perf_counter() - began
    return {
        "wall": wall,
        "cpu": sum(os.times()[2:4]) - cpu,
        "consumer": 0,
        "peak": int(peak) / 1024,
    }, checksum


def prepared(workload, options, stack):
    """Start and warm up each contender. One that uses TensorFlow keeps the faster of two allocators."""
    candidates = {}
    for contender in workload.contenders:
        tries_both = (
            contender.library in ("tensorflow", "tfds", "recordio_tf") and workload.function != "start"
        )
        candidates[contender] = [
            stack.enter_context(start(workload, contender, options, allocator))
            for allocator in ([{}, _KEEP_MEMORY] if tries_both else [{}])
        ]
    everyone = [running for own in candidates.values() for running in own]
    for running in everyone:
        if running.pid:
            running.ask(None)  # All import at the same time. Nothing is timed until the last is done.
    for running in everyone:
        running.ask("prepare")

    def faster(own):
        turns = [[running.ask("run")["wall"] for running in own] for _ in range(3)]
        walls = [statistics.median(times) for times in zip(*turns, strict=True)]
        return own[walls.index(min(walls))]

    return {contender: faster(own) if len(own) > 1 else own[0] for contender, own in candidates.items()}


def run(workload, options):
    with contextlib.ExitStack() as stack:
        entries = prepared(workload, options, stack)
        rounds = [[running.ask("run") for running in entries.values()] for _ in range(options.rounds)]
        if workload.checked:
            digests = {c.name: running.ask("check") for c, running in entries.items() if c.comparable}
            if len(set(digests.values())) > 1:
                raise SystemExit(f"outputs differ on {workload.key}: {digests}")
        shares = {c: running.ask("gil") for c, running in entries.items() if c.profiled}
    runs, rows = list(zip(*rounds, strict=True)), []
    for (contender, running), own in zip(entries.items(), runs, strict=True):
        ratios = [base["wall"] / this["wall"] for base, this in zip(runs[0], own, strict=True)]
        times = {
            key: statistics.median(r[key] for r in own) / running.count for key in ("wall", "cpu", "consumer")
        }
        rows.append(
            {
                "contender": contender.name,
                "ratio": statistics.median(ratios),
                "spread": [min(ratios), max(ratios)],
                "peak": max(r["peak"] for r in own),
                "gil": shares.get(contender),
                **times,
            }
        )
    batch_size = workload.arguments.get("batch_size")
    return {"title": workload.title, "table": workload.table, "batch_size": batch_size, "rows": rows}


def chosen(options):
    """Return the workloads to run, each with only the contenders that take part."""

    def takes_part(contender):
        return (options.all or not contender.optional) and not (options.brief and contender is PLAIN)

    return [
        replace(workload, contenders=tuple(filter(takes_part, workload.contenders)))
        for workload in WORKLOADS
        if workload.key in options.keys or (not options.keys and (workload.table or options.all))
    ]


def main():
    keys = [workload.key for workload in WORKLOADS]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("keys", nargs="*", help=f"any of {', '.join(keys)}; by default, those in the manual")
    parser.add_argument("--all", action="store_true", help="add the optional workloads and contenders")
    parser.add_argument("--brief", action="store_true", help="leave out recordio without its extras")
    parser.add_argument("--rounds", type=int, default=5, help="0 writes the data, and times nothing")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of records")
    parser.add_argument("--data", type=Path, default=Path("build/benchmarks"), help="keeps data and results")
    parser.add_argument("--manual", type=Path, help="write the latest results into this docs folder")
    parser.add_argument("--torchvision", default=".venv-torchvision/bin/python", help="a Python that has it")
    options = parser.parse_args()
    if unknown := set(options.keys) - set(keys):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    options.data.mkdir(parents=True, exist_ok=True)
    workloads = chosen(options)
    for workload in workloads:
        for contender in workload.contenders:
            data_of(workload, contender, options)
    os.sync()  # Otherwise the system would still be writing the data during the first turns.
    compileall.compile_dir(Path(recordio.__file__).parent, quiet=1)  # As installing a wheel does.

    saved = options.data / "results.json"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    print(report.machine(), report.HEADING, sep="\n\n", flush=True)
    for workload in workloads if options.rounds else []:
        results[workload.key] = run(workload, options)
        saved.write_text(json.dumps(results))
        print(report.lines(results[workload.key]), flush=True)
    print("", report.scaling([results[w.key] for w in workloads if w.key in results]), sep="\n")
    if options.manual:
        report.write_manual([results[key] for key in keys if key in results], options.manual)


if __name__ == "__main__":
    main()
