"""Mixup and CutMix: their options, and the fields of a batch that they read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from recordio.arguments import check_int
from recordio.tasks.declarations.checks import check_number
from recordio.tasks.declarations.recipes import check_fields

# Mixing weights are rounded to multiples of this. The rounding hides the last bits of `pow` and `cos`, in
# which NumPy and TensorFlow differ, and it makes one minus a weight exact in float32.
WEIGHT_STEP = 2.0**-24


class MixingDeclaration(ABC):
    """The options of `MixupAndCutmix`. A smoothed label has `on_value` at its class, else `off_value`."""

    def __init__(
        self,
        num_classes: int,
        mixup_alpha: float = 0.8,
        cutmix_alpha: float = 1.0,
        prob: float = 1.0,
        switch_prob: float = 0.5,
        label_smoothing: float = 0.1,
    ) -> None:
        self.num_classes = check_int("num_classes", num_classes, 1)
        self.mixup_alpha = check_number("mixup_alpha", mixup_alpha)
        self.cutmix_alpha = check_number("cutmix_alpha", cutmix_alpha)
        self.prob = check_number("prob", prob, 0, 1)
        self.switch_prob = check_number("switch_prob", switch_prob, 0, 1)
        if not (mixup_alpha and cutmix_alpha):
            self.switch_prob = 1 if cutmix_alpha else 0
        if not (mixup_alpha or cutmix_alpha):
            self.prob = 0
        self.off_value = check_number("label_smoothing", label_smoothing, 0, 1) / num_classes
        self.on_value = 1 - label_smoothing + self.off_value

    @abstractmethod
    def distort(self, images: Any, labels: Any, seed: Any) -> tuple[Any, Any]:
        """Return the mixed images and labels."""

    def __call__(self, batch: Mapping[str, Any], seed: Any = None) -> dict[str, Any]:
        """Mix the `image` and `label` of a batch. The seed defaults to the first row of `batch["seed"]`."""
        check_fields(batch, ["image", "label"], "classification.Augment")
        mixed = dict(batch)
        seeds = mixed.pop("seed", None)
        if seed is None and seeds is None:
            raise ValueError(
                "mixing needs a seed: pass one, or make the batch with Augment(include_seed=True)"
            )
        mixed["image"], mixed["label"] = self.distort(
            batch["image"], batch["label"], seeds[0] if seed is None else seed
        )
        return mixed

    def _label_range_message(self) -> str:
        return (
            f"labels must be from 0 to {self.num_classes - 1} for num_classes={self.num_classes} "
            "(for classes that count from 1, give Augment label_offset=-1), found"
        )


def check_batch_shapes(images: Any, labels: Any) -> None:
    """Check the static shapes of a batch of images or clips, and of its one label for each."""
    if len(images) not in (4, 5):
        raise ValueError(f"images must have shape (B, H, W, C) or (B, T, H, W, C), not {tuple(images)}")
    if not labels or tuple(labels[1:]) not in ((), (1,)) or len({images[0], labels[0]} - {None}) > 1:
        raise ValueError(f"labels must hold one class id for each image, not shape {tuple(labels)}")
