"""Every case of the table gives the same values and errors on both backends, however it is run."""

import pytest

from tests.image.catalogue import catalogue
from tests.tf.backend.agreement import REJECTED, eagerly, in_function, in_map, in_numpy
from tests.tf.backend.cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_the_backends_agree(name):
    build, good, bad = CASES[name]
    expected = in_numpy(build, good + bad)
    assert [outcome == REJECTED for outcome in expected] == [False] * len(good) + [True] * len(bad)
    for run in (eagerly, in_function, in_map):
        for number, (found, wanted) in enumerate(zip(run(build, good + bad), expected, strict=True)):
            assert found == wanted, f"input {number}, {run.__name__}"


@pytest.mark.parametrize("decode", ["decode_label", "rgb"])
def test_they_agree_on_every_kind_of_image_file(decode):
    def build(backend):
        if decode == "rgb":
            return lambda data: backend.image.decode_image(data, 3, expand_animations=False)
        return backend.image.decode_label

    files = catalogue()
    expected = dict(zip(files, in_numpy(build, list(files.values())), strict=True))
    found = dict(zip(files, in_map(build, list(files.values())), strict=True))
    assert [name for name in files if found[name] != expected[name]] == []
