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


# The trainer tells every rank its epoch, so their shares change in each.
DEALT_ANEW = [
    "accelerate",
    "accelerate, workers",
    "accelerate, spawned",
    "accelerate, no dispatch",
    "accelerate, no dispatch, workers",
    "accelerate, wrapped",
    "accelerate, shard=(0, 1)",
    "a look, no dispatch",
    "a look, no dispatch, wrapped",
    "thread",
    "thread, workers",
    "thread, hidden, cured",
    "trainer",
    "trainer, no dispatch",
    "lightning",
]
KEEP_THEIR_SHARE = [
    "not prepared",
    "a look",
    "lightning, workers",
    "lightning, a look",
    "data-parallel mesh",
    "fully sharded",
]


@pytest.mark.parametrize("case", DEALT_ANEW + KEEP_THEIR_SHARE)
def test_every_record_comes_once_in_each_epoch_in_another_order(results, case):
    one, other = results(case)
    assert [len(epoch) for epoch in one + other] == [24] * 4
    assert sorted(one[0] + other[0]) == sorted(one[1] + other[1]) == ALL
    assert one[0] != one[1]
    assert (set(one[0]) != set(one[1])) == (case in DEALT_ANEW)
    assert not any("repeats" in text for text in results(case, "warnings"))


@pytest.mark.parametrize(
    "case", ["mesh, given", "mesh, group given", "lightning, tensor parallel", "fabric, tensor parallel"]
)
def test_ranks_that_hold_one_model_get_the_same_batches(results, case):
    one, other = results(case)
    assert one == other
    assert sorted(one[0]) == sorted(one[1]) == ALL
    assert one[0] != one[1]


def test_lightning_resumes_every_rank_from_the_first_ranks_state(results):
    for whole, resumed in results("lightning, resumed"):
        assert resumed == whole[8:]


def test_accelerate_may_dispatch_a_short_batch_at_the_end(results):
    assert results("own batches")[0] == [4, 2]
    assert [len(epoch) for (epoch,) in results("short batches, cured")] == [4, 4]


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
        ("sharded twice", "error", "Leave out shard"),
        ("no seed", "error", "give a seed"),
        ("short batches", "error", "use at most one worker"),
        ("own short batches", "error", "drop_remainder=True"),
        ("lists", "error", "Pad it to one shape"),
        ("thread, hidden", "error", "divides it too. Pass shard="),
        ("renamed", "error", "may divide it too. Pass shard="),
        ("mesh", "error", "parts of one model. Pass shard="),
        ("mesh, no seed", "error", "give a seed"),
        ("looking often", "warnings", "call set_epoch"),
    ],
)
def test_what_would_lose_data_names_its_cure_on_every_rank(results, case, key, cure):
    assert all(cure in text for text in results(case, key))
