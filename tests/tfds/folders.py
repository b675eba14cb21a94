"""Writing TFDS folders by hand, for the cases that TFDS itself does not produce."""

import json

import recordio as rio


def node(kind, **body):
    return {"pythonClassName": f"tensorflow_datasets.core.features.module.{kind}", **body}


def shape(*sizes):
    return {"dimensions": [str(-1 if size is None else size) for size in sizes]}


def tensor(dtype="int64", *sizes, **more):
    return node("Tensor", tensor={"dtype": dtype, "shape": shape(*sizes), **more})


def image(*sizes, dtype="uint8"):
    return node("Image", image={"dtype": dtype, "shape": shape(*sizes)})


def label(count):
    return node("ClassLabel", classLabel={"numClasses": str(count)})


def sequence(feature, length=-1, kind="Sequence"):
    return node(kind, sequence={"feature": feature, "length": str(length)})


def steps(**features):
    return sequence(features_dict(features), kind="Dataset")


def features_dict(features):
    return node("FeaturesDict", featuresDict={"features": features})


TEXT = node("Text", text={})


def write_folder(folder, features=None, examples=({"n": 0},), **info):
    """Write a dataset "d" with one "train" shard. `info` replaces fields of dataset_info.json."""
    folder.mkdir(parents=True, exist_ok=True)
    splits = [{"name": "train", "shardLengths": [str(len(examples))]}]
    (folder / "dataset_info.json").write_text(json.dumps({"name": "d", "splits": splits, **info}))
    (folder / "features.json").write_text(json.dumps(features_dict(features or {"n": tensor()})))
    with rio.RecordWriter(folder / "d-train.tfrecord-00000-of-00001") as writer:
        writer.write_many(map(rio.serialize_example, examples))
    return folder
