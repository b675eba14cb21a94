"""The feature specs of the workloads, for `recordio` or for `tf.io`."""

from benchmarks.data import MIXED

# The Inception-style crop of the training workload.
CROP = {"min_object_covered": 0.08, "area_range": (0.08, 1.0), "use_image_if_no_bounding_boxes": True}


def features(api, name):
    if name == "imagenet":
        return {
            "image/encoded": api.FixedLenFeature([], "string"),
            "image/class/label": api.FixedLenFeature([], "int64"),
        }
    if name == "tokens":
        return {"input_ids": api.FixedLenFeature([2048], "int64"), "doc_id": api.FixedLenFeature([], "int64")}
    if name == "floats":
        return {
            "embedding": api.FixedLenFeature([1024], "float32"),
            "label": api.FixedLenFeature([], "int64"),
        }
    if name.startswith("wide-"):
        width = int(name.removeprefix("wide-"))
        return {
            f"signal/{k:04d}": api.FixedLenFeature([], "float32" if k % 2 else "int64") for k in range(width)
        }
    return {
        key: api.FixedLenFeature([length] * (length > 1), kind) if length else api.RaggedFeature(kind)
        for key, (kind, length) in MIXED.items()
    }


def sequence_features(api):
    return {"label": api.FixedLenFeature([], "int64")}, {
        "audio": api.FixedLenSequenceFeature([128], "float32")
    }
