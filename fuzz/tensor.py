"""Fuzzes `parse_tensor` and `decode_raw`: each raises DecodeError, or gives an array that round-trips.

python fuzz/tensor.py -max_total_time=120
"""

import contextlib

import atheris
from harness import fuzz

with atheris.instrument_imports(include=["recordio.features"]):
    import recordio as rio
    from recordio.features.tensor import _TYPES
    from recordio.features.tensor_pb2 import Tensor

rio.limits.max_tensor_elements = 2_000
NUMERIC = [name for name in _TYPES if name != "bytes"]


def check(data):
    with contextlib.suppress(rio.DecodeError):
        rio.decode_raw(data, NUMERIC[sum(data) % len(NUMERIC)], little_endian=len(data) % 3 > 0)
    try:
        array = rio.parse_tensor(data)
    except rio.DecodeError:
        return
    written = rio.serialize_tensor(array)
    assert array.flags.writeable
    assert rio.serialize_tensor(rio.parse_tensor(written)) == written


def seeds():
    shape = {"dim": [{"size": 2}, {"size": 2}]}
    for name, (code, field) in _TYPES.items():
        listed = Tensor(dtype=code, tensor_shape=shape, **{field: [b"a" if name == "bytes" else 1] * 2})
        yield listed.SerializeToString()
        yield rio.serialize_tensor(rio.parse_tensor(listed.SerializeToString()))
    yield Tensor(
        dtype=_TYPES["bytes"][0], tensor_shape=shape, tensor_content=b"\1\0\2\1abcd"
    ).SerializeToString()


if __name__ == "__main__":
    fuzz(check, seeds())
