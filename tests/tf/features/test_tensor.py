import numpy as np
import pytest
import tensorflow as tf

import recordio as rio
from tests.features.cases import exact
from tests.features.test_tensor import NUMERIC, random_array

DTYPES = [*NUMERIC, "bfloat16", "object"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 0), (3, 50)])
def test_tensors_have_tensorflows_bytes(dtype, shape):
    array = random_array(dtype, shape)
    tensor = tf.constant(array, tf.string if dtype == "object" else dtype)
    data = tf.io.serialize_tensor(tensor).numpy()
    assert rio.serialize_tensor(array) == data
    assert exact(rio.parse_tensor(data, tensor.dtype)) == exact(array)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("stored", [0, 1, 2, 3, 5])
def test_typed_fields_are_padded_and_cut_as_tensorflow_does(dtype, stored):
    values = np.array([b"a", b"b\0"] * 3, object) if dtype == "object" else np.arange(-2, 4).astype(dtype)
    proto = tf.make_tensor_proto(values[:1].reshape(()))
    name = next(field.name for field, _ in proto.ListFields() if field.name.endswith("_val"))
    proto.ClearField(name)
    for number in range(stored):
        getattr(proto, name).extend(
            getattr(tf.make_tensor_proto(values[number : number + 1].reshape(())), name)
        )
    proto.tensor_shape.dim.add(size=3)
    data = proto.SerializeToString()
    assert exact(rio.parse_tensor(data)) == exact(tf.io.parse_tensor(data, proto.dtype).numpy())


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize("data", [b"", bytes(range(16)), [[bytes(range(8))], [bytes(range(8, 16))]]])
def test_decode_raw(dtype, little_endian, data):
    expected = tf.io.decode_raw(data, dtype, little_endian).numpy()
    assert exact(rio.decode_raw(data, tf.as_dtype(dtype), little_endian)) == exact(expected)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("little_endian", [True, False])
def test_decode_raw_to_a_fixed_length(dtype, little_endian):
    data = [bytes(range(1, size + 1)) for size in (0, 3, 4, 8, 13)]
    expected = tf.io.decode_raw(data, dtype, little_endian, 8).numpy()
    assert exact(rio.decode_raw(data, dtype, little_endian, 8)) == exact(expected)
