"""Sizes that a file may declare before it is refused."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(slots=True)
class Limits:
    """Bounds on what a few bytes of input can make us allocate. Assign to one to change it.

    They hold for the whole process, and for the workers and jobs that it starts afterwards.

    >>> limits.max_record_bytes
    2147483648
    """

    max_record_bytes: int = 2 << 30
    max_image_bytes: int = 1 << 30
    max_tensor_elements: int = 1 << 28


limits = Limits()


def limit_message(name: str, declared: int, what: str) -> str | None:
    """The reason to refuse `what`, if its `declared` size is over the limit called `name`."""
    limit = getattr(limits, name)
    if declared <= limit:
        return None
    unit = name.rpartition("_")[2]
    return f"{what} declares {declared:,} {unit}, over the limit recordio.limits.{name} = {limit:,}"
