"""Accelerate, Hugging Face's Trainer and Lightning on two processes, judged by the ids that each sees."""

import json
import os
import subprocess
import sys

import pytest

import recordio as rio
from tests.manual import ROOT
from tests.pipeline.data import SPEC, write_files

ALL = list(range(48))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    write_files(folder / "data", (13, 7, 28))
    # With -c, a spawned worker has no main module to import, and so starts without the trainers.
    command = [sys.executable, "-c", "from tests.partners.two_ranks import main; main()"]
    path = os.pathsep.join([str(ROOT), *sys.path])
    subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
        check=True,
        timeout=600,
    )
    return folder


@pytest.fixture
def results(folder):
    ranks = [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]
    return lambda case, key="ids": [rank[case][key] for rank in ranks]


@pytest.mark.parametrize(
    "case",
    [
        "accelerate",
        "accelerate, workers",
        "accelerate, spawned",
        "accelerate, no dispatch",
        "accelerate, no dispatch, workers",
        "accelerate, wrapped",
        "accelerate, shard=(0, 1)",
        "not prepared",
        "trainer",
        "trainer, no dispatch",
        "lightning",
        "lightning, workers",
    ],
)
def test_every_record_comes_once_in_each_epoch_in_another_order(results, case):
    one, other = results(case)
    assert [len(epoch) for epoch in one + other] == [24] * 4
    assert sorted(one[0] + other[0]) == sorted(one[1] + other[1]) == ALL
    assert set(one[0]) != set(one[1])
    assert not any("Accelerate" in text or "repeats" in text for text in results(case, "warnings"))


def test_the_trainer_resumes_inside_an_epoch(results):
    for whole, resumed in zip(results("trainer"), results("trainer, resumed"), strict=True):
        assert resumed[0] == whole[1][8:]


def test_accelerate_does_not_override_the_users_epoch(results, folder):
    records = rio.dataset(folder / "data", SPEC, shuffle=True, seed=0, batch_size=4)
    records.set_epoch(7)
    assert results("user's epoch")[0][0][:4] == next(iter(records))["id"].tolist()


def test_reshuffling_survives_loops_that_end_early(results):
    assert all(first != second for first, second in results("ending early"))


def test_a_prepared_loader_has_an_exact_length(results):
    assert results("lengths") == [[[5, 5], [5, 5], [5, 5], [6, 6]]] * 2


def test_uneven_shards_take_equal_steps(results):
    one, other = results("lightning, uneven")
    assert len(one[1]) == len(other[1])
    assert set(one[1] + other[1]) == set(range(41))


@pytest.mark.parametrize(
    ("case", "key", "cure"),
    [
        ("sharded twice", "warnings", "Leave out shard"),
        ("no seed", "error", "give a seed"),
        ("short batches", "warnings", "use at most one worker"),
        ("lists", "warnings", "Pad it to one shape"),
    ],
)
def test_what_would_lose_data_names_its_cure(results, case, key, cure):
    assert cure in results(case, key)[0]
