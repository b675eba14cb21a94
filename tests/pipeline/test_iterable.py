import io
import itertools
import multiprocessing
import sys
import warnings

import pytest

import recordio as rio
from recordio.storage.files import File, expand
from tests.pipeline.data import SIZES, SPEC, TOTAL, example, id_of, resumed, write_files
from tests.platforms import needs_fork
from tests.records.frames import Trickle, flip, frames


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"epochs": 0},
        {"batch_size": 7, "epochs": 2},
        {"batch_size": 7, "drop_remainder": True, "shard": (1, 2)},
        {"batch_size": 2, "shard": (1, 3), "shard_by": "file", "shuffle": True, "seed": 0, "epochs": 4},
        {"batch_size": 4, "shard": (0, 2), "shard_by": "file", "steps_per_epoch": "longest"},
        {"shard": (0, 2), "steps_per_epoch": "shortest", "on_corrupt": "skip", "shuffle_buffer": 3},
    ],
    ids=str,
)
def test_the_length_is_the_number_of_values(plain, options):
    values = rio.dataset(plain, **options)
    values.set_epoch(3)
    assert len(values) == sum(1 for _ in values)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"epochs": None}, "endless"),
        ({"filter": bool}, "filter"),
        ({"flat_map": list}, "flat_map"),
        ({"on_corrupt": "skip"}, "on_corrupt"),
        ({}, "part0000 is gzip-compressed"),
        ({"steps_per_epoch": "longest"}, "part0000 is gzip-compressed"),
    ],
)
def test_an_unknown_length_says_why(tmp_path, monkeypatch, options, reason):
    values = rio.dataset(write_files(tmp_path, compression="gzip"), **options)
    monkeypatch.delattr(File, "open")
    with pytest.raises(TypeError, match=reason):
        len(values)
    assert values


def test_the_length_of_remote_files_needs_an_index():
    for index in (False, True):
        with rio.RecordWriter(f"memory://length/{index}", index=index) as writer:
            writer.write_many([b"a"] * 3)
    assert len(rio.dataset("memory://length/True")) == 3
    with pytest.raises(TypeError, match="remote and has no index"):
        len(rio.dataset("memory://length/False"))


def test_declared_counts_need_no_reading(tmp_path, monkeypatch):
    found = expand(write_files(tmp_path, compression="gzip"))
    files = [file.select(size, size // 2) for file, size in zip(found, SIZES, strict=True)]
    values = rio.dataset(files, shard=(0, 2), steps_per_epoch="longest")
    with monkeypatch.context() as patch:
        patch.delattr(File, "open")
        assert len(values) == 13
    assert sum(1 for _ in values) == 13


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("on_corrupt", ["raise", "skip"])
def test_list_reports_what_a_loop_reports(plain, shuffle, on_corrupt):
    (plain / "part0002").write_bytes(flip((plain / "part0002").read_bytes(), 1))
    (plain / "part0000.idx").write_text("0 16\n")

    def report(consume):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = consume(rio.dataset(plain, shuffle=shuffle, seed=0, on_corrupt=on_corrupt))
            except rio.CorruptRecordError as error:
                result = str(error)
        return result, [str(warning.message) for warning in caught]

    assert report(list) == report(lambda values: list(iter(values)))


def test_reshuffling_each_iteration(files):
    options = {"transform": id_of, "shuffle": True, "seed": 0}
    values = rio.dataset(files, epochs=2, reshuffle_each_iteration=True, **options)
    first, second = list(values), list(values)
    assert first + second == list(rio.dataset(files, epochs=4, **options))
    values.set_epoch(2)
    assert (values.epoch, list(values), values.epoch) == (2, second, 4)


def test_splitting_among_ranks_and_workers(files):
    whole = rio.dataset(files, transform=id_of, shuffle=True, seed=0)
    parts = [
        whole.split(rank, 2).split(worker, 3, among="workers") for rank in range(2) for worker in range(3)
    ]
    assert sorted(itertools.chain(*parts)) == list(range(TOTAL))
    steps = rio.dataset(files, steps_per_epoch=7, shuffle=True)
    assert [len(steps.split(worker, 2, among="workers")) for worker in range(2)] == [4, 3]
    with pytest.raises(ValueError, match="needs a seed"):
        steps.split(0, 2)


def test_a_seed_loaded_into_a_part_reaches_the_whole(plain):
    first, second = (rio.dataset(plain, shuffle=True, reshuffle_each_iteration=False) for _ in range(2))
    resumed(second.split(0, 1), iter(first).state_dict())
    assert list(second) == list(first)


@pytest.mark.parametrize("epochs", [1, None])
def test_an_iterator_does_not_end_after_an_error(tmp_path, epochs):
    files = write_files(tmp_path, [3], make=lambda n: b"\xff" if n == 1 else example(n))
    iterator = iter(rio.dataset(files, SPEC, epochs=epochs))
    next(iterator)
    for _ in range(3):
        with pytest.raises(rio.ParseError, match="record 1"):
            next(iterator)


@pytest.mark.parametrize("kind", [ConnectionError, KeyboardInterrupt])
def test_an_iterator_gets_past_a_passing_fault(plain, kind):
    faults = [kind()]

    def transform(record):
        if id_of(record) == 20 and faults:
            raise faults.pop()
        return id_of(record)

    iterator, seen = iter(rio.dataset(plain, transform=transform, num_workers=0)), []
    with pytest.raises(kind):
        seen.extend(iterator)
    assert seen + list(iterator) == list(range(TOTAL))


def test_a_pipe_stays_failed():
    iterator = iter(rio.dataset(Trickle(frames([b"\xff", example(1)])), SPEC))
    with pytest.raises(rio.ParseError):
        next(iterator)
    for _ in range(2):
        with pytest.raises(ValueError, match=r"failed with ParseError.*only once"):
            next(iterator)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("worker_type", ["thread", "process"])
@needs_fork
def test_a_started_iterator_is_an_error_in_a_forked_child(plain, worker_type):
    started = iter(rio.dataset(plain, transform=len, num_workers=1, worker_type=worker_type))
    fresh = iter(rio.dataset(plain))
    next(started)

    def check():
        for _ in range(2):
            with pytest.raises(ValueError, match="before the process forked"):
                next(started)
        started.close()
        assert len(list(fresh)) == TOTAL

    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join()
    assert (child.exitcode, len(list(started))) == (0, TOTAL - 1)


def test_reprs(plain):
    values = rio.dataset(plain / "part0000", SPEC, transform=dict, batch_size=2)
    assert repr(values) == "Dataset(['part0000'], features=['id', 'tags'], transform=dict, batch_size=2)"
    assert repr(iter(values)) == f"<DatasetIterator of {values!r}>"
    assert repr(rio.mix([values] * 4)) == "Mixture(4 datasets, weights=[0.25, 0.25, 0.25, 0.25])"


def test_a_file_in_memory_has_a_length():
    values = rio.dataset(io.BytesIO(frames(map(example, range(3)))), transform=id_of)
    assert (len(values), list(values)) == (3, [0, 1, 2])


def test_a_subclass_needs_only_its_own_iteration():
    class Letters(rio.Dataset):
        def __init__(self):
            self.letters = "ab"

        def __iter__(self):
            return iter(self.letters)

    assert list(Letters()) == ["a", "b"]


def test_a_practically_endless_dataset_has_no_length(tmp_path):
    paths = [tmp_path / "one", tmp_path / "two"]
    paths[0].write_bytes(frames([b"a"]))
    paths[1].write_bytes(frames([b"b", b"c"]))
    half = rio.dataset(paths[0], epochs=sys.maxsize)
    for values in (rio.dataset(paths, epochs=sys.maxsize), rio.mix([half, half])):
        with pytest.raises(TypeError, match="more than `len` can return"):
            len(values)
    by_file = {"epochs": 10**9, "shuffle": True, "seed": 0, "shard": (0, 2), "shard_by": "file"}
    with pytest.raises(TypeError, match="differs between epochs"):
        len(rio.dataset(paths, **by_file))
    assert len(rio.dataset([paths[1]] * 2, **by_file)) == 2 * 10**9


def test_a_length_is_not_stale_after_an_append(tmp_path):
    (path := tmp_path / "log").write_bytes(frames([b"a"]))
    in_sequence, by_number = rio.dataset(path), rio.dataset(path, shuffle=True)
    assert (len(in_sequence), len(by_number)) == (1, 1)
    with rio.RecordWriter(path, append=True) as writer:
        writer.write(b"b")
    assert (list(in_sequence), list(by_number), len(by_number)) == ([b"a", b"b"], [b"a"], 1)
    with pytest.raises(TypeError, match="has changed size"):
        len(in_sequence)
