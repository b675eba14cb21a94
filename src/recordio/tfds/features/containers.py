"""The features that hold other features."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from recordio.tfds.features.base import FeatureConnector


@dataclass(repr=False)
class FeaturesDict(FeatureConnector, Mapping[str, Any]):
    """A read-only mapping from names to features, in sorted order.

    Example:
        >>> builder = rio.tfds.builder("bars", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.features.shape
        {'image': (8, 8, 1), 'label': ()}
    """

    _features: dict[str, FeatureConnector] = field(default_factory=dict)

    @property
    def shape(self) -> dict[str, Any]:
        """The shape of each feature."""
        return {name: feature.shape for name, feature in self.items()}

    @property
    def dtype(self) -> dict[str, Any]:
        """The NumPy dtype of each feature."""
        return {name: feature.dtype for name, feature in self.items()}

    np_dtype = dtype

    def __getitem__(self, name: str) -> Any:
        return self._features[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)

    def _details(self) -> str:
        lines = "".join(f"\n{name!r}: {feature}," for name, feature in self.items())
        return "{" + lines.replace("\n", "\n    ") + "\n}"


class Translation(FeaturesDict):
    """A text for each of a fixed set of languages.

    Example:
        >>> builder = rio.tfds.builder("scenes", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.features["caption"].languages
        ['de', 'en']
    """

    @property
    def languages(self) -> list[str]:
        """The language codes, sorted."""
        return list(self)


@dataclass(repr=False)
class Sequence(FeatureConnector):
    """A list of values of one feature. A list of dicts is decoded as a dict of arrays.

    Keys and other attributes are those of the inner feature, as in `features["objects"]["label"].names`.

    Attributes:
        feature: The feature of each item.
        length: The number of items, or None if it varies.

    Example:
        >>> builder = rio.tfds.builder("scenes", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.features["boxes"].shape
        (None, 4)
    """

    feature: Any
    length: int | None = None

    @property
    def shape(self) -> Any:
        """The inner feature's shape, or dict of shapes, with the length in front."""

        def with_length(shape: Any) -> Any:
            if isinstance(shape, dict):
                return {name: with_length(inner) for name, inner in shape.items()}
            return (self.length, *shape)

        return with_length(self.feature.shape)

    def __getitem__(self, name: str) -> Any:
        return self.feature[name]

    def __contains__(self, name: str) -> bool:
        return name in self.feature

    def __iter__(self) -> Iterator[str]:
        yield from self.feature

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "feature":  # Unpickling looks these up before `feature` is set.
            raise AttributeError(name)
        return getattr(self.feature, name)

    def _details(self) -> str:
        return repr(self.feature) + ("" if self.length is None else f", length={self.length}")


class Dataset(Sequence):
    """A nested dataset, such as the steps of an RLDS episode. It is decoded like a `Sequence`.

    Example:
        >>> builder = rio.tfds.builder("reach_slow", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.features["steps"].shape["observation"]
        {'image': (None, 16, 16, 3), 'state': (None, 2)}
    """


class Video(Sequence):
    """A `Sequence` of images, decoded to shape (frames, height, width, channels).

    Example:
        >>> builder = rio.tfds.builder("scenes", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.as_data_source("train")[1]["clip"].shape
        (3, 4, 4, 1)
    """


@dataclass(repr=False)
class TranslationVariableLanguages(Sequence):
    """A `Sequence` of "language" and "translation" texts.

    Attributes:
        languages: The language codes that may occur, or None if the metadata does not say.

    Example:
        >>> builder = rio.tfds.builder("scenes", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> tags = builder.as_data_source("train")[0]["tags"]
        >>> dict(zip(tags["language"], tags["translation"]))
        {b'en': b'indoors'}
    """

    languages: list[str] | None = None


def walk(
    feature: FeatureConnector, path: tuple[str, ...] = (), sequences: tuple[Sequence, ...] = ()
) -> Iterator[tuple[tuple[str, ...], tuple[Sequence, ...], Any]]:
    """Yield the path, the enclosing sequences (outermost first) and the declaration of each leaf feature."""
    if isinstance(feature, FeaturesDict):
        for name, inner in feature.items():
            yield from walk(inner, (*path, name), sequences)
    elif isinstance(feature, Sequence):
        yield from walk(feature.feature, path, (*sequences, feature))
    else:
        yield path, sequences, feature
