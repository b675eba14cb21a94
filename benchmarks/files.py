"""The record files that the workloads read: four shards each, with keys in a new order in every record."""

import functools
import itertools
import random

import numpy as np

import recordio as rio
from benchmarks import data, tfds_metadata
from recordio.records import riegeli

_SHARDS = 4


def shuffled_example(values, rng):
    """Serialize an Example whose map entries are in random order, as they are in files from TensorFlow."""
    entries = [
        rio.Example.FromString(rio.serialize_example({key: value})).features.SerializeToString()
        for key, value in values.items()
    ]
    rng.shuffle(entries)
    # A BytesList with one value has the same encoding as an Example with these entries.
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
        {f"signal/{k:04d}": rng.random() if k % 2 else rng.randrange(1000) for k in range(width)}
        for _ in range(200)
    ]


def _mixed_with_bad():
    """One record in 5,000 is bad: it either lacks the required keys, or is not an Example."""
    bad = itertools.cycle([{"other": 1}, b"\xff not a message"])
    return [next(bad) if i % 5000 == 2500 else row for i, row in enumerate(_mixed())]


def _tfds_images():
    rng = np.random.default_rng(0)
    return [{"image": data.photo(rng, 256, 256), "label": i} for i in range(64)]


def _episodes():
    rng = np.random.default_rng(0)
    for _ in range(4):
        yield {
            "steps/action": rng.normal(size=30 * 7).astype(np.float32),
            "steps/is_first": np.arange(30) == 0,
            "steps/language_instruction": ["put the cup on the plate"] * 30,
            "steps/observation/image": [data.photo(rng, 256, 256) for _ in range(30)],
            "steps/observation/state": rng.normal(size=30 * 7).astype(np.float32),
        }


# name -> (distinct records, how many are written, compression or format)
DATASETS = {
    "mixed": (_mixed, 400_000, None),
    "mixed-tenth": (_mixed, 40_000, None),
    "mixed-short": (_mixed, 200_000, None),
    "mixed-long": (_mixed, 2_000_000, None),
    "mixed-gzip": (_mixed, 400_000, "gzip"),
    "large": (_large, 12_000, None),
    "riegeli": (_large, 100, "riegeli"),
    "tokens": (_tokens, 40_000, None),
    "floats": (_floats, 80_000, None),
    "sequences": (_sequences, 8_000, None),
    "imagenet": (_imagenet, 1024, None),
    "detection": (_detection, 256, None),
    **{f"wide-{width}": (functools.partial(_wide, width), 20_000, None) for width in (20, 200, 2000)},
    "mixed-few": (_mixed, 10_000, None),
    "mixed-bad": (_mixed_with_bad, 400_000, None),
    "imagenet-array-record": (_imagenet, 1024, "array_record"),
    "tfds-images": (_tfds_images, 2048, "tfds"),
    "rlds": (_episodes, 64, "tfds"),
}


def ensure(folder, name, scale):
    """Return the paths of a dataset's shards, and its record count. It is written on first use."""
    make, count, form = DATASETS[name]
    count = max(int(count * scale) // _SHARDS, 1) * _SHARDS
    own = folder / f"{name}-{count}"
    if not (own / "complete").exists():
        own.mkdir(exist_ok=True)
        rng = random.Random(0)
        values = itertools.islice(make(), count)
        distinct = [value if isinstance(value, bytes) else shuffled_example(value, rng) for value in values]
        _write(own / "data-train.tfrecord", itertools.islice(itertools.cycle(distinct), count), form)
        if form == "tfds":
            tfds_metadata.write(own, name, [count // _SHARDS] * _SHARDS)
        (own / "complete").touch()
    return sorted(map(str, own.glob("data-*"))), count


def _write(prefix, records, form):
    if form == "riegeli":
        with open(prefix, "wb") as file:
            riegeli.write_records(file.write, records)
    elif form == "array_record":
        from array_record.python.array_record_module import ArrayRecordWriter

        writer = ArrayRecordWriter(str(prefix), "group_size:1,uncompressed")  # The best for random access.
        for record in records:
            writer.write(record)
        writer.close()
    else:
        with rio.ShardedWriter(
            prefix, num_shards=_SHARDS, compression="gzip" if form == "gzip" else None
        ) as writer:
            writer.write_many(records)
