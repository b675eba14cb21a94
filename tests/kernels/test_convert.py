"""The conversion kernels give the bits of NumPy."""

import ml_dtypes
import numpy as np
import pytest

from recordio.image import convert_image_dtype
from recordio.image.dtypes import cast


def near_every_half():
    """Each finite float16, each tie between two of them, and the float32 values on either side of both."""
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    bits = np.concatenate([halves, (halves[1:] + halves[:-1]) / 2]).view(np.int32)
    values = np.concatenate([bits, bits + 1, bits[1:] - 1]).view(np.float32)
    return np.concatenate([values, -values, np.float32([65519.996, 1e-30, 1e-45])])


@pytest.mark.parametrize("special", [0, 65520, -1e30, np.inf, np.nan])
def test_float16_is_rounded_as_numpy_does(special, use_kernels):
    use_kernels(True)
    values = np.append(near_every_half(), np.float32(special))
    unaligned = np.frombuffer(b"\0" + values.tobytes(), np.float32, offset=1)
    with np.errstate(over="ignore"):
        for source in (values, values[::-2], unaligned, values[-1, ...], values[:0]):
            assert cast(source, np.float16).tobytes() == source.astype(np.float16).tobytes()


@pytest.mark.parametrize("special", [0, 3.4e38, -np.inf, np.nan])
def test_bfloat16_is_rounded_as_ml_dtypes_does(special, use_kernels):
    use_kernels(True)
    bits = np.arange(0x7F7F, dtype=np.uint32)[:, None] << 16 | np.uint32([0, 0x7FFF, 0x8000, 0x8001])
    values = np.append([bits.view(np.float32), -bits.view(np.float32)], np.float32(special))
    with np.errstate(over="ignore"):
        assert cast(values, ml_dtypes.bfloat16).tobytes() == values.astype(ml_dtypes.bfloat16).tobytes()


def test_a_large_array_with_a_few_odd_values_is_cast_as_numpy_does(use_kernels):
    use_kernels(True)
    values = np.random.default_rng(0).standard_normal((1000, 400), np.float32)
    values[0, 0], values[-1, -1] = np.nan, -np.inf
    assert cast(values, np.float16).tobytes() == values.astype(np.float16).tobytes()


def test_a_cast_fills_any_output_and_reports_overflow(use_kernels):
    use_kernels(True)
    out = np.zeros((2, 2), np.float16)
    cast(np.float32([1, 2]), np.float16, out[0])
    cast(np.float32([3, 4]), np.float16, out[:, 1])
    assert out.tolist() == [[1, 3], [0, 4]]
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        cast(np.float32([1, 65520]), np.float16)


@pytest.mark.parametrize("target", ["uint8", "float16", "float32"])
@pytest.mark.parametrize("source", ["uint8", "uint16", "float32"])
def test_every_level_is_converted_alike(source, target, use_kernels):
    values = np.arange(1 << 16).astype(source)
    if source == "float32":
        values = np.append(values / 50_000 - 0.1, [np.nan, np.inf, -np.inf, -0.0]).astype(source)
    results = []
    for on in (False, True):
        use_kernels(on)
        results.append(convert_image_dtype(values.reshape(-1, 4)[:, ::-1], target))
    assert results[0].dtype == results[1].dtype == target
    assert results[0].tobytes() == results[1].tobytes()
