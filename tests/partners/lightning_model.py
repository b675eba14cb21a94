"""A Lightning model that records the ids it is given."""

import lightning
import torch


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.seen, self.validated = {}, {}

    def training_step(self, batch):
        self.seen.setdefault(self.current_epoch, []).extend(batch["id"].tolist())
        return self.weight * len(batch["id"])

    def validation_step(self, batch):
        self.validated.setdefault(self.current_epoch, []).extend(batch["id"].tolist())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def make_trainer(**options):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}
    return lightning.Trainer(accelerator="cpu", logger=False, num_sanity_val_steps=0, **quiet | options)
