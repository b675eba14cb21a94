"""The feature specs of the workloads, for `recordio` or for `tf.io`."""

from benchmarks.data import MIXED


def features(api, name):
    if name == "tokens":
        return {"input_ids": api.FixedLenFeature([2048], "int64"), "doc_id": api.FixedLenFeature([], "int64")}
    if name == "floats":
        return {
            "embedding": api.FixedLenFeature([1024], "float32"),
            "label": api.FixedLenFeature([], "int64"),
        }
    if name in ("narrow", "wide"):
        width = 20 if name == "narrow" else 200
        return {
            f"signal/{k:03d}": api.FixedLenFeature([], "float32" if k % 2 else "int64") for k in range(width)
        }
    return {
        key: api.FixedLenFeature([length] * (length > 1), kind) if length else api.RaggedFeature(kind)
        for key, (kind, length) in MIXED.items()
    }


def sequence_features(api):
    return {"label": api.FixedLenFeature([], "int64")}, {
        "audio": api.FixedLenSequenceFeature([128], "float32")
    }
