import numpy as np
import pytest

import recordio as rio
from recordio.tasks.classification import Augment, Decoder
from tests.tasks.recipe_cases import SEEDS, smooth
from tests.tasks.samples import assert_same, encode, imagenet_record


def test_cropping_while_decoding_equals_cropping_the_pixels():
    jpeg = encode(smooth(60, 90), "JPEG", subsampling=0)
    encoded, decoded = (
        {"image": image, "label": 4, "id": b"a"} for image in (jpeg, rio.image.decode_jpeg(jpeg))
    )
    augment = Augment(16, image_field_key="image", label_field_key="label")
    for seed in SEEDS:
        assert_same(augment(encoded, seed), augment(decoded, seed))
    assert augment(encoded, (0, 0))["id"] == b"a"


def test_evaluation_takes_the_central_square_and_normalises_it():
    image = smooth(32, 48)
    sample = {"image/encoded": encode(image), "image/class/label": 1}
    assert_same(Augment(28, normalize=False).evaluate(sample)["image"], np.float32(image[2:30, 10:38]))
    expected = (image[2:30, 10:38] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(Augment(28).evaluate(sample)["image"], expected, atol=1e-6)


def test_label_offset():
    augment = Augment(8, label_offset=-1)
    assert_same(augment(Decoder()(imagenet_record(5)), (0, 0))["label"], np.int64(4))
    with pytest.raises(rio.DecodeError, match="would make negative"):
        augment(Decoder()(imagenet_record(0)), (0, 0))


@pytest.mark.parametrize("length", [0, 20, 700])
def test_a_damaged_image_names_its_feature(length):
    sample = {"image/encoded": encode(smooth(60, 90), "JPEG")[:length], "image/class/label": 1}
    with pytest.raises(rio.DecodeError) as caught:
        Augment(8)(sample, (0, 0))
    assert caught.value.key == "image/encoded"


@pytest.mark.usefixtures("both_routes")
@pytest.mark.parametrize("options", [{}, {"shuffle_buffer": 5}, {"cache": True}, {"filter": len}])
def test_a_dataset_gives_the_same_whether_or_not_it_calls_the_decoder(tmp_path, options):
    records = [rio.serialize_example({"image/encoded": b"%d" % n, "image/class/label": n}) for n in range(99)]
    records[40], records[70] = b"\xff", rio.serialize_example({"image/class/label": 1})
    records[80] = rio.serialize_example({"image/encoded": b"no label"})
    with rio.RecordWriter(tmp_path / "data") as writer:
        writer.write_many(records)

    def run(transform):
        errors = []
        dataset = rio.dataset(
            tmp_path / "data",
            transform=transform,
            random_transform=lambda sample, rng: repr((sample, rng.random())),
            on_corrupt=errors.append,
            seed=1,
            **options,
        )
        return list(dataset), list(map(str, errors))

    class Renaming(Decoder):
        def decode(self, serialized_example):
            return {"renamed": super().decode(serialized_example)}

    values, errors = run(Decoder())
    assert (len(values), len(errors)) == (97, 2)
    assert (values, errors) == run(lambda record: Decoder()(record))
    assert all("renamed" in value for value in run(Renaming())[0])
    replaced = Decoder()
    replaced.decode = Renaming().decode
    assert run(replaced) == run(Renaming())
