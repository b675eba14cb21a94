"""The training workload on Grain, with ArrayRecord, the protobuf library and OpenCV.

Its pixels are not TensorFlow's.
"""

import cv2
import grain
import numpy as np
from array_record.python.array_record_data_source import ArrayRecordDataSource

from recordio import Example

cv2.setNumThreads(0)  # Grain runs the images in parallel.
TUNINGS = [{"threads": 2, "processes": 0}, {"threads": 8, "processes": 0}, {"threads": 0, "processes": 2}]


def _augment(record, rng):
    features = Example.FromString(record).features.feature
    image = cv2.imdecode(
        np.frombuffer(features["image/encoded"].bytes_list.value[0], np.uint8), cv2.IMREAD_COLOR_RGB
    )
    area, aspect = rng.uniform(0.08, 1) * image.shape[0] * image.shape[1], rng.uniform(3 / 4, 4 / 3)
    height, width = (
        min(int((area / aspect) ** 0.5), image.shape[0]),
        min(int((area * aspect) ** 0.5), image.shape[1]),
    )
    top, left = rng.integers(image.shape[0] - height + 1), rng.integers(image.shape[1] - width + 1)
    image = cv2.resize(image[top : top + height, left : left + width], (224, 224))
    image = cv2.flip(image, 1) if rng.random() < 0.5 else image
    return image.astype(np.float32), features["image/class/label"].int64_list.value[0]


def training(files, batch_size, threads, processes):
    images = grain.MapDataset.source(ArrayRecordDataSource(files)).random_map(_augment, seed=0)
    batches = images.to_iter_dataset(grain.ReadOptions(threads, 64 if threads else 0)).batch(batch_size)
    return batches.mp_prefetch(grain.MultiprocessingOptions(processes)) if processes else batches
