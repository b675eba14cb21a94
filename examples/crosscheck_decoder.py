"""Check a hand-written TensorFlow decoder against the NumPy reference.

The decoder's first draft stacks each box as x, y instead of y, x. The report finds that, and then finds
nothing in the corrected one.

    python examples/crosscheck_decoder.py
"""

import functools
import tempfile

import tensorflow as tf

import recordio as rio
import recordio_tf
from recordio.tasks.builder import TfExampleBuilder
from recordio.tasks.detection import TfExampleDecoder
from recordio.testing import generate_image_np

FEATURES = {
    "image/encoded": tf.io.FixedLenFeature([], tf.string),
    "image/object/class/label": tf.io.VarLenFeature(tf.int64),
    **{f"image/object/bbox/{c}": tf.io.VarLenFeature(tf.float32) for c in ("ymin", "xmin", "ymax", "xmax")},
}


def decode(record, corners):
    parsed = tf.io.parse_single_example(record, FEATURES)
    return {
        "image": tf.io.decode_jpeg(parsed["image/encoded"], channels=3),
        "groundtruth_boxes": tf.stack([parsed[f"image/object/bbox/{c}"].values for c in corners], axis=1),
        "groundtruth_classes": parsed["image/object/class/label"],  # A sparse output is fine.
    }


def write_records(path):
    with rio.RecordWriter(path) as writer:
        for n in range(8):
            builder = TfExampleBuilder().add_image_matrix_feature(generate_image_np(40 + n, 60), "JPEG")
            builder.add_boxes_feature(xmins=[n / 20], xmaxs=[0.9], ymins=[0.0], ymaxs=[0.9], labels=[n])
            writer.write(builder.serialized_example)


def main():
    draft = functools.partial(decode, corners=("xmin", "ymin", "xmax", "ymax"))
    corrected = functools.partial(decode, corners=("ymin", "xmin", "ymax", "xmax"))
    keys = ["image", "groundtruth_boxes", "groundtruth_classes"]  # The reference gives more.

    with tempfile.TemporaryDirectory() as folder:
        write_records(f"{folder}/train.tfrecord")
        print(recordio_tf.crosscheck(folder, TfExampleDecoder(), draft, keys=keys))
        report = recordio_tf.crosscheck(folder, TfExampleDecoder(), corrected, keys=keys)
        print(report)
        report.assert_ok()  # This is the line for a test.


if __name__ == "__main__":
    main()
