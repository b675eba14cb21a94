"""The rows that every engine is tested with."""

import os
from pathlib import Path

import recordio as rio

ROWS = [
    {
        "blob": b"\xff\x00" + bytes([i % 256]),
        "id": i,
        "maybe": None if i % 3 else 2**60 + i,
        "name": f"né {i}.",
        "score": i / 4,
        "tokens": list(range(i % 4)),
    }
    for i in range(12_000)
]
IDS = list(range(len(ROWS)))
DAMAGED_ID = 11_000  # After the records that a schema is inferred from.
SPLIT_BYTES = 400_000  # About a quarter of the file.
SEQUENCES = [{"id": 0, "steps": [[1, 2], [3, 4]]}, {"id": 1, "steps": [[5], []]}]


def write(path, rows, **options):
    with rio.RecordWriter(path, **options) as writer:
        for row in rows:
            writer.write(rio.serialize_example({k: v for k, v in row.items() if v is not None}))
    return str(path)


def damage(path):
    content = bytearray(Path(path).read_bytes())
    content[content.index(ROWS[DAMAGED_ID]["name"].encode())] ^= 1
    Path(path).write_bytes(content)
    return path


def read(files):
    return by_id(rio.arrow.read(files).read_all().to_pylist())


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def ids(files):
    """The ids in the files, in their order."""
    return [int(rio.parse_single_example(record)["id"][0]) for record in rio.read_records(files)]


def visible(folder):
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))


def is_first_time(marker):
    """True for the first caller with this path, in any process."""
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
