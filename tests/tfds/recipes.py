"""The datasets, reads and splits on which recordio is compared with TensorFlow Datasets (TFDS).

Functions take the `tensorflow_datasets` module as an argument, because only `oracle` may import it.
"""

import io
import wave
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]


class Recipe(NamedTuple):
    features: Any
    splits: dict[str, list[Any]]
    keys: Any = None
    shards: int = 1
    file_format: str = "tfrecord"


def _values(rng, dtype, *shape):
    """Random values that span the whole range of an integer dtype."""
    if dtype in INTEGERS:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.random(shape) < 0.5 if dtype == "bool" else (rng.normal(size=shape) * 100).astype(dtype)


def _words(rng, count):
    return [["", "é", "a\0", "word"][index] for index in rng.integers(4, size=count)]


def _image_file(rng, file_format, *shape):
    file = io.BytesIO()
    Image.fromarray(_values(rng, "uint8", *shape)).save(file, file_format, optimize=True)
    return io.BytesIO(file.getvalue())


def wav_file(rng, frames, channels=1, sample_bytes=2):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, sample_bytes, 8000, 0, "NONE", ""))
        writer.writeframes(rng.bytes(frames * channels * sample_bytes))
    return io.BytesIO(file.getvalue())


def _recipe(columns, count=3, **options):
    """Build a recipe from each feature and a function from an example's number to its value."""
    declared = {name: feature for name, (feature, _) in columns.items()}
    examples = [{name: make(n) for name, (_, make) in columns.items()} for n in range(count)]
    return Recipe(declared, {"train": examples}, **options)


def tensors(tfds, rng):
    def column(dtype, shape, encoding="none"):
        def make(n):
            return _values(
                rng, dtype, *(n + (axis > 0) if size is None else size for axis, size in enumerate(shape))
            )

        return tfds.features.Tensor(shape=shape, dtype=np.dtype(dtype).type, encoding=encoding), make

    text = tfds.features.Tensor
    columns = {
        f"{dtype}_{encoding}": column(dtype, (2,), encoding)
        for dtype in DTYPES
        for encoding in ("none", "bytes")
    }
    del columns["uint32_bytes"]  # TFDS writes this, but cannot read it.
    for encoding in ("none", "bytes", "zlib"):
        columns[f"scalar_{encoding}"] = column("float64", (), encoding)
        columns[f"rows_{encoding}"] = column("int16", (None, 2), encoding)
        columns[f"middle_{encoding}"] = column("float32", (2, None, 1), encoding)
    columns |= {
        "free_bytes": column("uint8", (None, None), "bytes"),
        "free_zlib": column("uint64", (None, 2, None), "zlib"),
        "vector": column("bool", (None,)),
        "scalar": (tfds.features.Scalar(np.int32), lambda n: n - 1),
        "string": (text(shape=(), dtype=np.str_), lambda n: _words(rng, 1)[0]),
        "strings": (text(shape=(None,), dtype=np.str_), lambda n: _words(rng, n)),
        "string_grid": (text(shape=(2, 2), dtype=np.str_), lambda n: [_words(rng, 2), _words(rng, 2)]),
    }
    return _recipe(columns)


def media(tfds, rng):
    f = tfds.features

    def image(dtype, shape, **options):
        def make(n):
            return _values(rng, dtype, *(size or n + 2 for size in shape))

        return f.Image(shape=shape, dtype=np.dtype(dtype).type, **options), make

    def lazy_audio(channels, stored_channels, sample_bytes, dtype=np.int64):
        shape = (None, channels) if channels > 1 else (None,)
        feature = f.Audio(shape=shape, dtype=dtype, file_format="wav", lazy_decode=True)
        return feature, lambda n: wav_file(rng, n + 4, stored_channels, sample_bytes)

    def box(_):
        return f.BBox(*np.sort(rng.random(4)).tolist())

    return _recipe(
        {
            "grey": image("uint8", (3, 2, 1)),
            "rgb": image("uint8", (None, None, 3)),
            "rgba": image("uint8", (2, None, 4)),
            "wide": image("uint16", (2, 2, 1)),
            "depth": image("float32", (None, 2, 1)),
            "any_channels": (
                f.Image(shape=(None, None, None)),
                lambda n: _image_file(rng, "png", 2, 2, 3 + n % 2),
            ),
            "jpeg": (f.Image(encoding_format="jpeg"), lambda n: _image_file(rng, "jpeg", 9, 10 + n, 3)),
            "converted": (
                f.Image(),
                lambda n: _image_file(rng, ["png", "bmp", "png"][n], 2, 3, *[(), (3,), (4,)][n]),
            ),
            "mask": (
                f.LabeledImage(labels=["sky", "road"]),
                lambda n: rng.integers(2, size=(2, 3, 1), dtype="u1"),
            ),
            "video": (f.Video((None, 2, 2, 3)), lambda n: list(_values(rng, "uint8", n + 1, 2, 2, 3))),
            "samples": (f.Audio(sample_rate=8000), lambda n: _values(rng, "int16", n + 1).astype("i8")),
            "samples_zlib": (
                f.Audio(file_format="wav", encoding=f.Encoding.ZLIB),
                lambda n: wav_file(rng, n + 1),
            ),
            "samples_from_wav": (
                f.Audio(file_format="wav", shape=(None, 2)),
                lambda n: wav_file(rng, n + 1, 2),
            ),
            **{f"wav{8 * size}": lazy_audio(1, 1, size) for size in (1, 2, 3, 4)},
            "wav_stereo": lazy_audio(2, 2, 2, np.float32),
            "wav_mixed": lazy_audio(1, 2, 2, np.int16),
            "wav_mixed_from_three": lazy_audio(1, 3, 2),
            "wav_doubled": lazy_audio(2, 1, 2),
            "box": (f.BBoxFeature(), box),
            "label": (f.ClassLabel(names=["cat", "dog"]), lambda n: n - 1),
            "unnamed_label": (f.ClassLabel(num_classes=3), lambda n: n),
            "image/id": (f.Text(), lambda n: f"{n}.png"),
            "translation": (f.Translation(["en", "de"]), lambda n: {"en": f"{n} cats", "de": f"{n} Katzen"}),
            "translations": (
                f.TranslationVariableLanguages(["en", "fr"]),
                lambda n: {"fr": ["chat", "matou"][:n], "en": "cat"},
            ),
        },
        keys=({"pixels": "rgb", "both": ("grey", "box")}, "label"),
    )


def sequences(tfds, rng):
    f = tfds.features

    def objects(n):
        return [
            {"box": f.BBox(0.0, 0.25, 0.5, 1.0), "class/label": k % 2, "tags": _words(rng, k)}
            for k in range(n)
        ]

    def rows(n, make):
        return [make(k) for k in rng.permutation(n + (n > 0))]

    def frames(n):
        return list(_values(rng, "uint8", n, 2, 1, 3))

    pair = f.Tensor(shape=(2,), dtype=np.int8)
    thing = {
        "box": f.BBoxFeature(),
        "class/label": f.ClassLabel(names=["a", "b"]),
        "tags": f.Sequence(f.Text()),
    }
    return _recipe(
        {
            "numbers": (f.Sequence(np.int32), lambda n: _values(rng, "int32", n)),
            "fixed": (f.Sequence(pair, length=2), lambda n: _values(rng, "int8", 2, 2)),
            "texts": (f.Sequence(f.Text()), lambda n: _words(rng, n)),
            "objects": (f.Sequence(thing), objects),
            "images": (f.Sequence(f.Image()), frames),
            "packed": (
                f.Sequence(f.Tensor(shape=(None,), dtype=np.float64, encoding="zlib")),
                lambda n: list(_values(rng, "float64", n, 2)),
            ),
            "pairs": (f.Sequence(f.Sequence(pair)), lambda n: rows(n, lambda k: _values(rng, "int8", k, 2))),
            "deep": (
                f.Sequence(f.Sequence(f.Sequence(np.float32))),
                lambda n: rows(n, lambda k: rows(k, lambda j: _values(rng, "float32", j))),
            ),
            "clips": (f.Sequence(f.Sequence(f.Image(shape=(2, 1, 3)))), lambda n: rows(n, frames)),
        }
    )


def optional(tfds, rng):
    """Example 0 has no optional feature, and the others have them all."""

    def column(dtype, *shape):
        feature = tfds.features.Tensor(shape=shape, dtype=np.dtype(dtype).type, optional=True)
        return feature, lambda n: _values(rng, dtype, *shape) if n else None

    text = tfds.features.Tensor(shape=(), dtype=np.str_, optional=True)
    return _recipe(
        {
            "number": (np.int64, lambda n: n),
            **{dtype: column(dtype) for dtype in ("bool", "int32", "int64", "uint8", "float32")},
            "pair": column("float32", 2),
            "scalar": (tfds.features.Scalar(np.int16, optional=True), lambda n: n or None),
            "string": (text, lambda n: [None, "", "word"][n]),
        }
    )


def episodes(tfds, rng):
    """An RLDS dataset. Episode n has n steps."""
    f = tfds.features
    step = {
        "action": f.Tensor(shape=(2,), dtype=np.float64),
        "is_first": np.bool_,
        "instruction": f.Text(),
        "observation": {
            "image": f.Image(shape=(2, 2, 3)),
            "zoom": f.Image(shape=(None, None, 1)),
            "clip": f.Video((None, 1, 1, 3)),
            "contacts": f.Sequence(np.int16),
            "points": f.Tensor(shape=(None, 2), dtype=np.float32, encoding="bytes"),
            "grid": f.Tensor(shape=(None, None), dtype=np.uint8, encoding="zlib"),
        },
    }

    def make_step(time):
        return {
            "action": _values(rng, "float64", 2),
            "is_first": time == 0,
            "instruction": _words(rng, 1)[0],
            "observation": {
                "image": _values(rng, "uint8", 2, 2, 3),
                "zoom": _values(rng, "uint8", 1 + time // 2, 2, 1),
                "clip": list(_values(rng, "uint8", 1 + time % 2, 1, 1, 3)),
                "contacts": _values(rng, "int16", time),
                "points": _values(rng, "float32", time, 2),
                "grid": _values(rng, "uint8", 1 + time // 2, 2),
            },
        }

    return _recipe(
        {
            "metadata": ({"number": np.int64}, lambda n: {"number": n}),
            "steps": (f.Dataset(step), lambda n: list(map(make_step, range(n)))),
        },
        count=4,
        shards=2,
    )


def translation(tfds, _):
    """The top-level feature is not a FeaturesDict."""
    examples = [{"en": "one", "de": "eins"}, {"en": "two", "de": "zwei"}]
    return Recipe(tfds.features.Translation(["en", "de"]), {"train": examples}, keys=("de", "en"))


def top_sequence(tfds, rng):
    examples = [{"x": _values(rng, "int8", n), "word": _words(rng, n)} for n in range(3)]
    return Recipe(tfds.features.Sequence({"x": np.int8, "word": tfds.features.Text()}), {"train": examples})


def custom(tfds, _):
    class Celsius(tfds.features.Tensor):
        def __init__(self):
            super().__init__(shape=(), dtype=np.float32)

    return _recipe({"number": (np.int64, lambda n: n), "warmth": (Celsius(), lambda n: n + 0.5)})


def numbers(tfds, _, file_format="tfrecord"):
    bounds = {"train": range(22), "test": range(100, 106)}
    splits = {name: [{"number": n} for n in span] for name, span in bounds.items()}
    return Recipe(tfds.features.FeaturesDict({"number": np.int64}), splits, None, 3, file_format)


def packed(tfds, _):
    """The examples of `numbers`, in the same order, in ArrayRecord shards."""
    splits = {"test": numbers(tfds, _).splits["test"]}
    return Recipe(tfds.features.FeaturesDict({"number": np.int64}), splits, None, 1, "array_record")


RECIPES = {
    recipe.__name__: recipe
    for recipe in (
        tensors,
        media,
        sequences,
        optional,
        episodes,
        translation,
        top_sequence,
        custom,
        numbers,
        packed,
    )
}


def reads(tfds):
    """The ways to read the "train" splits. `tfds` may also be either backend's `tfds` module."""
    skip, partial = tfds.decode.SkipDecoding(), tfds.decode.PartialDecoding
    whole = ("tensors", "media", "sequences", "optional", "episodes", "translation", "top_sequence")
    encoded = ("rows_zlib", "free_bytes", "int8_none")
    files = ("jpeg", "video", "wav16", "label")
    return {name: {"name": name} for name in whole} | {
        "supervised": {"name": "media", "as_supervised": True},
        "supervised translation": {"name": "translation", "as_supervised": True},
        "stored tensors": {
            "name": "tensors",
            "decoders": partial(set(encoded), dict.fromkeys(encoded, skip)),
        },
        "stored media": {"name": "media", "decoders": partial(set(files), dict.fromkeys(files, skip))},
        "stored steps": {"name": "episodes", "decoders": {"steps": skip}},
        "some objects": {"name": "sequences", "decoders": partial({"objects": {"box"}, "texts": True})},
    }


SPLITS = [
    *("train", "test", "all", "train+test", "test + train", "test+test", "all+test", "train[:3]+test[50%:]"),
    *("train[2:5]", "train[-2:]", "train[:-15]", "train[6:16]", "train[0:22]", "train[1_0:]"),
    *(
        "test[:25%]",
        "test[:75%]",
        "test[25%:75%]",
        "test[-25%:]",
        "test[:-75%]",
        "train[:33.3%]",
        "train[10:50%]",
    ),
    *("train[:100%]", "train[-100%:]", "train[-1%:]", "train[0%:5%]"),
    *(
        "train[1shard]",
        "train[-1shard]",
        "train[-1shard:]",
        "train[:2shard]",
        "train[:0shard]",
        "train[1:2shard]",
    ),
    *("train[:-1shard]", "train[3shard]", "train[:9shard]", "train[-9shard:]", "train[1shard:50%]"),
    *(
        "train[3]",
        "train[:]",
        "train[::2]",
        "train[:101%]",
        "train[:23]",
        "train[-23:]",
        "train[5:5]",
        "train[20:2]",
    ),
    *("train[20:2]+test", "train[:1.5]", "train[50%]", "all[:2]", "valid", "train+", "train[:2", ""),
]
EVEN_SPLITS = [("train", 4, False), ("train", 4, True), ("test+train[:2]", 4, False), ("all", 2, False)]


def random_splits(rng, count):
    def term():
        unit, most = [("", 7), ("%", 100), ("shard", 3)][rng.integers(3)]
        start, stop = (f"{rng.integers(-most, most + 1)}{unit}" if rng.random() < 0.7 else "" for _ in "ab")
        return f"{rng.choice(['train', 'test'])}[{start}:{stop}]"

    return ["+".join(term() for _ in range(rng.integers(1, 3))) for _ in range(count)]
