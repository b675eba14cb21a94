import numpy as np
import pytest

import recordio as rio
from recordio.tasks.segmentation import Augment
from tests.tasks.samples import noise

BLOCKS = noise(4, 5, 1).repeat(12, 0).repeat(12, 1)
PANOPTIC = BLOCKS + np.int32(2**24 + 1)  # Too large for float32 to hold exactly.


def test_labels_follow_the_image_and_gain_only_the_padding():
    augment = Augment((40, 70), min_scale_factor=0.5, max_scale_factor=2, panoptic_label_divisor=256)
    sample, padded = {"image": BLOCKS.repeat(3, 2), "label": PANOPTIC, "prev_label": PANOPTIC}, set()
    for step in range(30):
        found = augment(sample, (3, step))
        image, label = found["image"][..., :1], found["label"]
        assert (label.shape, label.dtype) == ((40, 70, 1), np.int32)
        assert np.array_equal(label, found["prev_label"])
        is_padding = label == 255 * 256
        padded.add(bool(is_padding.any()))
        assert np.isin(label[~is_padding], PANOPTIC).all()
        assert (image[is_padding] == 127.5).all()
        assert np.mean((image == label - (2**24 + 1))[~is_padding]) > 0.6  # All but the edges of the blocks.
    assert padded == {True, False}


def test_depth_shrinks_as_the_image_grows():
    sample = {"image": noise(4, 4, 3), "label": None, "depth": np.full((4, 4, 1), 900, np.int32)}
    found = Augment(10, min_scale_factor=2, max_scale_factor=2)(sample, (0, 0))
    assert np.unique(found["depth"]).tolist() == [0, 450]
    assert found["label"] is None


def test_scale_steps_reach_the_largest_factor():
    augment = Augment(8, min_scale_factor=0.5, max_scale_factor=1.2, scale_factor_step_size=0.1)
    np.testing.assert_allclose(augment.scales, np.arange(5, 13) / 10)


def test_a_label_of_another_size_is_an_error():
    with pytest.raises(rio.DecodeError, match=r'"label" has the height and width \(48, 60\)'):
        Augment(8)({"image": noise(4, 4, 3), "label": BLOCKS}, (0, 0))
