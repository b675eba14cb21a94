"""The workloads as a user of recordio writes them, with default arguments.

Random steps take their seed from the record, so that the output can be compared with TensorFlow's.
"""

import os
import types
import warnings

import numpy as np

import recordio as rio
from benchmarks import episodes, specs
from benchmarks.data import MIXED
from recordio.tasks import segmentation as segmentation_task
from recordio.tasks import video as video_task
from recordio.tasks import volumetric
from recordio.tasks.classification import Augment, Decoder, RecordInputImagePreprocessor
from recordio.tasks.detection import TfExampleDecoder


def read(files, compression=None):
    return rio.read_records(files)


def parse(files, spec, batch_size, **options):
    warnings.simplefilter("ignore", rio.RecordWarning)  # For the records that are skipped.
    return rio.dataset(files, specs.features(rio, spec), batch_size=batch_size, **options)


def arrow(files):
    return rio.arrow.read(files)


def sequences(files):
    context, lists = specs.sequence_features(rio)
    return rio.dataset(files, context, sequence_features=lists, batch_size=64)


def dicts(files):
    return rio.dataset(files, specs.features(rio, "mixed"))


def imagenet(files, batch_size, **workers):
    preprocess = RecordInputImagePreprocessor(224, 224, batch_size, 2).parse_and_preprocess
    return rio.dataset(files, transform=preprocess, batch_size=batch_size, **workers)


def minibatch(files, batch_size):
    dataset = types.SimpleNamespace(tf_record_pattern=lambda subset: files)
    return RecordInputImagePreprocessor(224, 224, batch_size, os.cpu_count()).minibatch(dataset, "validation")


def _training_image(fields):
    encoded, label = fields["image/encoded"], fields["image/class/label"]
    seed = (label, 7)
    begin, size, _ = rio.image.stateless_sample_distorted_bounding_box(
        rio.image.extract_jpeg_shape(encoded), np.zeros((1, 0, 4), np.float32), seed, **specs.CROP
    )
    image = rio.image.decode_and_crop_jpeg(encoded, [begin[0], begin[1], size[0], size[1]], channels=3)
    return rio.image.stateless_random_flip_left_right(rio.image.resize(image, (224, 224)), seed), label


def training(files, batch_size, **options):
    return rio.dataset(
        files, specs.features(rio, "imagenet"), transform=_training_image, batch_size=batch_size, **options
    )


def recipe(files, batch_size):
    return rio.dataset(files, transform=Decoder(), random_transform=Augment(224), batch_size=batch_size)


def _small_image(fields):
    label = fields["image/class/label"]
    image = rio.image.resize_with_crop_or_pad(rio.image.decode_png(fields["image/encoded"], 3), 40, 40)
    image = rio.image.stateless_random_crop(image, (32, 32, 3), (label, 7))
    return rio.image.stateless_random_flip_left_right(image, (label, 8)), label


def small_images(files, batch_size, **workers):
    features = specs.features(rio, "imagenet")
    return rio.dataset(files, features, transform=_small_image, batch_size=batch_size, **workers)


def tfds_images(files, batch_size):
    return rio.tfds.builder_from_directory(os.path.dirname(files[0])).as_dataset(
        split="train", batch_size=batch_size
    )


def rlds(files):
    return rio.tfds.builder_from_directory(os.path.dirname(files[0])).as_dataset(split="train")


def detection(files, **workers):
    return rio.dataset(files, transform=TfExampleDecoder(include_mask=True), **workers)


def images(files):
    return rio.dataset(files, transform=rio.image.decode_image)


def segmentation(files):
    return rio.dataset(files, transform=segmentation_task.SegmentationDecoder())


def segmentation_recipe(files, batch_size):
    decode = segmentation_task.SegmentationDecoder()
    augment = segmentation_task.Augment(**specs.SEGMENTATION)
    return rio.dataset(
        files,
        transform=decode,
        random_transform=lambda sample, _: augment(sample, (int(sample["image_name"]), 7)),
        batch_size=batch_size,
    )


def video(files, batch_size):
    augment = video_task.Augment(**specs.VIDEO)
    return rio.dataset(
        files,
        transform=video_task.VideoDecoder(decode_frames=False),
        random_transform=lambda clip, _: augment(clip, (int(clip["label"]), 7)),
        batch_size=batch_size,
    )


def volumes(files, batch_size, dtype):
    decode = volumetric.Decoder()
    parse = volumetric.Parser(specs.VOLUME, num_classes=2, num_channels=1, dtype=dtype).parse_fn(True)
    return rio.dataset(files, transform=lambda record: parse(decode(record)), batch_size=batch_size)


def write(rows, form):
    """Return a function that writes `rows`, which are first put in the form that is measured."""
    columns = {}
    for key, (kind, length) in MIXED.items():
        lists = [np.array(row[key], object if kind == "string" else kind) for row in rows]
        columns[key] = np.stack(lists) if length else rio.Ragged.from_rows(lists)

    def run(path):
        with rio.RecordWriter(path) as writer:
            writer.write_many(
                rio.serialize_examples(columns) if form == "columns" else map(rio.serialize_example, rows)
            )

    return run


def write_episodes(examples, encoding_format):
    features = episodes.features(rio.tfds.features, encoding_format)
    return lambda data_dir: rio.tfds.write(f"{data_dir}/episodes/1.0.0", {"train": examples}, features)
