"""The variable-length integers that protobuf and Riegeli share."""


def varint(number: int) -> bytes:
    """Encode a varint: 7 bits per byte, lowest first, with the top bit set if more follow."""
    number &= 0xFFFF_FFFF_FFFF_FFFF  # A negative number is stored in two's complement.
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
