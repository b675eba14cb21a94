"""A user's program, which must pass strict mypy and pyright with no casts. It is checked and never run."""

# pyright: strict

from collections.abc import Callable, Iterator
from typing import Any, assert_type

import numpy as np

import recordio as rio

FEATURES = {"id": rio.FixedLenFeature([], "int64"), "tags": rio.VarLenFeature("int64")}


def label(element: dict[str, Any]) -> int:
    return int(element["id"])


def letters(number: int) -> Iterator[str]:
    yield from str(number)


def jitter(number: int, rng: np.random.Generator) -> float:
    return number + rng.random()


def total(numbers: list[int]) -> int:
    return sum(numbers)


def count(values: rio.Dataset) -> int:
    return len(values)


def streams() -> None:
    assert_type(rio.dataset("train@4", shuffle=True), rio.Dataset[bytes])
    assert_type(rio.dataset(["a", "b"], FEATURES, batch_size=8), rio.Dataset[dict[str, Any]])
    labels = rio.dataset("train@4", FEATURES, transform=label, shard=(0, 2), on_corrupt="skip")
    assert_type(next(iter(labels)), int)
    assert_type(iter(labels.split(0, 2)), rio.DatasetIterator[int])
    assert_type(rio.dataset("a", FEATURES, transform=label, flat_map=letters), rio.Dataset[str])
    assert_type(rio.dataset("a", FEATURES, transform=label, random_transform=jitter), rio.Dataset[float])
    assert_type(rio.dataset("a", FEATURES, transform=label, batch_size=8, collate=total), rio.Dataset[int])
    assert_type(rio.dataset("a", FEATURES, batch_size=1, batch_transform=label), rio.Dataset[int])
    assert_type(rio.dataset("a", FEATURES, transform=label, batch_size=8), rio.Dataset[Any])
    assert_type(rio.mix([labels, labels], [1, 2]), rio.Dataset[int])
    assert_type(rio.mix([labels], batch_size=8, collate=total), rio.Dataset[int])
    count(labels)


def optional_arguments(size: int | None, function: Callable[[bytes], int] | None) -> None:
    rio.dataset("train@4", transform=function, batch_size=size)
    rio.dataset("train@4", FEATURES, sequence_features=FEATURES, batch_size=size)
    rio.RecordSource("train@4", transform=function)


def sources() -> None:
    assert_type(rio.RecordSource("train@4")[0], bytes)
    assert_type(rio.RecordSource("train@4", FEATURES)[0], dict[str, Any])
    labels = rio.RecordSource("train@4", FEATURES, transform=label)
    assert_type(labels[:10] + labels[[11, 12]], rio.RecordSource[int])
    assert_type(labels[np.arange(3)], rio.RecordSource[int])
    assert_type(labels[np.int64(3)], int)
    assert_type(rio.dataset(labels[10:], shuffle=True), rio.Dataset[int])
    assert_type(rio.dataset([labels, labels]), rio.Dataset[int])
