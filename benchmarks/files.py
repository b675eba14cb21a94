"""The record files that the workloads read: four shards each, with keys in a new order in every record."""

import itertools
import random

import numpy as np

import recordio as rio
from benchmarks import data
from recordio.records import riegeli


def shuffled_example(values, rng):
    """An Example whose map entries are in random order, as they are in files from TensorFlow."""
    entries = [
        rio.Example.FromString(rio.serialize_example({key: value})).features.SerializeToString()
        for key, value in values.items()
    ]
    rng.shuffle(entries)
    # Field 1 of a BytesList is framed as the features of an Example are.
    return rio.BytesList(value=[b"".join(entries)]).SerializeToString()


def _mixed():
    return data.mixed_rows(20_000)


def _large():
    return [random.Random(i).randbytes(60_000) for i in range(100)]


def _tokens():
    rng = np.random.default_rng(0)
    # Word frequencies: about as many tokens in each doubling of the id, up to a vocabulary of 50,000.
    return [{"input_ids": (50_000 ** rng.random(2048)).astype(np.int64), "doc_id": i} for i in range(1000)]


def _floats():
    rng = np.random.default_rng(0)
    return [{"embedding": rng.normal(size=1024).astype(np.float32), "label": i} for i in range(1000)]


def _imagenet():
    rng = np.random.default_rng(0)
    for i in range(64):
        yield {
            "image/encoded": data.photo(rng, 375, 500),
            "image/format": "JPEG",
            "image/filename": f"ILSVRC2012_val_{i:08d}.JPEG",
            "image/height": 375,
            "image/width": 500,
            "image/class/label": int(rng.integers(1, 1001)),
            "image/class/synset": f"n{i:08d}",
            **{f"image/object/bbox/{side}": [rng.random()] for side in ("xmin", "ymin", "xmax", "ymax")},
        }


def _detection():
    rng = np.random.default_rng(0)
    for i in range(32):
        boxes, masks = data.objects(rng, 480, 640, 7)
        sides = dict(zip(("xmin", "ymin", "xmax", "ymax"), (boxes / [640, 480, 640, 480]).T, strict=True))
        yield {
            "image/encoded": data.photo(rng, 480, 640),
            "image/source_id": str(i),
            "image/height": 480,
            "image/width": 640,
            "image/object/class/label": rng.integers(1, 81, 7),
            "image/object/area": rng.random(7) * 9999,
            "image/object/is_crowd": [0] * 7,
            "image/object/mask": masks,
            **{f"image/object/bbox/{side}": values for side, values in sides.items()},
        }


def _sequences():
    rng = np.random.default_rng(0)
    clips = rng.normal(size=(100, 100, 128)).astype(np.float32)
    return [rio.serialize_sequence_example({"label": i}, {"audio": clip}) for i, clip in enumerate(clips)]


def _wide(width):
    rng = random.Random(0)
    return [
        {f"signal/{k:03d}": rng.random() if k % 2 else rng.randrange(1000) for k in range(width)}
        for _ in range(1000)
    ]


# name -> (distinct records, how many are written, compression or format)
DATASETS = {
    "mixed": (_mixed, 400_000, None),
    "mixed-tenth": (_mixed, 40_000, None),
    "mixed-short": (_mixed, 200_000, None),
    "mixed-long": (_mixed, 2_000_000, None),
    "mixed-gzip": (_mixed, 400_000, "gzip"),
    "large": (_large, 12_000, None),
    "riegeli": (_large, 200, "riegeli"),
    "tokens": (_tokens, 40_000, None),
    "floats": (_floats, 80_000, None),
    "sequences": (_sequences, 8_000, None),
    "imagenet": (_imagenet, 1024, None),
    "detection": (_detection, 256, None),
    "narrow": (lambda: _wide(20), 40_000, None),
    "wide": (lambda: _wide(200), 40_000, None),
}


def ensure(folder, name, scale):
    """The shards of a dataset, and its record count. It is written on first use."""
    make, count, compression = DATASETS[name]
    count = max(int(count * scale), 4)
    prefix = folder / f"{name}-{count}"
    if not list(folder.glob(f"{prefix.name}-*")):
        rng = random.Random(0)
        values = itertools.islice(make(), count)
        distinct = [value if isinstance(value, bytes) else shuffled_example(value, rng) for value in values]
        records = itertools.islice(itertools.cycle(distinct), count)
        if compression == "riegeli":
            with open(f"{prefix}-00000-of-00001", "wb") as file:
                riegeli.write_records(file.write, records)
        else:
            with rio.ShardedWriter(prefix, num_shards=4, compression=compression) as writer:
                writer.write_many(records)
    return sorted(map(str, folder.glob(f"{prefix.name}-*"))), count
