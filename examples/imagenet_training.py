"""Train a small PyTorch classifier on ImageNet-style records with the full recipe, and without TensorFlow.

The recipe is an Inception-style crop, a flip, colour jitter, RandAugment, normalization, Mixup and CutMix.
The records here are made up, so that the example runs in seconds. For ImageNet, pass its shards to `train`,
set SIZE to 224 and NUM_CLASSES to 1000, and use a larger model.
"""

import tempfile

import numpy as np
import torch

import recordio as rio
from recordio.tasks.classification import Augment, Decoder, MixupAndCutmix, RandAugment

SIZE, NUM_CLASSES, BATCH_SIZE = 32, 3, 16

decode = Decoder()
augment = Augment(
    SIZE,
    color_jitter=0.4,
    aug_type=RandAugment(num_layers=2, magnitude=9, cutout_const=SIZE / 6, translate_const=SIZE / 3),
    label_offset=-1,  # ImageNet's records count their classes from 1.
    include_seed=True,  # MixupAndCutmix takes its seed from the batch.
)


def write_records(prefix, count):
    """Write JPEGs of three textures, which every crop shows: horizontal stripes, vertical ones and checks."""
    rng = np.random.default_rng(count)
    with rio.ShardedWriter(prefix, num_shards=2) as writer:
        for number in range(count):
            rows, columns = np.indices(rng.integers(48, 96, 2)) // rng.integers(4, 8) % 2
            pattern = (rows, columns, rows ^ columns)[number % NUM_CLASSES]
            dark, light = rng.integers(20, 90, 3), rng.integers(160, 235, 3)
            jpeg = rio.image.encode_image(np.where(pattern[..., None], light, dark), "jpeg")
            writer.write(
                rio.serialize_example({"image/encoded": jpeg, "image/class/label": number % NUM_CLASSES + 1})
            )
    return f"{prefix}-*-of-*"


def training_batches(files, **options):
    return rio.dataset(
        files,
        transform=decode,
        random_transform=augment,
        batch_size=BATCH_SIZE,
        batch_transform=MixupAndCutmix(NUM_CLASSES),
        **options,
    )


def train(training_files, validation_files, epochs=4):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # This model is too small to gain from more.
    nn = torch.nn
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 3, stride=2), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, NUM_CLASSES)),
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    def logits(batch):
        return model(torch.from_numpy(batch["image"]).permute(0, 3, 1, 2))

    for batch in training_batches(training_files, shuffle=True, seed=0, epochs=epochs):
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits(batch), torch.from_numpy(batch["label"])).backward()
        optimizer.step()

    validation = rio.dataset(
        validation_files, transform=lambda record: augment.evaluate(decode(record)), batch_size=BATCH_SIZE
    )
    with torch.no_grad():
        hits = [logits(batch).argmax(1).numpy() == batch["label"] for batch in validation]
    print(f"validation accuracy {np.concatenate(hits).mean():.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        train(write_records(f"{folder}/train", 384), write_records(f"{folder}/validation", 60))
