"""The record files that the workloads read: four shards each, with keys in a new order in every record."""

import functools
import itertools
import random
import zlib
from pathlib import Path

import numpy as np

import recordio as rio
from benchmarks import data, specs, tfds_metadata
from recordio.records import riegeli

_SHARDS = 4
# Heights and widths, each about as frequent as sizes like it are in ImageNet and in COCO.
_IMAGENET_SIZES = [(375, 500)] * 6 + [(333, 500)] * 3 + [(500, 375), (500, 333), (500, 500), (400, 500)]
_IMAGENET_SIZES += [(225, 300), (150, 200), (600, 800), (480, 640)]
_COCO_SIZES = [(480, 640), (427, 640), (480, 640), (640, 480), (375, 500)]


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
    for i in range(4 * len(_IMAGENET_SIZES)):
        height, width = _IMAGENET_SIZES[i % len(_IMAGENET_SIZES)]
        yield {
            "image/encoded": data.photo(rng, height, width, i),
            "image/format": "JPEG",
            "image/filename": f"ILSVRC2012_val_{i:08d}.JPEG",
            "image/height": height,
            "image/width": width,
            "image/class/label": int(rng.integers(1, 1001)),
            "image/class/synset": f"n{i:08d}",
            **{f"image/object/bbox/{side}": [rng.random()] for side in ("xmin", "ymin", "xmax", "ymax")},
        }


def _detection():
    rng = np.random.default_rng(0)
    for i in range(30):
        height, width = _COCO_SIZES[i % len(_COCO_SIZES)]
        boxes, masks = data.objects(rng, height, width, 7)
        sides = dict(zip(("xmin", "ymin", "xmax", "ymax"), (boxes / ([width, height] * 2)).T, strict=True))
        yield {
            "image/encoded": data.photo(rng, height, width, i),
            "image/source_id": str(i),
            "image/height": height,
            "image/width": width,
            "image/object/class/label": rng.integers(1, 81, 7),
            "image/object/area": rng.random(7) * 9999,
            "image/object/is_crowd": [0] * 7,
            "image/object/mask": masks,
            **{f"image/object/bbox/{side}": values for side, values in sides.items()},
        }


def _large_jpegs():
    rng = np.random.default_rng(0)
    return (data.photo(rng, 3000, 4000, i) for i in range(4))


def _large_pngs():
    rng = np.random.default_rng(0)
    return (data.encode(data.picture(rng, 1024, 2048), "PNG") for _ in range(4))


def _small_pngs():
    rng = np.random.default_rng(0)
    for i in range(1000):
        png = data.encode(data.picture(rng, 64, 64).resize((32, 32)), "PNG")
        yield {"image/encoded": png, "image/class/label": i}


def _segmentation():
    rng = np.random.default_rng(0)
    for i, png in zip(range(48), itertools.cycle(_large_pngs())):
        yield {
            "image/encoded": png,
            "image/filename": str(i),
            "image/format": "png",
            "image/height": 1024,
            "image/width": 2048,
            "image/channels": 3,
            "image/segmentation/class/encoded": data.panoptic_label(rng, 1024, 2048).tobytes(),
            "image/segmentation/class/format": "raw",
        }


def _volumes():
    rng = np.random.default_rng(0)
    for _ in range(4):
        image = rng.standard_normal(specs.VOLUME, np.float32)
        label = np.stack([image <= 1, image > 1], axis=-1).astype(np.float32)
        yield {"image/encoded": image.tobytes(), "image/class/label": label.tobytes()}


def _videos():
    rng = np.random.default_rng(0)
    clips = [data.clip(rng, 256, 340, 100) for _ in range(4)]
    for i in range(32):
        yield rio.serialize_sequence_example({"clip/label/index": i}, {"image/encoded": clips[i % 4]})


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
    return [{"image": data.photo(rng, 256, 256, i), "label": i} for i in range(64)]


def _episodes():
    rng = np.random.default_rng(0)
    for _ in range(4):
        yield {
            "steps/action": rng.normal(size=30 * 7).astype(np.float32),
            "steps/is_first": np.arange(30) == 0,
            "steps/language_instruction": ["put the cup on the plate"] * 30,
            "steps/observation/image": data.clip(rng, 256, 256, 30),
            "steps/observation/state": rng.normal(size=30 * 7).astype(np.float32),
        }


# name -> (distinct records, how many are written, compression or format)
DATASETS = {
    "mixed": (_mixed, 400_000, None),
    "mixed-short": (_mixed, 100_000, None),
    "mixed-long": (_mixed, 1_000_000, None),
    "mixed-gzip": (_mixed, 200_000, "gzip"),
    "large": (_large, 12_000, None),
    "riegeli": (_large, 100, "riegeli"),
    "tokens": (_tokens, 40_000, None),
    "floats": (_floats, 80_000, None),
    "sequences": (_sequences, 8_000, None),
    "imagenet": (_imagenet, 1024, None),
    "detection": (_detection, 200, None),
    "segmentation": (_segmentation, 48, None),
    "volumes": (_volumes, 64, None),
    "videos": (_videos, 64, None),
    "large-jpegs": (_large_jpegs, 32, None),
    "small-pngs": (_small_pngs, 10_000, None),
    "large-pngs": (_large_pngs, 48, None),
    **{f"wide-{width}": (functools.partial(_wide, width), 20_000, None) for width in (20, 200, 2000)},
    "mixed-few": (_mixed, 10_000, None),
    "mixed-bad": (_mixed_with_bad, 400_000, None),
    "imagenet-array-record": (_imagenet, 1024, "array_record"),
    "tfds-images": (_tfds_images, 3072, "tfds"),
    "rlds": (_episodes, 128, "tfds"),
}


def ensure(folder, name, scale):
    """Return the paths of a dataset's shards, and its record count. It is written on first use."""
    make, count, form = DATASETS[name]
    count = max(int(count * scale) // _SHARDS, 1) * _SHARDS
    # The name changes with the code that makes the data, so that a kept folder is never out of date.
    version = zlib.crc32(Path(__file__).read_bytes() + Path(data.__file__).read_bytes())
    own = folder / f"{name}-{count}-{version:08x}"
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
