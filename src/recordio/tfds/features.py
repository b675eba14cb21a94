"""The features of a TFDS dataset, under TFDS's names. Both backends share these declarations.

They are read from a folder's metadata and found in `builder.info.features`. You do not construct them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np

from recordio.errors import printable
from recordio.extras import require

__all__ = [
    "Audio",
    "BBoxFeature",
    "ClassLabel",
    "Dataset",
    "FeatureConnector",
    "FeaturesDict",
    "Image",
    "LabeledImage",
    "Scalar",
    "Sequence",
    "Tensor",
    "Text",
    "Translation",
    "TranslationVariableLanguages",
    "Unsupported",
    "Video",
]

Shape: TypeAlias = tuple[int | None, ...]

_MAX_GENERATED_NAMES = 1 << 24


class FeatureConnector:
    """The base class of all features. `str(feature)` describes it and the features inside it.

    Attributes:
        description: What the dataset's author wrote about the feature, or "".
    """

    description: str = ""
    _decode: Callable[[FeatureConnector, Any], Any]  # Set by the backend that opened the folder.

    def decode_example(self, stored: Any) -> Any:
        """Decode a value that `SkipDecoding` left in its stored form.

        Args:
            stored: The stored value, such as an image's bytes. It may have any leading axes, so a window or
                a batch of frames is decoded in one call. For a dict of features, it may hold only some keys.

        Returns:
            What reading without `SkipDecoding` gives, with the same leading axes.

        Raises:
            DecodeError: The value is damaged, or does not have the declared shape.
        """
        return self._decode(self, stored)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._details()})"

    def _details(self) -> str:
        raise NotImplementedError


@dataclass(repr=False)
class Leaf(FeatureConnector):
    """A feature that decodes to one array. None in `shape` is a size that varies."""

    shape: Shape
    dtype_name: str

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of decoded values. Strings have dtype `object`."""
        return numpy_dtype(self.dtype_name)

    np_dtype = dtype

    @property
    def is_encoded(self) -> bool:
        """Whether each value is stored as one string that must be decoded."""
        return True

    def _details(self) -> str:
        return f"shape={self.shape}, dtype={self.dtype_name}"


@dataclass(repr=False)
class Tensor(Leaf):
    """An array of numbers or strings.

    Attributes:
        shape: The size of each axis, or None where it varies.
        dtype_name: The name of the dtype, such as "float32" or "string".
        encoding: "none" for a list of values, "bytes" for raw bytes, or "zlib" for compressed raw bytes.
        optional: Whether an example may lack the feature.
    """

    encoding: str = "none"
    optional: bool = False

    @property
    def is_encoded(self) -> bool:
        """Whether each value is stored as one string that must be decoded."""
        return self.encoding != "none"

    def _details(self) -> str:
        encoding = f", encoding={self.encoding}" if self.encoding != "none" else ""
        return super()._details() + encoding + ", optional=True" * self.optional


class Scalar(Tensor):
    """A `Tensor` of one value."""


class Text(Tensor):
    """One string, given as `bytes`."""


@dataclass(repr=False)
class BBoxFeature(Tensor):
    """A bounding box of four floats.

    Attributes:
        bbox_format: The order and scale of the coordinates, or None if the metadata does not say. TFDS's
            default, "REL_YXYX", is ymin, xmin, ymax and xmax, from 0 to 1.
    """

    bbox_format: str | None = None


@dataclass(repr=False)
class Audio(Tensor):
    """Audio samples, of shape (length,) or (length, channels). They are not scaled.

    Attributes:
        sample_rate: Samples per second, or None if the metadata does not say.
        file_format: The format of the original files, such as "wav", or None.
        lazy_decode: Whether records hold the audio file instead of its samples.
    """

    sample_rate: int | None = None
    file_format: str | None = None
    lazy_decode: bool = False

    @property
    def is_encoded(self) -> bool:
        """Whether each value is stored as one string that must be decoded."""
        return self.lazy_decode or self.encoding != "none"


@dataclass(repr=False, kw_only=True)
class Classes:
    """The class names of a `ClassLabel` or a `LabeledImage`."""

    num_classes: int | None = None
    listed_names: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """The name of each class. Without a label file, these are "0", "1" and so on."""
        count = self.num_classes or 0
        if not self.listed_names and count > _MAX_GENERATED_NAMES:
            raise ValueError(f"numClasses is {count:,}, too many to list; use int2str")
        return list(self.listed_names or map(str, range(count)))

    def int2str(self, int_value: int) -> str:
        """Look up the name of a class.

        Args:
            int_value: The class's number.

        Returns:
            Its name.

        Raises:
            ValueError: There is no such class. That includes -1, which marks an unlabeled example.
        """
        if not 0 <= int_value < (self.num_classes or 0):
            raise ValueError(f"there is no class {int_value} among {self.num_classes or 0} classes")
        return self.listed_names[int_value] if self.listed_names else str(int_value)

    def str2int(self, str_value: str) -> int:
        """Look up the number of a class.

        Args:
            str_value: The class's name.

        Returns:
            Its number.

        Raises:
            ValueError: There is no such class.
        """
        if str_value in self._numbers:
            return self._numbers[str_value]
        if not self.listed_names and str_value.isdecimal() and int(str_value) < (self.num_classes or 0):
            return int(str_value)
        raise ValueError(f"there is no class named {str_value!r}")

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.listed_names)}


@dataclass(repr=False)
class ClassLabel(Classes, Tensor):
    """A class number. `names`, `int2str` and `str2int` give the classes' names.

    Attributes:
        num_classes: How many classes there are, or None if the metadata does not say.
    """

    def _details(self) -> str:
        return f"{super()._details()}, num_classes={self.num_classes}"


@dataclass(repr=False)
class Image(Leaf):
    """An image of shape (height, width, channels), stored as an image file.

    Attributes:
        shape: The size of each axis, or None where it varies.
        dtype_name: "uint8", "uint16" or "float32".
        encoding_format: The format in which TFDS encoded arrays, or None. Files kept their own format.
    """

    encoding_format: str | None = None


@dataclass(repr=False)
class LabeledImage(Classes, Image):
    """An image whose pixels are class numbers. It has the same `names` and methods as a `ClassLabel`."""

    def _details(self) -> str:
        return f"{super()._details()}, num_classes={self.num_classes}"


@dataclass(repr=False)
class Unsupported(FeatureConnector):
    """A feature that only its own Python class can decode. That class is never imported.

    Attributes:
        class_name: The class that the metadata names.
        base: The standard feature that it extends, if the metadata shows one. That says how it is stored.
    """

    class_name: str
    base: FeatureConnector | None = None
    shape: ClassVar[Shape] = ()
    dtype: ClassVar[None] = None

    def _details(self) -> str:
        return printable(self.class_name)


@dataclass(repr=False)
class FeaturesDict(FeatureConnector, Mapping[str, Any]):
    """A read-only mapping from names to features, in sorted order."""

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
    """A text for each of a fixed set of languages."""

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
    """A nested dataset, such as the steps of an RLDS episode. It is decoded like a `Sequence`."""


class Video(Sequence):
    """A `Sequence` of images, decoded to shape (frames, height, width, channels)."""


@dataclass(repr=False)
class TranslationVariableLanguages(Sequence):
    """A `Sequence` of "language" and "translation" texts.

    Attributes:
        languages: The language codes that may occur, or None if the metadata does not say.
    """

    languages: list[str] | None = None


def numpy_dtype(name: str) -> np.dtype[Any]:
    """Return the NumPy dtype for a dtype name of the metadata."""
    if name == "bfloat16":
        require("ml_dtypes", "a bfloat16 feature")  # Importing it teaches NumPy the name.
    return np.dtype(object if name == "string" else name)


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
