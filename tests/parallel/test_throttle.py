"""Choosing the number of threads, on made-up measurements, and the gate that holds the others back."""

import importlib
import random
import threading
from concurrent.futures import CancelledError

import pytest

import recordio as rio
from recordio.parallel.threads import Gate, thread_pool
from recordio.parallel.throttle import Round, Tuner
from tests.pipeline.data import SPEC, TOTAL

# For each number of threads: items per second, and the cores that are busy.
SMALL_IMAGES = {1: (22_000, 1), 2: (12_000, 1.3), 4: (10_000, 1.3), 8: (9_500, 1.3)}
PHOTOS = {1: (1_560, 1), 2: (1_960, 1.4), 4: (2_400, 1.9), 8: (1_780, 1.9)}
SCALING = {count: (2_500 * count, count) for count in (1, 2, 4, 8)}
WAITING = {count: (2_000 * count, count / 20) for count in (1, 2, 4, 8)}
LARGE_IMAGES = {1: (50, 1), 2: (60, 1.2), 4: (60, 1.2), 8: (60, 1.2)}


def choices(tuner, workload, rounds, noise=0.03):
    rng, chosen = random.Random(0), []
    for _ in range(rounds):
        chosen.append(threads := tuner.threads)
        speed, cores = workload[threads]
        tuner.see(Round(2 * threads, speed * rng.uniform(1 - noise, 1 + noise), 1.0, threads, cores))
    return chosen


@pytest.mark.parametrize(("workload", "best"), [(SMALL_IMAGES, 1), (PHOTOS, 4)])
def test_it_soon_finds_the_best_number_and_seldom_leaves_it(workload, best):
    chosen = choices(Tuner(8), workload, 500)
    assert best in chosen[5:8]
    assert chosen.count(best) > 480


@pytest.mark.parametrize("workload", [SCALING, WAITING, LARGE_IMAGES])
def test_threads_that_are_busy_or_asleep_or_have_slow_items_get_no_trial(workload):
    assert set(choices(Tuner(8), workload, 100, noise=0.3)) == {8}


@pytest.mark.parametrize(("workload", "rounds"), [(SCALING, 7), (WAITING, 4), (LARGE_IMAGES, 4)])
def test_it_follows_a_change_in_the_work(workload, rounds):
    tuner = Tuner(8)
    assert choices(tuner, SMALL_IMAGES, 300)[-1] == 1
    assert choices(tuner, workload, rounds)[-1] == 8


def test_a_gate_runs_its_tasks_in_order_and_leaves_the_other_threads_free():
    gate, release, order = Gate(1), threading.Event(), []
    with thread_pool(2) as pool:
        started = threading.Event()
        tasks = [pool.submit(lambda: started.set() or release.wait(60), gate=gate)]
        assert started.wait(60)
        tasks += [pool.submit(order.append, number, gate=gate) for number in range(20)]
        assert pool.submit(list, order).result() == []
        release.set()
        assert [task.result() for task in tasks] == [True] + [None] * 20
    assert order == list(range(20))


def test_widening_a_gate_starts_the_tasks_that_wait():
    gate, release, together = Gate(1), threading.Event(), threading.Barrier(4)
    with thread_pool(4) as pool:
        for task in [pool.submit(together.wait, 60) for _ in range(4)]:  # Starts all the threads.
            task.result()
        tasks = [pool.submit(release.wait, 60, gate=gate)]
        while not gate._running:
            release.wait(0.001)
        tasks += [pool.submit(together.wait, 60, gate=gate) for _ in range(4)]
        while len(gate._waiting) < 4:
            release.wait(0.001)
        gate.width = 4
        release.set()
        assert sorted(task.result() for task in tasks[1:]) == [0, 1, 2, 3]


def test_closing_the_pool_cancels_the_tasks_at_a_gate():
    gate, started = Gate(1), threading.Event()

    def until_closed():
        started.set()
        while not pool._closed:
            started.wait()

    with thread_pool(2) as pool:
        pool.submit(until_closed, gate=gate)
        assert started.wait(60)
        waiting = pool.submit(int, gate=gate)
    with pytest.raises(CancelledError):
        waiting.result()


@pytest.mark.parametrize(("num_workers", "adapts"), [(None, True), (4, False)])
def test_only_the_default_adapts_and_the_values_do_not_depend_on_it(plain, monkeypatch, num_workers, adapts):
    rng, rounds = random.Random(0), []

    def at_random(tuner, found):
        rounds.append(found)
        tuner.threads = rng.randint(1, 4)

    monkeypatch.setattr(importlib.import_module("recordio.pipeline.dataset"), "usable_cores", lambda: 4)
    monkeypatch.setattr("recordio.parallel.throttle._ROUND_SECONDS", 0)
    monkeypatch.setattr(Tuner, "see", at_random)
    options = {"random_transform": lambda row, rng: (int(row["id"]), rng.random()), "seed": 0, "epochs": 30}
    found = list(rio.dataset(plain, SPEC, num_workers=num_workers, **options))
    assert len(found) == 30 * TOTAL
    assert found == list(rio.dataset(plain, SPEC, num_workers=0, **options))
    assert bool(rounds) == adapts
    assert all(each.elapsed > 0 and each.items >= each.calls for each in rounds)
