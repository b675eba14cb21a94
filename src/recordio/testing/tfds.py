"""Small made-up datasets in the layout of TensorFlow Datasets, for trying `recordio.tfds`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from recordio.features.writing.serialize import serialize_example
from recordio.image.encode import encode_image
from recordio.records.writer import RecordWriter
from recordio.storage.shards import shard_name
from recordio.storage.stores import StrPath

_SHARDS = 2
_ARENA = 16  # The width and height of a camera frame.


def write_tfds_samples(data_dir: StrPath) -> str:
    """Write four small datasets, each as TensorFlow Datasets would have prepared it.

    "bars" has images of an "upright" or a "flat" bar, 12 in "train" and 4 in "test". "reach_slow" and
    "reach_fast" are RLDS datasets of 16 "train" episodes, in which a dot moves to the centre of the frame.
    "scenes" has 2 "train" examples with boxes, a mask, video, audio and translations.

    Args:
        data_dir: The local folder to write them in. It is created if it does not exist.

    Returns:
        `data_dir`, as a string.

    Example:
        >>> data_dir = rio.testing.write_tfds_samples("datasets")
        >>> rio.tfds.builder("bars", data_dir=data_dir).info.splits["train"].num_examples
        12
    """
    rng = np.random.default_rng(0)
    label = _feature("class_label_feature.ClassLabel", classLabel={"numClasses": "2"})
    folder = _write(
        Path(data_dir, "bars"),
        _dict(image=_image(8, 1), label=label),
        {"train": [_bar(rng, n % 2) for n in range(12)], "test": [_bar(rng, n % 2) for n in range(4)]},
        supervisedKeys={"tuple": {"items": [{"featureKey": "image"}, {"featureKey": "label"}]}},
    )
    (folder / "label.labels.txt").write_text("upright\nflat\n")

    step = _dict(
        action=_tensor("float32", 2),
        is_first=_tensor("bool"),
        is_last=_tensor("bool"),
        language_instruction=_feature("text_feature.Text", text={}),
        observation=_dict(image=_image(_ARENA, 3), state=_tensor("float32", 2)),
        reward=_tensor("float32"),
    )
    steps = _feature("dataset_feature.Dataset", sequence={"feature": step, "length": "-1"})
    for name, speed in (("reach_slow", 0.2), ("reach_fast", 0.3)):
        episodes = [_episode(rng, number, speed) for number in range(16)]
        _write(Path(data_dir, name), _dict(episode_id=_tensor("int64"), steps=steps), {"train": episodes})
    _write_scenes(Path(data_dir, "scenes"), rng)
    return str(data_dir)


def _write_scenes(dataset: Path, rng: np.random.Generator) -> None:
    box = _feature("bounding_boxes.BBoxFeature", boundingBox={"shape": _shape(4), "dtype": "float32"})
    mask = {"shape": _shape(4, 4, 1), "dtype": "uint8", "label": {"numClasses": "2"}}
    sound = {"shape": _shape(-1), "dtype": "int64", "sampleRate": "8000", "encoding": "NONE"}
    languages = {"languages": ["de", "en"]}
    features = _dict(
        boxes=_feature("sequence_feature.Sequence", sequence={"feature": box, "length": "-1"}),
        caption=_feature("translation_feature.Translation", translation=languages),
        clip=_feature("video_feature.Video", video={"shape": _shape(-1, 4, 4, 1), "dtype": "uint8"}),
        mask=_feature("labeled_image.LabeledImage", image=mask),
        sound=_feature("audio_feature.Audio", audio=sound),
        tags=_feature(
            "translation_feature.TranslationVariableLanguages",
            translation={**languages, "variableLanguagesPerExample": True},
        ),
        weight=_feature("scalar.Scalar", tensor={"shape": {}, "dtype": "float32", "encoding": "none"}),
    )
    frames = [encode_image(pixels, "png") for pixels in rng.integers(2, size=(3, 4, 4, 1), dtype=np.uint8)]
    scenes = [
        {
            "boxes": [0.0, 0.25, 0.5, 1.0] * count,
            "caption/de": "Rauschen",
            "caption/en": "noise",
            "clip": frames[: count + 1],
            "mask": frames[count],
            "sound": rng.integers(-99, 100, 8),
            "tags/language": ["en"],
            "tags/translation": ["indoors"],
            "weight": 1 / count,
        }
        for count in (1, 2)
    ]
    (_write(dataset, features, {"train": scenes}) / "mask.labels.txt").write_text("wall\nfloor\n")


def _bar(rng: np.random.Generator, label: int) -> dict[str, Any]:
    pixels = rng.integers(64, size=(8, 8, 1), dtype=np.uint8)
    pixels[:, rng.integers(8)] = 255
    return {"image": encode_image(pixels.swapaxes(0, 1) if label else pixels, "png"), "label": label}


def _episode(rng: np.random.Generator, number: int, speed: float) -> dict[str, Any]:
    """Make an episode in which each action covers the fraction `speed` of the remaining distance."""
    times = np.arange(rng.integers(5, 10))
    states = (rng.uniform(-1, 1, 2) * (1 - speed) ** times[:, None]).astype(np.float32)
    frames = np.zeros((len(times), _ARENA, _ARENA, 3), np.uint8)
    rows, columns = ((states + 1) / 2 * _ARENA).astype(int).T
    frames[times, rows, columns] = 255
    return {
        "episode_id": number,
        "steps/action": -speed * states.ravel(),
        "steps/is_first": times == 0,
        "steps/is_last": times == times[-1],
        "steps/language_instruction": ["reach the centre"] * len(times),
        "steps/observation/image": [encode_image(frame, "png") for frame in frames],
        "steps/observation/state": states.ravel(),
        "steps/reward": -np.abs(states).sum(axis=1),
    }


def _write(dataset: Path, features: Any, splits: Mapping[str, list[Any]], **info: Any) -> Path:
    folder = dataset / "1.0.0"
    folder.mkdir(parents=True, exist_ok=True)
    info.update(name=dataset.name, version=folder.name, fileFormat="tfrecord", splits=[])
    for split, examples in splits.items():
        size = len(examples) // _SHARDS
        for shard in range(_SHARDS):
            with RecordWriter(
                folder / shard_name(f"{dataset.name}-{split}.tfrecord", shard, _SHARDS)
            ) as writer:
                writer.write_many(map(serialize_example, examples[shard * size : (shard + 1) * size]))
        info["splits"].append({"name": split, "shardLengths": [str(size)] * _SHARDS})
    (folder / "features.json").write_text(json.dumps(features, indent=2))
    (folder / "dataset_info.json").write_text(json.dumps(info, indent=2))
    return folder


def _feature(class_name: str, **body: Any) -> dict[str, Any]:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{class_name}", **body}


def _dict(**features: Any) -> dict[str, Any]:
    return _feature("features_dict.FeaturesDict", featuresDict={"features": features})


def _shape(*sizes: int) -> dict[str, Any]:
    return {"dimensions": list(map(str, sizes))}


def _tensor(dtype: str, *shape: int) -> dict[str, Any]:
    body = {"shape": _shape(*shape), "dtype": dtype, "encoding": "none"}
    return _feature("tensor_feature.Tensor", tensor=body)


def _image(size: int, channels: int) -> dict[str, Any]:
    body = {"shape": _shape(size, size, channels), "dtype": "uint8"}
    return _feature("image_feature.Image", image=body)
