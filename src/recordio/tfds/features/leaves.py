"""The features that decode to one array."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from recordio.tfds.features.base import Leaf

_MAX_GENERATED_NAMES = 1 << 24


@dataclass(repr=False)
class Tensor(Leaf):
    """An array of numbers or strings.

    Attributes:
        shape: The size of each axis, or None where it varies.
        dtype_name: The name of the dtype, such as "float32" or "string".
        encoding: "none" for a list of values, "bytes" for raw bytes, or "zlib" for compressed raw bytes.
        optional: Whether an example may lack the feature.

    Example:
        >>> builder = rio.tfds.builder("reach_slow", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> action = builder.info.features["steps"]["action"]
        >>> action.shape, action.dtype
        ((2,), dtype('float32'))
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
    """A `Tensor` of one value.

    Example:
        >>> builder = rio.tfds.builder("scenes", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.features["weight"]
        Scalar(shape=(), dtype=float32)
    """


class Text(Tensor):
    """One string, given as `bytes`.

    Example:
        >>> builder = rio.tfds.builder("scenes", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.as_data_source("train")[0]["caption"]["en"]
        b'noise'
    """


@dataclass(repr=False)
class BBoxFeature(Tensor):
    """A bounding box of four floats.

    Attributes:
        bbox_format: The order and scale of the coordinates, or None if the metadata does not say. TFDS's
            default, "REL_YXYX", is ymin, xmin, ymax and xmax, from 0 to 1.

    Example:
        >>> builder = rio.tfds.builder("scenes", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.as_data_source("train")[0]["boxes"].tolist()
        [[0.0, 0.25, 0.5, 1.0]]
    """

    bbox_format: str | None = None


@dataclass(repr=False)
class Audio(Tensor):
    """Audio samples, of shape (length,) or (length, channels). They are not scaled.

    Attributes:
        sample_rate: Samples per second, or None if the metadata does not say.
        file_format: The format of the original files, such as "wav", or None.
        lazy_decode: Whether records hold the audio file instead of its samples.

    Example:
        >>> builder = rio.tfds.builder("scenes", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.features["sound"].sample_rate
        8000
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
            ValueError: There is no such class. That includes -1, which marks an unlabelled example.

        Example:
            >>> builder = rio.tfds.builder("bars", data_dir=rio.testing.write_tfds_samples("datasets"))
            >>> builder.info.features["label"].int2str(1)
            'flat'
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

        Example:
            >>> builder = rio.tfds.builder("bars", data_dir=rio.testing.write_tfds_samples("datasets"))
            >>> builder.info.features["label"].str2int("flat")
            1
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

    Example:
        >>> builder = rio.tfds.builder("bars", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.features["label"].names
        ['upright', 'flat']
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

    Example:
        >>> builder = rio.tfds.builder("bars", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.features["image"].shape
        (8, 8, 1)
    """

    encoding_format: str | None = None


@dataclass(repr=False)
class LabeledImage(Classes, Image):
    """An image whose pixels are class numbers. It has the same `names` and methods as a `ClassLabel`.

    Example:
        >>> builder = rio.tfds.builder("scenes", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.features["mask"].names
        ['wall', 'floor']
    """

    def _details(self) -> str:
        return f"{super()._details()}, num_classes={self.num_classes}"
