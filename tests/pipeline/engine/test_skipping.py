"""What a skipped or caught error leaves behind."""

import contextlib
import itertools
import traceback
import weakref

import numpy as np
import pytest

import recordio as rio
from recordio.parallel.processes import ProcessPool
from tests.pipeline.data import SPEC, write_files

ALIVE = weakref.WeakSet()


class Token:
    """Lives as long as the frame that made it."""

    def __init__(self):
        ALIVE.add(self)


def check(numbers, token):
    if (np.asarray(numbers) % 5 == 2).any():
        raise ValueError("not this one")


def choosy(value, rng=None):
    try:
        check([element["id"] for element in value] if type(value) is list else value["id"], Token())
    except ValueError as error:
        raise rio.DecodeError("no good") from error
    return value


def choosy_group(elements, rng):
    return choosy(elements)


STAGES = {
    "filter": {"filter": lambda element: bool(choosy(element))},
    "transform": {"transform": choosy},
    "cache": {"transform": choosy, "cache": True},
    "pieces": {"flat_map": lambda element: [dict(element)], "random_transform": choosy},
    "group": {"group": choosy_group, "group_size": 3},
    "collate": {"collate": choosy},
    "batch_transform": {"batch_transform": choosy},
}


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("num_workers", [0, 2])
@pytest.mark.parametrize("steps", [5, None])
def test_skipped_errors_keep_no_frame_alive(tmp_path, no_collector, stage, num_workers, steps):
    files, errors = write_files(tmp_path, [200]), []
    options = {"batch_size": 4, "num_workers": num_workers, **STAGES[stage]}
    iterator = iter(rio.dataset(files, SPEC, on_corrupt=errors.append, **options))
    assert len(list(itertools.islice(iterator, steps))) >= 5
    iterator.close()
    assert not ALIVE
    assert (errors[0].record, str(errors[0].__cause__)) == (2, "not this one")
    assert "in choosy" in "".join(traceback.format_exception(errors[0]))


@pytest.mark.parametrize("stage", STAGES)
def test_a_raised_error_keeps_its_traceback(plain, stage):
    with pytest.raises(rio.DecodeError) as caught:
        list(rio.dataset(plain, SPEC, batch_size=4, **STAGES[stage]))
    assert "choosy" in [entry.name for entry in caught.traceback]


def test_skipping_leaves_the_error_that_the_caller_is_handling_whole(plain):
    errors, mine = [], KeyError("mine")
    try:
        raise mine
    except KeyError:
        list(rio.dataset(plain, SPEC, transform=choosy, num_workers=0, on_corrupt=errors.append))
    assert mine.__traceback__ is not None
    assert errors


def test_an_error_may_be_its_own_cause(plain):
    def reject(element):
        error = rio.DecodeError("no good")
        raise error from error

    errors = []
    assert list(rio.dataset(plain, SPEC, transform=reject, on_corrupt=errors.append)) == []
    assert errors[0].__cause__ is errors[0]


@pytest.mark.parametrize("link", ["context", "group"])
def test_the_errors_behind_a_skipped_one_are_shown_but_hold_no_frame(plain, no_collector, link):
    def reject(element):
        try:
            check(2, Token())
        except ValueError as error:
            if link == "context":
                raise rio.DecodeError("no good")  # noqa: B904
            raise rio.DecodeError("no good") from ExceptionGroup("several", [error])

    errors = []
    assert list(rio.dataset(plain, SPEC, transform=reject, on_corrupt=errors.append)) == []
    assert not ALIVE
    shown = "".join(traceback.format_exception(errors[0]))
    assert all(text in shown for text in ("ValueError: not this one", "in check", "in reject"))


def test_an_error_from_a_worker_process_holds_no_frame_once_it_is_caught(no_collector):
    def call(token):
        with contextlib.suppress(ValueError):
            pool.call(int)

    with contextlib.closing(ProcessPool("no number")) as pool:
        call(Token())
    assert not ALIVE


def test_an_error_from_parsing_holds_no_frame_once_it_is_caught(no_collector):
    def parse(token):
        with contextlib.suppress(rio.ParseError):
            rio.parse_example([rio.serialize_example({"id": 1.5})], SPEC)

    parse(Token())
    assert not ALIVE
