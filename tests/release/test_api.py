import importlib

import pytest

from tests.release import surface


@pytest.mark.parametrize("module", surface.CORE_MODULES)
def test_released_names_and_signatures_keep_working(module):
    current = surface.describe_module(module)
    assert surface.releases()
    for release in surface.releases():
        assert list(surface.breaks(release.get(module, {}), current, module)) == []


def test_released_commands_and_flags_keep_working():
    for release in surface.releases():
        assert list(surface.breaks(release["commands"], surface.describe_command(), "recordio")) == []


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("errors", "CorruptRecordError"),
        ("features.specs", "FixedLenFeature"),
        ("features.ragged", "Ragged"),
        ("features.sparse", "Sparse"),
        ("features.example_pb2", "Example"),
        ("features.tensor_pb2", "TensorShape"),
        ("image.header", "ImageInfo"),
    ],
)
def test_modules_that_pickles_name_stay_in_place(module, name):
    assert getattr(importlib.import_module(f"recordio.{module}"), name).__module__ == f"recordio.{module}"


@pytest.mark.parametrize(
    ("changed", "is_break"),
    [
        (lambda a, b=1, c=0, *, d=2: None, False),
        (lambda a=0, b=1, d=2: None, False),
        (lambda b, a=1, *, d=2: None, True),
        (lambda a, b=5, *, d=2: None, True),
        (lambda a, *, b=1, d=2: None, True),
        (lambda a, b=1, *, e=2: None, True),
        (lambda a, b=1, *, d=2, e: None, True),
    ],
)
def test_the_comparison_tells_breaks_from_additions(changed, is_break):
    released = surface._describe("f", lambda a, b=1, *, d=2: None)
    assert any(surface.breaks(released, surface._describe("f", changed), "f")) == is_break
