"""Train a Lightning classifier on one TFRecord file, and validate on the last fifth of its records."""

import tempfile

import lightning
import shapes
import torch
from torch import nn

import recordio as rio
import recordio.torch


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, 8, 3), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 2)
        )

    def forward(self, images):
        return self.layers(images.permute(0, 3, 1, 2))

    def training_step(self, batch):
        images, labels = batch
        return nn.functional.cross_entropy(self(images), labels)

    def validation_step(self, batch):
        images, labels = batch
        self.log("accuracy", (self(images).argmax(1) == labels).float().mean(), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02)


def loader(source, **options):
    batches = recordio.torch.IterableDataset(
        source, shapes.FEATURES, transform=shapes.decode, batch_size=32, **options
    )
    return torch.utils.data.DataLoader(batches, batch_size=None)


def train(path):
    source = rio.RecordSource(path)
    cut = len(source) * 4 // 5
    # Each epoch gets its own order. With "shortest", several ranks would take the same number of steps.
    training = loader(source[:cut], shuffle=True, seed=0, steps_per_epoch="shortest")
    validation = loader(source[cut:])

    torch.manual_seed(0)
    trainer = lightning.Trainer(max_epochs=3, logger=False, enable_checkpointing=False)
    trainer.fit(Classifier(), training, validation)
    print(f"validation accuracy {trainer.callback_metrics['accuracy']:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        (path,) = shapes.write(f"{folder}/shapes", num_shards=1)
        train(path)
