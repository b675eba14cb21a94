import gc
import mmap
import multiprocessing
import os

import numpy as np
import psutil
import pytest

import recordio as rio
from tests.pipeline.data import TOTAL, id_of, write_files
from tests.platforms import WINDOWS, needs_fork

PROCESS = {"worker_type": "process", "num_workers": 1}


def in_shared_memory(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


@pytest.fixture
def sample():
    def make(record):
        number = int(record)
        if number == 30:
            raise rio.DecodeError("no good")
        image = np.full((128, 128), number, np.float32)
        return {
            "n": number,
            "left": image.T,
            "right": -image,
            "masks": np.full((number % 3, 1 << 15), number),
        }

    return make


@pytest.fixture
def numbers(tmp_path):
    return write_files(tmp_path, [120], make=lambda n: b"%d" % n)


def check(batch):
    for row, number in enumerate(batch["n"]):
        assert (batch["left"][row] == number).all()
        assert (batch["right"][row] == -number).all()
        np.testing.assert_array_equal(
            batch["masks"][row], np.full((number % 3, 1 << 15), number), strict=True
        )


def test_batches_are_taken_without_a_copy_and_never_overwritten(numbers, sample):
    values = rio.dataset(
        numbers, transform=sample, batch_size=4, ragged_keys=["masks"], on_corrupt=id, **PROCESS
    )
    shared = []
    for batch in values:
        check(batch)
        shared.append(all(map(in_shared_memory, (batch["left"], batch["right"], batch["masks"].values))))
    # Also after the dropped record has shifted the batches. On Windows, arrays come through a pipe.
    assert not any(shared) if WINDOWS else sum(shared[15:]) >= 5
    count_open = psutil.Process().num_handles if WINDOWS else psutil.Process().num_fds
    descriptors = count_open()
    kept = list(values)
    assert count_open() < descriptors + 8
    corners = [batch["left"][::2].T[0] for batch in values]
    values.close()
    for batch, corner in zip(kept, corners, strict=True):
        check(batch)
        assert (corner == batch["n"][::2]).all()
        assert batch["left"].flags.writeable


@pytest.mark.filterwarnings("ignore:.*fork")
@needs_fork
def test_a_forked_child_keeps_the_arrays_that_it_inherits(numbers, sample):
    values = rio.dataset(numbers, transform=sample, on_corrupt=id, epochs=None, prefetch_bytes=1, **PROCESS)
    iterator, context = iter(values), multiprocessing.get_context("fork")
    next(iterator)
    held, done = [next(iterator)["right"]], context.Event()
    assert in_shared_memory(held[0])
    child = context.Process(target=lambda: os._exit(0 if done.wait(60) and (held[0] == -1).all() else 1))
    child.start()
    held.clear()
    for _ in range(20):
        next(iterator)
    done.set()
    child.join()
    assert child.exitcode == 0


def test_processes_wait_for_the_next_iteration(plain, monkeypatch):
    settings = {"scale": 1}
    values = rio.dataset(plain, transform=lambda r: (os.getpid(), id_of(r) * settings["scale"]), **PROCESS)
    first = list(values)
    settings["scale"] = 2
    assert list(values) == [(first[0][0], 2 * number) for number in range(TOTAL)]
    monkeypatch.setenv("A_SETTING", "changed")
    (second,) = {pid for pid, _ in values}
    assert not psutil.pid_exists(first[0][0])
    gc.disable()
    try:
        del values
        assert not psutil.pid_exists(second)
    finally:
        gc.enable()
