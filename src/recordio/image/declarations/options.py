"""Checks of the image functions' arguments, shared by both backends. No pixel is touched here."""

from __future__ import annotations

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

LABEL_IN_COLOUR = (
    "the label is in colour, and its grey levels would not be class ids. If one channel holds the ids, pass "
    "its index as label_channel= to the decoder, or as channel= to decode_label. Otherwise store the ids as "
    'a grey PNG, or pass palette="luminance" to get the grey levels'
)
LABEL_IN_ALPHA = (
    "the label has one colour, and only its alpha channel varies. If that holds the class ids, pass "
    "label_channel=3 to the decoder, or channel=3 to decode_label. To ignore it, pass 0 instead"
)
LABEL_NEEDS_UINT16 = "the label is a 16-bit PNG, whose values 8 bits cannot hold: pass dtype=uint16"
_SAMPLE_DTYPES = (np.dtype(np.uint8), np.dtype(np.uint16))
_USUAL_DTYPES: dict[type, np.dtype[Any]] = {kind: np.dtype(kind) for kind in (np.uint8, np.float32)}


class JpegOptions(NamedTuple):
    """How to decode a JPEG. The defaults are TensorFlow's."""

    ratio: int = 1
    fancy_upscaling: bool = True
    fast_dct: bool = True
    try_recover_truncated: bool = False


_jpeg_options = functools.cache(JpegOptions)


def check_channels(channels: int | None) -> int:
    """Return the requested number of channels. 0 stands for the image's own."""
    if channels not in (None, 0, 1, 3, 4):
        raise ValueError(f"channels must be 0, 1, 3 or 4, not {channels!r}")
    return int(channels or 0)


def check_dtype(dtype: Any) -> np.dtype[Any]:
    """Return the integer or float type that a NumPy dtype, a TensorFlow dtype or a name stands for."""
    if type(dtype) is type and dtype in _USUAL_DTYPES:
        return _USUAL_DTYPES[dtype]
    result: np.dtype[Any] = np.dtype(getattr(dtype, "as_numpy_dtype", dtype))
    if dtype is None or not (result.kind in "uif" or result.name == "bfloat16"):
        raise TypeError(f"an image's dtype must be an integer or float type, not {dtype!r}")
    return result


def check_sample_dtype(dtype: Any) -> np.dtype[Any]:
    """Return the checked dtype of `decode_png` or `decode_label`."""
    result = check_dtype(dtype)
    if result not in _SAMPLE_DTYPES:
        raise ValueError(f"dtype must be uint8 or uint16, not {result}")
    return result


def check_jpeg_options(
    ratio: int, fancy_upscaling: bool, try_recover_truncated: bool, dct_method: str
) -> JpegOptions:
    if ratio not in (1, 2, 4, 8):
        raise ValueError(f"ratio must be 1, 2, 4 or 8, not {ratio!r}")
    if dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise ValueError(f'dct_method must be "", "INTEGER_FAST" or "INTEGER_ACCURATE", not {dct_method!r}')
    fast_dct = dct_method != "INTEGER_ACCURATE"
    return _jpeg_options(int(ratio), bool(fancy_upscaling), fast_dct, bool(try_recover_truncated))


def check_crop_window(crop_window: Any) -> tuple[int, int, int, int]:
    """Return the window of `decode_and_crop_jpeg` as (top, left, height, width)."""
    try:
        top, left, height, width = map(operator.index, crop_window)
    except (TypeError, ValueError):
        expected = "four integers, (top, left, height, width)"
        raise ValueError(f"crop_window must be {expected}, not {crop_window!r}") from None
    return top, left, height, width


def check_shape_dtype(output_type: Any) -> np.dtype[Any]:
    """Return the `output_type` of `extract_jpeg_shape` as a NumPy dtype."""
    result = check_dtype(output_type)
    if result not in (np.int32, np.int64):
        raise ValueError(f"output_type must be int32 or int64, not {result}")
    return result


def check_label_channel(channel: int) -> int:
    """Return the index of the RGBA channel that holds a label's classes."""
    if isinstance(channel, bool) or channel not in range(4):
        raise ValueError(f"channel must be 0, 1, 2, 3 or None, not {channel!r}")
    return operator.index(channel)


def check_palette(palette: str) -> None:
    if palette not in ("indices", "luminance"):
        raise ValueError(f'palette must be "indices" or "luminance", not {palette!r}')


def check_window(window: tuple[int, int, int, int], size: tuple[int, int]) -> None:
    """Check that (top, left, height, width) is not empty and lies within an image of `size`."""
    top, left, height, width = window
    if not (0 <= top < top + height <= size[0] and 0 <= left < left + width <= size[1]):
        raise ValueError(
            f"a box of height {height} and width {width} at row {top}, column {left} "
            f"is not within an image of height {size[0]} and width {size[1]}"
        )
