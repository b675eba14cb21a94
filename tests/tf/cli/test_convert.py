"""What `convert` writes, read with nothing but the TensorFlow calls that upstream's decoders make."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.tools.convert.test_convert import CLASSES, paletted
from tests.tools.helpers import coco_folder, encoded_image, put

STRING, INT = (tf.io.FixedLenFeature((), dtype) for dtype in (tf.string, tf.int64))
SIZED = {"image/encoded": STRING, "image/height": INT, "image/width": INT}


def parsed(features):
    records = tf.data.TFRecordDataset(tf.io.gfile.glob("out/train*"))
    return [tf.io.parse_single_example(record, SIZED | features) for record in records]


def test_classes(run):
    kinds = [("JPEG", "L"), ("JPEG", "CMYK"), ("PNG", "P"), ("GIF", "P"), ("BMP", "RGB"), ("WEBP", "RGBA")]
    for format, mode in kinds:
        put(Path(f"in/cat/{mode}.{format}"), encoded_image(format=format, mode=mode))
    run("convert", "classes", "in", "-o", "out/train")
    options = {"channels": 3, "fancy_upscaling": False, "dct_method": "INTEGER_FAST"}
    examples = parsed({"image/class/label": INT})
    assert [tf.io.decode_jpeg(e["image/encoded"], **options).shape for e in examples] == [(20, 30, 3)] * 6


def test_masks(run):
    put(Path("images/a.jpg"), encoded_image())
    put(Path("masks/a.png"), paletted([0, 0, 0, 128, 0, 0, 0, 128, 0]))
    run("convert", "masks", "images", "masks", "-o", "out/train")
    key = "image/segmentation/class/encoded"
    (example,) = parsed(
        {key: STRING, "image/filename": STRING, "image/format": STRING, "image/channels": INT}
    )
    np.testing.assert_array_equal(tf.io.decode_image(example[key], channels=1)[..., 0], CLASSES)


def test_coco(run):
    run("convert", "coco", coco_folder(Path("in")), "-o", "out/train")
    types = dict.fromkeys(["bbox/xmin", "bbox/xmax", "bbox/ymin", "bbox/ymax", "area"], tf.float32)
    types |= {"class/label": tf.int64, "is_crowd": tf.int64, "mask": tf.string}
    lists = {f"image/object/{key}": tf.io.VarLenFeature(dtype) for key, dtype in types.items()}
    examples = parsed(lists | {"image/source_id": STRING})
    assert [{len(example[key].values) for key in lists} for example in examples] == [{2}, {0}]
    masks = [tf.io.decode_png(mask, channels=1).numpy() for mask in examples[0]["image/object/mask"].values]
    assert [mask.sum() for mask in masks] == [72, 40]
