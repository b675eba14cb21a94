"""The values of the `decoders` argument, which choose what is decoded. Both backends share them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

__all__ = ["PartialDecoding", "SkipDecoding"]


@dataclass(frozen=True)
class SkipDecoding:
    """Leaves a feature, and all the features inside it, in stored form.

    Images, audio files and encoded tensors stay `bytes`. Numbers still get their dtype and shape. Decode a
    value later with the feature's `decode_example`.

    Example:
        >>> builder = rio.tfds.builder("bars", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.as_data_source("test", decoders={"image": rio.tfds.SkipDecoding()})[0]["image"][1:4]
        b'PNG'
    """


@dataclass(frozen=True)
class PartialDecoding:
    """Reads only some features. The others are neither parsed nor decoded.

    Args:
        features: The features to read: a set or list of names, or a dict. A value of the dict is True, False,
            or a selection of the features inside that one.
        decoders: Which of them to leave in stored form: `SkipDecoding()`, in dicts nested like the features.

    Example:
        >>> builder = rio.tfds.builder("bars", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> list(builder.as_data_source("test", decoders=rio.tfds.PartialDecoding({"label"}))[0])
        ['label']
    """

    features: Any
    decoders: Any = None
