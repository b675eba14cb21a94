import json
import shutil

import pytest

import recordio as rio
from recordio.storage.files import File
from tests.pipeline.data import SPEC, example, id_of, write_files
from tests.records.frames import flip, frames

WINDOW = {"shuffle": True, "seed": 3, "window_bytes": 1500, "interleave": 2}


def resumed(values, state):
    iterator = iter(values)
    iterator.load_state_dict(json.loads(json.dumps(state)))
    return iterator


def check_every_step(make):
    iterator = iter(make())
    states, values = [iterator.state_dict()], []
    for value in iterator:
        values.append(value)
        states.append(iterator.state_dict())
    assert values
    for step, state in enumerate(states):
        assert len(json.dumps(state)) < 600
        again = resumed(make(), state)
        assert again.state_dict() == state
        assert list(again) == values[step:]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"epochs": 2, "batch_size": 7, "drop_remainder": True},
        {**WINDOW},
        {**WINDOW, "seed": None, "batch_size": 4, "epochs": 2},
        {**WINDOW, "shard": (1, 2), "shard_by": "file", "epochs": 2, "batch_size": 3},
        {**WINDOW, "shard": (2, 3), "shard_by": "record"},
        {**WINDOW, "shard": (0, 2), "steps_per_epoch": 12, "batch_size": 5, "epochs": 2},
        {"shard": (1, 7), "steps_per_epoch": "longest", "epochs": 2},
    ],
    ids=str,
)
def test_resuming_at_every_step(files, options):
    options = {"collate": list, **options} if "batch_size" in options else options
    check_every_step(
        lambda: rio.dataset(files, random_transform=lambda r, rng: (id_of(r), rng.random()), **options)
    )


@pytest.mark.parametrize("options", [{}, WINDOW], ids=["in order", "shuffled"])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_resuming_among_bad_records(tmp_path, options, compression):
    files = write_files(tmp_path, compression=compression, make=lambda n: example(n) if n % 9 else b"\xff")
    data = (files / "part0003").read_bytes()
    (files / "part0003").write_bytes(flip(data, len(data) // 2))
    options = {**options, "batch_size": 3, "batch_transform": lambda batch: batch["id"].tolist()}
    check_every_step(lambda: rio.dataset(files, SPEC, on_corrupt=lambda _: None, **options))


@pytest.mark.parametrize("options", [{}, WINDOW], ids=["in order", "shuffled"])
def test_resuming_does_not_replay(tmp_path, monkeypatch, options):
    files = write_files(tmp_path, [10] * 20, "gzip")
    iterator = iter(rio.dataset(files, **options))
    for _ in range(185):
        next(iterator)
    opened, calls, real = [], [], File.open
    again = resumed(rio.dataset(files, transform=calls.append, **options), iterator.state_dict())
    iterator.close()
    monkeypatch.setattr(File, "open", lambda file: opened.append(file.name) or real(file))
    assert len(list(again)) == len(calls) == 15
    assert len(opened) <= 4


def test_a_state_keeps_its_epoch_and_survives_a_move(files, tmp_path):
    values = rio.dataset(files, **WINDOW)
    values.set_epoch(5)
    iterator = iter(values)
    next(iterator)
    moved = shutil.copytree(files, tmp_path / "moved", copy_function=shutil.copy)
    assert list(resumed(rio.dataset(moved, **WINDOW), iterator.state_dict())) == list(iterator)


@pytest.mark.parametrize("change", [{"seed": 4}, {"batch_size": 2}, {"shard": (0, 2)}, {"shuffle": False}])
def test_changed_settings_are_refused(plain, change):
    state = iter(rio.dataset(plain, **WINDOW)).state_dict()
    with pytest.raises(ValueError, match=f"saved with {next(iter(change))}="):
        resumed(rio.dataset(plain, **{**WINDOW, **change}), state)


def test_changed_files_and_foreign_states_are_refused(plain):
    state = iter(rio.dataset(plain)).state_dict()
    with pytest.raises(ValueError, match="found version 2"):
        resumed(rio.dataset(plain), {**state, "version": 2})
    (plain / "part0000").write_bytes(frames(list(rio.read_records(plain / "part0000"))[::-1]))
    with pytest.raises(ValueError, match="files have changed"):
        resumed(rio.dataset(plain), state)
