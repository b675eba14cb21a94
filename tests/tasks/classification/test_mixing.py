import numpy as np
import pytest

import recordio as rio
from recordio.tasks.classification import Augment, Decoder, MixupAndCutmix
from recordio.tasks.classification.mixing import symmetric_beta
from tests.tasks.recipe_cases import SEEDS
from tests.tasks.samples import write_shards


@pytest.mark.parametrize("alpha", [0.2, 1, 4])
def test_weights_have_the_beta_distribution(alpha):
    rng, quantiles = np.random.default_rng(0), np.linspace(0.05, 0.95, 19)
    found = np.quantile(symmetric_beta(alpha, rng.random((200_000, 2))), quantiles)
    np.testing.assert_allclose(found, np.quantile(rng.beta(alpha, alpha, 200_000), quantiles), atol=0.015)


@pytest.mark.parametrize("shape", [(9, 20, 3), (2, 9, 20, 1)])
@pytest.mark.parametrize("alphas", [(0.8, 0), (0, 1)], ids=["mixup", "cutmix"])
def test_labels_are_mixed_in_the_proportion_of_the_pixels(shape, alphas):
    images = np.stack([np.full(shape, value, np.float32) for value in (0, 1)])
    mix = MixupAndCutmix(2, *alphas, label_smoothing=0)
    for seed in SEEDS:
        mixed, labels = mix.distort(images, [0, 1], seed)
        np.testing.assert_allclose(mixed.reshape(2, -1).mean(axis=1), labels[:, 1], atol=1e-6)
        np.testing.assert_allclose(labels.sum(axis=1), 1)
        assert np.isin(mixed, (0, 1)).all() == (alphas[0] == 0)


@pytest.mark.parametrize("label", [-1, 3])
def test_a_label_out_of_range_is_an_error(label):
    with pytest.raises(ValueError, match=f"from 0 to 2 .* found {label}"):
        MixupAndCutmix(3).distort(np.zeros((2, 4, 4, 3)), [0, label], (0, 0))


def test_as_a_batch_transform(tmp_path):
    write_shards(tmp_path, [4])

    def batches(**options):
        stages = {"random_transform": Augment(8, **options), "batch_transform": MixupAndCutmix(4)}
        return list(rio.dataset(tmp_path, transform=Decoder(), batch_size=4, **stages))

    (batch,) = batches(include_seed=True)
    assert {key: value.shape for key, value in batch.items()} == {"image": (4, 8, 8, 3), "label": (4, 4)}
    with pytest.raises(ValueError, match="include_seed=True"):
        batches()
