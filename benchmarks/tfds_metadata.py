"""The metadata that makes a folder of the benchmark's records a dataset for TensorFlow Datasets."""

import json


def _feature(class_name, **body):
    return {"pythonClassName": f"tensorflow_datasets.core.features.{class_name}", **body}


def _dict(**features):
    return _feature("features_dict.FeaturesDict", featuresDict={"features": features})


def _tensor(dtype, *shape):
    return _feature(
        "tensor_feature.Tensor", tensor={"shape": {"dimensions": shape}, "dtype": dtype, "encoding": "none"}
    )


_IMAGE = _feature(
    "image_feature.Image",
    image={"shape": {"dimensions": [256, 256, 3]}, "dtype": "uint8", "encodingFormat": "jpeg"},
)
_STEP = _dict(
    action=_tensor("float32", 7),
    is_first=_tensor("bool"),
    language_instruction=_feature("text_feature.Text", text={}),
    observation=_dict(image=_IMAGE, state=_tensor("float32", 7)),
)
_FEATURES = {
    "tfds-images": _dict(
        image=_IMAGE, label=_feature("class_label_feature.ClassLabel", classLabel={"numClasses": 64})
    ),
    "rlds": _dict(steps=_feature("dataset_feature.Dataset", sequence={"feature": _STEP, "length": -1})),
}


def write(folder, dataset, shard_lengths):
    split = {"name": "train", "shardLengths": shard_lengths}
    info = {"name": "data", "version": "1.0.0", "fileFormat": "tfrecord", "splits": [split]}
    (folder / "dataset_info.json").write_text(json.dumps(info))
    (folder / "features.json").write_text(json.dumps(_FEATURES[dataset]))
