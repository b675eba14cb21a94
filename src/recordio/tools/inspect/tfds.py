"""Describes a TensorFlow Datasets folder from its metadata and its listing."""

from __future__ import annotations

from dataclasses import dataclass

from recordio.tfds import DatasetBuilder


@dataclass
class SplitSummary:
    """A split's declared numbers of examples and shards, and how many of those shards are absent."""

    examples: int
    shards: int
    missing: int


@dataclass
class TfdsSummary:
    """A TFDS dataset. `features` is its feature tree, as indented text."""

    name: str
    config: str
    version: str
    format: str
    splits: dict[str, SplitSummary]
    features: str

    def usual_split(self) -> str:
        """Choose the split for the printed code: one that can be read, and "train" if possible."""

        def rank(name: str) -> tuple[bool, bool]:
            return bool(self.splits[name].missing or not self.splits[name].examples), name != "train"

        return min(self.splits, key=rank, default="train")


def describe_tfds(builder: DatasetBuilder) -> TfdsSummary:
    """Summarize the metadata, and count the absent shards of each split."""
    info, splits = builder.info, {}
    for name, split in info.splits.items():
        missing: list[str] = []
        builder.files(name, missing=missing)
        splits[name] = SplitSummary(split.num_examples, split.num_shards, len(missing))
    return TfdsSummary(
        info.name, info.config_name, info.version, info.file_format, splits, str(info.features)
    )
