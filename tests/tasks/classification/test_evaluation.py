import itertools
import pickle
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import recordio as rio
from recordio.tasks.classification import RecordInputImagePreprocessor, eval_image, parse_example_proto
from tests.tasks.golden import golden
from tests.tasks.samples import EVAL_CASES, assert_same, digest, encode, imagenet_record, noise, write_shards


def labels_of(batches):
    return [labels.tolist() for _, labels in batches]


def test_parse_example_proto():
    record = rio.serialize_example({"image/encoded": b"jpeg", "image/class/label": 7})
    assert_same(parse_example_proto(record), (b"jpeg", np.int32([7])))
    assert_same(parse_example_proto(b""), (b"", np.int32([-1])))
    with pytest.raises(rio.ParseError, match="image/object/bbox/xmin"):
        parse_example_proto(rio.serialize_example({"image/object/bbox/xmin": [1]}))


def test_eval_image_equals_tensorflow():
    found = [digest(eval_image(noise(*size, 3), 224, 200, method)) for size, method in EVAL_CASES]
    assert found == golden("eval_image")


def test_eval_image_without_crop_or_size_leaves_its_argument_alone():
    image = np.float32([[[0], [0.25], [1]]])
    assert_same(eval_image(image, None, None, "bilinear", None), np.float32([[[-1], [-0.5], [1]]]))
    assert image.ravel().tolist() == [0, 0.25, 1]


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("method", ["bilinear", "crop"])
def test_preprocessor(method):
    record = imagenet_record(5)
    encoded, _ = parse_example_proto(record)
    image = rio.image.decode_jpeg(encoded, 3, fancy_upscaling=False, dct_method="INTEGER_FAST")
    preprocessor = pickle.loads(pickle.dumps(RecordInputImagePreprocessor(20, 30, 1, 1, method)))
    for call in (preprocessor, preprocessor.decode, preprocessor.parse_and_preprocess):
        assert_same(call(record), (eval_image(image, 20, 30, method), np.int32([5])))


def test_label_offset_spares_absent_labels():
    preprocessor = RecordInputImagePreprocessor(8, 8, 1, 1, label_offset=-1)
    assert preprocessor(imagenet_record(5))[1].tolist() == [4]
    assert preprocessor(rio.serialize_example({"image/encoded": encode(noise(4, 4))}))[1].tolist() == [-1]


def test_minibatch_interleaves_and_ends_with_the_partial_batch(tmp_path):
    (folder := tmp_path / "set [1]").mkdir()
    write_shards(folder, [7, 2, 3])
    preprocessor = RecordInputImagePreprocessor(8, 9, 5, 2)
    batches = preprocessor.minibatch(folder, "validation")
    assert labels_of(batches) == [[0, 1, 2, 3, 4], [100, 101, 5, 6, 200], [201, 202]]
    again = list(batches)
    assert len(again) == 3
    for images, labels in again:
        assert labels.dtype == np.int32
        assert_same(images, np.stack([preprocessor(imagenet_record(int(label)))[0] for label in labels]))


def test_cache_data_repeats_one_record_and_leaves_no_thread(tmp_path):
    write_shards(tmp_path, [3])
    before = set(threading.enumerate())
    dataset = SimpleNamespace(tf_record_pattern=lambda subset: f"{tmp_path}/{subset}-*-of-*")
    batches = RecordInputImagePreprocessor(8, 8, 2, 2).minibatch(dataset, "validation", cache_data=True)
    assert labels_of(itertools.islice(batches, 4)) == [[0, 0]] * 4
    assert set(threading.enumerate()) <= before


def test_minibatch_names_the_bad_record_after_the_good_batches(tmp_path):
    path = tmp_path / "validation-00000-of-00001"
    with rio.RecordWriter(path) as writer:
        writer.write_many([imagenet_record(0), imagenet_record(1), imagenet_record(2), b""])
    batches = iter(RecordInputImagePreprocessor(8, 8, 2, 2).minibatch(tmp_path, "validation"))
    assert next(batches)[1].tolist() == [0, 1]
    with pytest.raises(rio.DecodeError) as caught:
        next(batches)
    assert (caught.value.path, caught.value.record, caught.value.key) == (str(path), 3, "image/encoded")


def test_a_window_that_fits_only_some_images():
    preprocessor = RecordInputImagePreprocessor(224, 300, 1, 1, "crop")
    assert preprocessor(imagenet_record(0, (30, 40)))[0].shape == (224, 300, 3)
    with pytest.raises(rio.DecodeError, match="cannot be cropped"):
        preprocessor(imagenet_record(0, (40, 30)))


def test_bad_arguments(tmp_path):
    for call, message in [
        (lambda: RecordInputImagePreprocessor(8, 8, 1, 1, "bicubic"), "resize_method"),
        (lambda: RecordInputImagePreprocessor(299, 299, 1, 1, "crop"), "short side to 256"),
        (lambda: RecordInputImagePreprocessor(8, 8, 0, 1), "batch_size"),
        (lambda: RecordInputImagePreprocessor(8, 8, 1, 1).minibatch(tmp_path, "train"), r"train-\*-of-\*"),
        (lambda: eval_image(noise(4, 4), 8, 8, "crop"), "shape"),
        (lambda: eval_image(noise(4, 4, 3), 8, 8, "area"), "resize_method"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_corpus(corpus):
    batches = labels_of(RecordInputImagePreprocessor(32, 32, 50, 2).minibatch(corpus, "validation"))
    assert [len(labels) for labels in batches] == [50, 50, 28]
