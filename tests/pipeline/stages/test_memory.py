import itertools
import tracemalloc

import numpy as np
import pytest

import recordio as rio
from recordio.pipeline.stages.memory import size_in_bytes
from tests.pipeline.data import write_files

MIB = 1 << 20


def peak_while_iterating(values):
    tracemalloc.start()
    try:
        for _ in values:
            pass
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("stage", ["transform", "flat_map", "batch_transform"])
def test_prefetching_stays_within_its_budget(tmp_path, stage):
    calls = itertools.count(1)

    def large(_):
        next(calls)
        return [np.empty(MIB, np.uint8)]

    options = {stage: large, "batch_size": 1, "num_workers": 8, "prefetch_bytes": 4 * MIB}
    iterator = iter(rio.dataset(write_files(tmp_path, [200]), **options))
    assert sum(1 for _ in itertools.islice(iterator, 100)) == 100
    iterator.close()
    assert next(calls) <= 100 + 6


def test_a_large_batch_is_not_multiplied_by_the_workers(tmp_path, monkeypatch):
    monkeypatch.setattr("recordio.pipeline.engine.scheduler._LARGEST_BATCH_BYTES", MIB)
    files = write_files(tmp_path, [160], make=lambda _: rio.serialize_example({"x": bytes(MIB // 4)}))
    spec = {"x": rio.FixedLenFeature([], "string")}
    assert (
        peak_while_iterating(rio.dataset(files, spec, batch_size=16, num_workers=8, prefetch_bytes=MIB))
        < 20 * MIB
    )


def test_a_windowed_shuffle_holds_little_more_than_one_window(tmp_path):
    files = write_files(tmp_path, [48] * 8, "gzip", make=lambda _: bytes(MIB // 4))
    overhead = peak_while_iterating(rio.dataset(files, shuffle=True, window_bytes=1))
    assert peak_while_iterating(rio.dataset(files, shuffle=True, window_bytes=32 * MIB)) < overhead + 52 * MIB


def test_sizes_cover_nested_values():
    array = np.zeros(MIB, np.uint8)
    value = {
        "a": (array, [array, array]),
        "b": rio.Ragged.from_rows([array]),
        "c": np.array([bytes(MIB)], object),
    }
    assert size_in_bytes(value) == pytest.approx(5 * MIB, rel=0.01)


@pytest.mark.parametrize("num_workers", [0, 2])
def test_the_budget_holds_after_a_long_run_of_rejected_records(tmp_path, num_workers):
    files = write_files(tmp_path, [20_300], make=lambda n: b"%d" % n)
    options = {"filter": lambda r: int(r) >= 20_000, "transform": lambda r: (int(r), np.empty(MIB, np.uint8))}
    values = rio.dataset(files, num_workers=num_workers, prefetch_bytes=8 * MIB, **options)
    assert peak_while_iterating(values) < 32 * MIB
    assert [number for number, _ in values] == list(range(20_000, 20_300))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 4},
        {"batch_size": 4, "padding_values": 0},
        {"batch_size": 4, "batch_transform": dict},
        {"batch_size": 4, "cache": True},
        {"cache": True},
        {"shuffle_buffer": 20},
        {"group": lambda elements, rng: elements, "group_size": 20},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("num_workers", [0, 2])
def test_a_dropped_dataset_frees_its_arrays_without_the_collector(plain, no_collector, options, num_workers):
    def enlarge(record):
        return {"image": np.zeros(100_003, np.uint8)}  # A prime, so that its multiples stand out.

    tracemalloc.start()
    try:
        dataset = rio.dataset(plain, transform=enlarge, num_workers=num_workers, **options)
        assert sum(1 for _ in dataset) == sum(1 for _ in dataset) > 0
        del dataset
        traces = tracemalloc.take_snapshot().traces
    finally:
        tracemalloc.stop()
    assert not [trace.size for trace in traces if trace.size and trace.size % 100_003 == 0]
