import pytest

from recordio.records.varint import INVALID, LONGEST, read_varint, varint


@pytest.mark.parametrize(
    "number", [0, 127, 128, 300, 2**14, 70_001, 2**21 - 1, 2**21, 2**35 - 1, 2**35, 2**64 - 1]
)
def test_reading_what_was_written(number):
    data = b"x" + varint(number)
    assert read_varint(data + b"\xff", 1, LONGEST) == (number, len(data))
    assert read_varint(data, 1)[0] == (number if number < 2**35 else INVALID)
    assert read_varint(data[:-1], 1, LONGEST) == (INVALID, 1)
