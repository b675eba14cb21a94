"""Run the workloads. Each contender has its own process and all the cores, and they take turns."""

import argparse
import compileall
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import recordio
from benchmarks import files, report
from benchmarks.workloads import WORKLOADS

ENVIRONMENT = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": ENVIRONMENT}
_PROFILE_SECONDS = 4


class Running(NamedTuple):
    """A contender that is ready. `ask("run")` times it once, and `ask("check")` hashes its output."""

    ask: Callable
    count: int
    pid: int | None = None


@contextlib.contextmanager
def start(workload, contender, options):
    paths, count = files.ensure(options.data, contender.dataset or workload.dataset, options.scale)
    if workload.function == "start":
        yield Running(lambda request: time_start(contender, paths[0])[request == "check"], 1)
        return
    job = {
        "function": contender.function or workload.function,
        "batched": workload.batched,
        "checked": workload.checked,
        "warm_seconds": workload.warm_seconds,
        "arguments": workload.arguments | contender.arguments,
        "library": contender.library,
        "hidden": contender.hidden,
        "files": paths,
        "count": count,
        "folder": str(options.data),
    }
    python = options.torchvision if contender.library == "torchvision" else sys.executable
    isolate = ["unshare", "-rn"] if contender.library == "tfds" else []  # TFDS contacts cloud addresses.
    with subprocess.Popen(
        [*isolate, python, "-m", "benchmarks.contender", json.dumps(job)], **PIPES
    ) as process:

        def ask(request):
            print(request, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        if not process.stdout.readline():
            raise SystemExit(f"{contender.name} failed on {workload.key}")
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


def gil_share(running):
    """Return the share of py-spy's samples of running threads in which the thread holds the GIL."""
    counts = []
    with tempfile.NamedTemporaryFile("r") as output:
        for only in (["--gil"], []):
            spy = [Path(sys.executable).with_name("py-spy"), "record", "--nonblocking", "--format", "raw"]
            spy += ["--pid", str(running.pid), "--duration", str(_PROFILE_SECONDS), "--output", output.name]
            with subprocess.Popen([*spy, *only], stdout=subprocess.DEVNULL) as process:
                while process.poll() is None:
                    running.ask("run")
            counts.append(sum(int(line.split()[-1]) for line in Path(output.name).read_text().splitlines()))
    return counts[0] / counts[1]


def run(workload, options):
    with contextlib.ExitStack() as stack:
        entries = {c: stack.enter_context(start(workload, c, options)) for c in workload.contenders}
        rounds = [[running.ask("run") for running in entries.values()] for _ in range(options.rounds)]
        if workload.checked:
            digests = {c.name: running.ask("check") for c, running in entries.items() if c.comparable}
            if len(set(digests.values())) > 1:
                raise SystemExit(f"outputs differ on {workload.key}: {digests}")
        shares = {c: gil_share(running) for c, running in entries.items() if c.profiled}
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
    return {"title": workload.title, "charted": workload.charted, "batch_size": batch_size, "rows": rows}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("keys", nargs="*", help=f"default: all of {', '.join(w.key for w in WORKLOADS)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of records")
    parser.add_argument("--data", type=Path, default=Path("build/benchmarks"), help="where the data is kept")
    parser.add_argument("--chart", type=Path, help="also draw the ratios to this image")
    parser.add_argument("--torchvision", default=".venv-torchvision/bin/python", help="a Python that has it")
    options = parser.parse_args()
    if unknown := set(options.keys) - {workload.key for workload in WORKLOADS}:
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    options.data.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(recordio.__file__).parent, quiet=1)  # As installing a wheel does.
    print(report.heading(), flush=True)
    results = []
    for workload in WORKLOADS:
        if not options.keys or workload.key in options.keys:
            results.append(run(workload, options))
            print(report.lines(results[-1]), flush=True)
    print(report.scaling(results))
    if options.chart:
        report.chart(results, options.chart)


if __name__ == "__main__":
    main()
