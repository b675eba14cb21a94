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
from pathlib import Path

import recordio
from benchmarks import files, report
from benchmarks.workloads import BARE, WORKLOADS

ENVIRONMENT = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": ENVIRONMENT}


@contextlib.contextmanager
def served(workload, contender, folder, scale):
    """A function that asks the contender to "run" once or to "check" its output, and its record count."""
    paths, count = files.ensure(folder, contender.dataset or workload.dataset, scale)
    if workload.function == "start":
        yield lambda request: started(contender, paths[0])[request == "check"], 1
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
        "folder": str(folder),
    }
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.contender", json.dumps(job)], **PIPES
    ) as process:

        def ask(request):
            print(request, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        if not process.stdout.readline():
            raise SystemExit(f"{contender.name} failed on {workload.key}")
        yield ask, count


def started(contender, path):
    command = [sys.executable, "-m", "benchmarks.start", contender.library, path, *contender.hidden]
    start, cpu = time.perf_counter(), sum(os.times()[2:4])
    with subprocess.Popen(command, **PIPES) as process:
        checksum, peak = process.stdout.readline().split()
        wall = time.perf_counter() - start
    return {"wall": wall, "cpu": sum(os.times()[2:4]) - cpu, "peak": int(peak) / 1024}, checksum


def run(workload, folder, scale, rounds):
    with contextlib.ExitStack() as stack:
        entries = [stack.enter_context(served(workload, c, folder, scale)) for c in workload.contenders]
        runs = list(zip(*([ask("run") for ask, _ in entries] for _ in range(rounds)), strict=True))
        if workload.checked:
            pairs = zip(workload.contenders, entries, strict=True)
            digests = {contender.name: ask("check") for contender, (ask, _) in pairs if contender is not BARE}
            if len(set(digests.values())) > 1:
                raise SystemExit(f"outputs differ on {workload.key}: {digests}")
    rows = []
    for contender, (_, count), own in zip(workload.contenders, entries, runs, strict=True):
        ratios = [base["wall"] / this["wall"] for base, this in zip(runs[0], own, strict=True)]
        rows.append(
            {
                "contender": contender.name,
                "ratio": statistics.median(ratios),
                "spread": [min(ratios), max(ratios)],
                **{key: statistics.median(r[key] for r in own) / count for key in ("wall", "cpu")},
                "peak": max(r["peak"] for r in own),
            }
        )
    return {"title": workload.title, "target": workload.target, "rows": rows}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("keys", nargs="*", help=f"default: all of {', '.join(w.key for w in WORKLOADS)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of records")
    parser.add_argument("--data", type=Path, default=Path("build/benchmarks"), help="where the data is kept")
    parser.add_argument("--chart", type=Path, help="also draw the ratios to this image")
    options = parser.parse_args()
    if unknown := set(options.keys) - {workload.key for workload in WORKLOADS}:
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    options.data.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(recordio.__file__).parent, quiet=1)  # As installing a wheel does.
    print(report.heading(), flush=True)
    results = []
    for workload in WORKLOADS:
        if not options.keys or workload.key in options.keys:
            results.append(run(workload, options.data, options.scale, options.rounds))
            print(report.lines(results[-1]), flush=True)
    if options.chart:
        report.chart(results, options.chart)


if __name__ == "__main__":
    main()
