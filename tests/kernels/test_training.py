"""In a dataset, the kernel for `classification.Augment` gives what calling the recipe gives."""

import numpy as np
import pytest

import recordio as rio
from recordio.image.codecs import jpeg_kernel
from recordio.tasks.classification import Augment, Decoder
from tests.image import jpegs
from tests.tasks.recipe_cases import smooth
from tests.tasks.samples import assert_same, encode

COUNT = 120


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Mostly regular JPEGs, among them thin ones, with some that are damaged, progressive or not JPEG."""
    rng = np.random.default_rng(0)
    images = [jpegs.regular(rng, *rng.integers(1, 90, 2).tolist()) for _ in range(COUNT)]
    images[5::10] = [jpegs.damaged(rng, image) for image in images[5::10]]
    images[20:24] = encode(smooth(40, 50)), encode(smooth(40, 50), "JPEG", progressive=True), b"", b"\xff\xd8"
    path = tmp_path_factory.mktemp("photos") / "data"
    with rio.RecordWriter(path) as writer:
        for label, image in enumerate(images):
            writer.write(rio.serialize_example({"image/encoded": image, "image/class/label": label % 50}))
    return path


@pytest.fixture(autouse=True)
def _kernels(use_kernels):
    use_kernels(True)


def run(path, augment, **options):
    errors = []
    options = {"transform": Decoder(), "batch_size": 8, "seed": 3, "on_corrupt": errors.append, **options}
    return list(rio.dataset(path, random_transform=augment, **options)), list(map(str, errors))


def assert_as_if_called(path, augment, **options):
    found, errors = run(path, augment, **options)
    expected, expected_errors = run(path, lambda sample, rng: augment(sample, rng), **options)
    assert errors == expected_errors
    assert len(found) == len(expected) > 0
    for batch, other in zip(found, expected, strict=True):
        assert list(batch) == list(other)
        assert_same(batch, other)


def test_the_kernel_takes_most_images_wherever_the_decoder_does(photos, monkeypatch):
    calls, call = [], Augment.__call__
    monkeypatch.setattr(Augment, "__call__", lambda *arguments: calls.append(1) or call(*arguments))
    run(photos, Augment(16))
    assert len(calls) == COUNT if jpeg_kernel.workspace() is None else 0 < len(calls) < COUNT / 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalize": False, "aug_rand_hflip": False},
        {"crop_area_range": (0.9, 1)},
        {"dtype": "float16", "label_offset": -1},
        {"dtype": "bfloat16"},
        {"aug_crop": False},
        {"tf_resize_method": "area"},
        {"color_jitter": 0.3},
        {"include_seed": True},
        {"image_dtype": "uint16"},
    ],
    ids=str,
)
def test_each_option_of_the_recipe(photos, options):
    assert_as_if_called(photos, Augment((60, 50), **options))


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": None},
        {"num_workers": 0, "epochs": 2},
        {"shuffle": True, "shard": (1, 3)},
        {"shuffle_buffer": 10, "cache": True, "epochs": 2},
        {"flat_map": lambda sample: [sample, sample], "shuffle_buffer": 10},
        {"transform": lambda record: {**Decoder()(record), "more": np.full(10_000, len(record))}},
    ],
    ids=lambda options: "-".join(options),
)
def test_each_route_of_a_dataset(photos, options):
    assert_as_if_called(photos, Augment(56), **options)


def test_the_limit_on_an_images_size_holds(photos, limits):
    limits.max_image_bytes = 6000
    assert any("max_image_bytes" in error for error in run(photos, Augment(8))[1])
    assert_as_if_called(photos, Augment(8))


def test_elements_own_the_fields_that_were_passed_on(photos):
    features = {**Decoder().features, "absent": rio.FixedLenFeature([3], "int64", [1, 2, 3])}
    elements, _ = run(photos, Augment(8), transform=None, features=features, batch_size=None)
    assert all(element[key].base is None for element in elements for key in ("image", "absent"))


def test_a_subclass_is_called(photos):
    class Tagging(Augment):
        def __call__(self, sample, seed):
            return {**super().__call__(sample, seed), "tag": 1}

    assert all(batch["tag"].all() for batch in run(photos, Tagging(8))[0])
