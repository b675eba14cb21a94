"""The variable-length integers that protobuf, Snappy and Riegeli share."""

LONGEST = 10  # The bytes that a 64-bit number can take.
INVALID = 1 << 7 * LONGEST  # Larger than any varint, so it fails every check of a size.


def read_varint(data: bytes, at: int, longest: int = 5) -> tuple[int, int]:
    """Decode the varint at `at`, and say where it ends. It is `INVALID` if it is cut short or too long.

    By default it may take five bytes, as a length does in protobuf and Snappy.
    """
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    if at + 1 < len(data) and data[at + 1] < 0x80:
        return data[at] - 0x80 + (data[at + 1] << 7), at + 2
    if longest > 2 and at + 2 < len(data) and data[at + 2] < 0x80:  # The size of most encoded images.
        return data[at] - 0x80 + (data[at + 1] - 0x80 << 7) + (data[at + 2] << 14), at + 3
    number = 0
    for place, byte in enumerate(data[at : at + longest]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, at + place + 1
    return INVALID, at


def varint(number: int) -> bytes:
    """Encode a varint: 7 bits per byte, lowest first, with the top bit set if more follow."""
    number &= 0xFFFF_FFFF_FFFF_FFFF  # A negative number is stored in two's complement.
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
