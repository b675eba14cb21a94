import itertools
import pickle
import shutil

import numpy as np
import pytest

import recordio as rio
from tests.pipeline.data import SPEC, TOTAL, check_every_step, id_of, ids, resumed
from tests.records.frames import flip

ALL = np.arange(TOTAL)
SELECTIONS = [slice(None), slice(40, 3, -3), [30, 2, 2, -1, 14], ALL % 4 == 1, range(5, 25), []]


@pytest.mark.parametrize("selection", SELECTIONS, ids=lambda selection: type(selection).__name__)
def test_a_subset_streams_shuffles_and_shards(plain, selection):
    source, expected = rio.RecordSource(plain)[selection], ALL[selection].tolist()
    assert list(map(id_of, source)) == ids(source) == expected
    for by in ("auto", "file"):
        options = {"shuffle": True, "seed": 0, "shard_by": by}
        shards = [ids(source, shard=(i, 2), **options) for i in range(2)]
        assert sorted(itertools.chain(*shards)) == sorted(expected)
        assert [len(rio.dataset(source, shard=(i, 2), **options)) for i in range(2)] == list(map(len, shards))


def test_a_whole_source_shuffles_as_its_files_do(plain):
    assert ids(rio.RecordSource(plain), shuffle=True, seed=1) == ids(plain, shuffle=True, seed=1)


def test_sources_concatenate(plain):
    source, last = rio.RecordSource(plain), rio.RecordSource(plain / "part0004")
    expected = [0, 1, 2, 41, 42, 43, 44, 20]
    for joined in (
        source[:3] + last + source[[20]],
        rio.RecordSource([source[:3], plain / "part0004", source[[20]]]),
    ):
        assert list(map(id_of, pickle.loads(pickle.dumps(joined)))) == ids(joined) == expected
        assert ids(joined[2:][[5, 0, 1]]) == [20, 2, 41]
    assert ids([source[:3], last, source[[20]]]) == expected


def test_a_source_brings_its_features_and_transform(plain):
    parsed = rio.RecordSource(plain, SPEC)
    (batch,) = rio.dataset(parsed[:2] + rio.RecordSource(plain, dict(SPEC))[2:3], batch_size=3)
    assert batch["tags"].to_list() == [[0], [0, 1], [0, 1, 2]]
    numbers = rio.RecordSource(parsed, transform=lambda element: int(element["id"]))
    unlike = numbers[:4] + rio.RecordSource(plain, transform=lambda record: -id_of(record))[:4]
    assert list(unlike) == [0, 1, 2, 3, 0, -1, -2, -3]
    assert list(rio.dataset(unlike, filter=lambda n: n % 2, transform=str)) == ["1", "3", "-1", "-3"]
    with pytest.raises(ValueError, match="its own features or transform"):
        rio.dataset(parsed, SPEC)


def test_a_subset_resumes_and_is_part_of_the_state(plain):
    source = rio.RecordSource(plain, transform=id_of)
    check_every_step(lambda: rio.dataset(source[[9, 30, 4]] + source[40:], shuffle=True, seed=0, epochs=2))
    with pytest.raises(ValueError, match="records selected"):
        resumed(rio.dataset(source[[1, 2]]), iter(rio.dataset(source[[2, 1]])).state_dict())


def test_damage_in_a_subset_names_its_record(plain):
    (plain / "part0002").write_bytes(flip((plain / "part0002").read_bytes(), 20))
    errors = []
    assert ids(rio.RecordSource(plain)[12:15], on_corrupt=errors.append) == [12, 14]
    assert [(error.path[-1], error.record) for error in errors] == [("2", 0)]


@pytest.mark.parametrize(
    ("selection", "error"),
    [([45], IndexError), ([-46], IndexError), ([True], IndexError), ([0.5], TypeError)],
)
def test_bad_selections(plain, selection, error):
    with pytest.raises(error):
        rio.RecordSource(plain)[selection]


def test_the_repr_tells_apart_what_grain_must_not_confuse(plain, tmp_path):
    source, paths = rio.RecordSource(plain), sorted(plain.iterdir())
    swapped = rio.RecordSource([paths[i] for i in (0, 3, 2, 1, 4)])
    assert len({repr(each) for each in (source, swapped, source[[1, 2]], source[[2, 1]], source[:2])}) == 5
    assert repr(rio.RecordSource(shutil.copytree(plain, tmp_path / "copy"))) == repr(source)
