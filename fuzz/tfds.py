"""Fuzzes the metadata of TFDS folders: python fuzz/tfds.py -max_total_time=60

The first byte chooses a committed folder, and which of its two JSON files the other bytes replace. The folder
must then be read or rejected with one of our errors, and its shards must lie inside it.
"""

import json
import random
import shutil
import tempfile
from pathlib import Path

import atheris
from harness import fuzz

with atheris.instrument_imports(include=["recordio.tfds"]):
    import recordio as rio
    import recordio.tfds

GOLDEN = Path(__file__).parents[1] / "tests/tfds/golden"
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    3,
    4,
    1.5,
    "-1",
    "0",
    2**31,
    2**40,
    "",
    "..",
    "a/b",
    "{",
    "zlib",
    "string",
    [],
    {},
]


def check(data):
    if not data:
        return
    path = files[data[0] % len(files)]
    original = path.read_bytes()
    try:
        path.write_bytes(data[1:])
        read(path.parent)
    except (ValueError, FileNotFoundError, rio.RecordError):
        pass
    finally:
        path.write_bytes(original)


def read(folder):
    builder = rio.tfds.builder_from_directory(folder)
    repr(builder.info)
    for split in builder.info.splits.values():
        assert all((folder / name).resolve().is_relative_to(folder) for name in split.filenames[:2])
    for options in ({"decoders": rio.tfds.SkipDecoding(), "batch_size": 2}, {}, {"as_supervised": True}):
        list(builder.as_dataset("all", num_workers=0, on_corrupt=lambda _: None, **options))


def mutate(data, max_size, seed):
    """Replace one JSON value. Changing bytes at random would seldom get past the JSON parser."""
    rng = random.Random(seed)
    try:
        places = list(find_places(root := json.loads(data[1:])))
    except (ValueError, RecursionError):
        places = []
    if not places or rng.random() < 0.2:
        return atheris.Mutate(data, max_size)
    (parent, key), (other, other_key) = rng.choice(places), rng.choice(places)
    parent[key] = rng.choice(VALUES) if rng.random() < 0.5 else json.loads(json.dumps(other[other_key]))
    return (data[:1] + json.dumps(root).encode())[:max_size]


def find_places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from find_places(node[key])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        files = sorted(shutil.copytree(GOLDEN, Path(folder).resolve() / "golden").glob("*/*/*.json"))
        fuzz(check, [bytes([number]) + path.read_bytes() for number, path in enumerate(files)], mutate)
