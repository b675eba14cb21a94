"""Reading 20 mixed features on Ray and Beam with two workers, beside the engines' own readers.

Run it with `make bench-engines`. Each figure is the median of rounds in which the contenders take turns.
"""

import argparse
import os
import statistics
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

import recordio as rio
from benchmarks.data import MIXED, mixed_rows
from tests.engines import offline

FILES = 8  # The engines' own readers cannot split a file, so there are enough for both workers.
DISTINCT = 3000
TYPES = {"int64": pa.int64(), "float32": pa.float32(), "string": pa.binary()}
FIELDS = {"int64": "int64_list", "float32": "float_list", "string": "bytes_list"}
SCHEMA = pa.schema(
    {key: TYPES[kind] if n == 1 else pa.list_(TYPES[kind]) for key, (kind, n) in MIXED.items()}
)
# Ray's reader imports TensorFlow for this one message class. Ours is the same message, and loads sooner.
TENSORFLOW = "import types, recordio\ntrain = types.SimpleNamespace(Example=recordio.Example)\n"


def write_files(folder, count):
    """Write about `count` records, and return the files' paths."""
    rows = mixed_rows(DISTINCT)
    for row in rows:  # Ray's reader takes a list of one value for a scalar, and then cannot join the rows.
        row.update({key: row[key] * 2 for key, (_, n) in MIXED.items() if not n and len(row[key]) == 1})
    records = [rio.serialize_example(row) for row in rows]
    paths = [f"{folder}/{number}.tfrecords" for number in range(FILES)]
    for path in paths:
        with rio.RecordWriter(path) as writer:
            writer.write_many((records * (count // FILES // DISTINCT + 1))[: count // FILES])
    return paths


def compare(engine, contenders, count, rounds):
    """Print a row for each contender, a function that returns its records and seconds. The first is 1x."""
    seconds = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            records, elapsed = run()
            assert records == count, f"{name} gave {records} of {count} records"
            seconds[name].append(elapsed)
    base = next(iter(seconds.values()))
    for name, times in seconds.items():
        ratios = [theirs / ours for theirs, ours in zip(base, times, strict=True)]
        ratio = f"{statistics.median(ratios):.3g}x | {min(ratios):.3g} to {max(ratios):.3g}"
        print(
            f"| {engine} | {name} | {ratio} | {statistics.median(times) / count * 1e6:,.1f} µs |", flush=True
        )


def check_equal(outputs):
    first, *others = ([[row[key] for key in MIXED] for row in rows] for rows in outputs)
    assert first
    assert all(sorted(rows) == sorted(first) for rows in others), "the outputs differ"


def on_ray(folder, count, rounds):
    """Time from the call until every block is in the object store, on workers that are already running."""
    (folder / "tensorflow.py").write_text(TENSORFLOW)
    os.environ["PYTHONPATH"] += f"{os.pathsep}{folder}"
    paths, few = write_files(folder / "ray", count), write_files(folder / "few", 400)
    with offline.ray_cluster() as ray:
        readers = {
            "ray.data.read_tfrecords": lambda files: ray.data.read_tfrecords(files, override_num_blocks=2),
            "recordio": lambda files: rio.ray.read_tfrecords(files, SCHEMA, override_num_blocks=2),
        }
        check_equal(read(few).take_all() for read in readers.values())

        def timed(read):
            start = time.perf_counter()
            return read(paths).materialize().count(), time.perf_counter() - start

        compare("Ray", {name: lambda r=read: timed(r) for name, read in readers.items()}, count, rounds)


def on_beam(folder, count, rounds):
    """Time from the start of the first bundle that reads to the end of the last, once the workers are up."""
    import apache_beam as beam

    scalars = [(key, FIELDS[kind]) for key, (kind, n) in MIXED.items() if n == 1]
    lists = [(key, FIELDS[kind]) for key, (kind, n) in MIXED.items() if n != 1]
    # Written out, since a loop over the keys would slow Beam's side by a call or two for each.
    items = [f"{key!r}: f[{key!r}].{field}.value[0]" for key, field in scalars]
    items += [f"{key!r}: f[{key!r}].{field}.value[:]" for key, field in lists]
    to_dict = eval(f"lambda f: {{{', '.join(items)}}}")

    def beams(pipeline, paths):
        records = pipeline | beam.io.ReadFromTFRecord(f"{Path(paths[0]).parent}/*")
        return records | beam.Map(lambda record: to_dict(rio.Example.FromString(record).features.feature))

    readers = {
        "ReadFromTFRecord, parsed to dicts": beams,
        "recordio, dicts": lambda pipeline, paths: pipeline | rio.beam.ReadExamples(paths, SCHEMA),
        "recordio, Arrow batches": lambda p, paths: p | rio.beam.ReadExamples(paths, SCHEMA, as_batches=True),
    }

    class Clock(beam.DoFn):
        def __init__(self, log):
            self.log = log

        def start_bundle(self):
            self.start, self.count = time.time(), 0

        def process(self, element):
            self.count += 1 if type(element) is dict else len(element)

        def finish_bundle(self):
            if self.count:
                with open(self.log, "a") as log:
                    print(self.count, self.start, time.time(), file=log)

    def rows(read):
        with offline.beam_pipeline("in_memory") as pipeline:
            flat = read(pipeline, few) | beam.FlatMap(lambda x: [x] if type(x) is dict else x.to_pylist())
            flat | rio.beam.WriteToTFRecord(folder / "rows", schema=SCHEMA)
        return rio.arrow.read(f"{folder}/rows-*", SCHEMA).read_all().to_pylist()

    def timed(read):
        log = folder / "bundles"
        log.write_text("")
        with offline.beam_pipeline("multi_processing") as pipeline:
            read(pipeline, paths) | beam.ParDo(Clock(log))
        lines = (map(float, line.split()) for line in log.read_text().splitlines())
        counts, starts, stops = zip(*lines, strict=True)
        return sum(counts), max(stops) - min(starts)

    paths, few = write_files(folder / "beam", count), write_files(folder / "few", 400)
    check_equal(map(rows, readers.values()))
    compare("Beam", {name: lambda r=read: timed(r) for name, read in readers.items()}, count, rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["ray", "beam"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of records")
    options = parser.parse_args()
    names = ("ray", "apache-beam", "pyarrow", "protobuf", "numba")
    print(f"{os.cpu_count()} cores, " + ", ".join(f"{name} {version(name)}" for name in names))
    print("\n| Engine | Reader | Ratio | Spread | Wall per record |\n|---|---|--:|--:|--:|")
    for name, run, count in (("beam", on_beam, 320_000), ("ray", on_ray, 8000)):
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                run(Path(folder), int(count * options.scale) // FILES * FILES, options.rounds)


if __name__ == "__main__":
    main()
