"""Limits on the sizes that a file may declare."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(slots=True)
class Limits:
    """Limits on how much memory a few bytes of input can ask for. Set an attribute to change its limit.

    `recordio.limits` is the only instance. It applies to the whole process, and to the workers and jobs that
    the process starts afterwards.

    Args:
        max_record_bytes: The size of one record, read or written.
        max_image_bytes: The size of one decoded image, with all its frames.
        max_tensor_elements: The number of elements in one tensor from `parse_tensor`.
        max_empty_rows: The number of empty rows that one record's `ValueRowIds` may imply.

    Example:
        >>> rio.limits.max_record_bytes
        2147483648
    """

    max_record_bytes: int = 2 << 30
    max_image_bytes: int = 1 << 30
    max_tensor_elements: int = 1 << 28
    max_empty_rows: int = 1 << 22


limits = Limits()


def limit_message(name: str, declared: int, what: str) -> str | None:
    """Return an error message about `what` if its `declared` size exceeds the limit `name`, else None."""
    limit = getattr(limits, name)
    if declared <= limit:
        return None
    unit = name.rpartition("_")[2]
    return f"{what} declares {declared:,} {unit}, over the limit recordio.limits.{name} = {limit:,}"
