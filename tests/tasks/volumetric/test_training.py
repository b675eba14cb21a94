import numpy as np
import pytest

import recordio as rio
from recordio.tasks.volumetric import Augment

VOLUME = np.indices((5, 4, 3)).transpose(1, 2, 3, 0)  # Each voxel holds its own position.


def test_the_label_gets_the_images_patch_and_flips():
    augment, corners = Augment([4, 2, 3], flip_axes=[0]), set()
    for step in range(100):
        image, label = augment((VOLUME, VOLUME[..., :2] + 10), (0, step))
        assert np.array_equal(image[..., :2] + 10, label)
        corners.add(tuple(image[0, 0, 0]))
    assert corners == {(z, y, 0) for z in (0, 1, 3, 4) for y in range(3)}


def test_sizes_that_do_not_fit_are_errors():
    with pytest.raises(rio.DecodeError, match="cannot hold patch_size"):
        Augment([6, 2, 2])((VOLUME, VOLUME), (0, 0))
    with pytest.raises(rio.DecodeError, match="expected the image's"):
        Augment([2, 2, 2])((VOLUME, VOLUME[1:]), (0, 0))
