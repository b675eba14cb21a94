import numpy as np

from recordio.tasks.video import Augment
from tests.tasks.recipe_cases import SEEDS
from tests.tasks.samples import noise


def test_all_frames_get_the_same_crop_and_flip():
    clip = {"frames": noise(1, 30, 40, 3).repeat(4, 0)}
    results = np.array([Augment(16)(clip, seed)["frames"] for seed in SEEDS])
    assert (results == results[:, :1]).all()
    assert len(np.unique(results, axis=0)) == len(SEEDS)


def test_frames_are_a_strided_run_from_a_random_start():
    def runs(count):
        clip = {"frames": np.arange(count, dtype=np.uint8).repeat(48).reshape(count, 4, 4, 3)}
        augment = Augment(2, num_frames=3, stride=2, normalize=False)
        return {tuple(augment(clip, seed)["frames"][:, 0, 0, 0]) for seed in SEEDS}

    assert runs(6) == {(0, 2, 4), (1, 3, 5)}
    assert runs(3) == {(0, 2, 1), (1, 0, 2), (2, 1, 0)}
