"""WAV files built chunk by chunk, for the tests of both backends."""

import struct


def chunk(name, data, size=None):
    return name + struct.pack("<I", len(data) if size is None else size) + data + bytes(len(data) % 2)


def layout(channels=1, bits=16, code=1, extra=b""):
    frame = channels * bits // 8
    return chunk(b"fmt ", struct.pack("<HHIIHH", code, channels, 8000, 8000 * frame, frame, bits) + extra)


def wav(*chunks):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks))


_SAMPLES = chunk(b"data", b"\0\x80\0\x40")
_EXTENSION = struct.pack("<HHIH", 22, 16, 0, 1) + bytes(14)

# Each of these holds the samples -1 and 0.5.
VALID = {
    "8 bits": wav(layout(bits=8), chunk(b"data", b"\0\xc0")),
    "16 bits": wav(layout(), _SAMPLES),
    "24 bits": wav(layout(bits=24), chunk(b"data", b"\0\0\x80\0\0\x40")),
    "32 bits": wav(layout(bits=32), chunk(b"data", b"\0\0\0\x80\0\0\0\x40")),
    "extensible": wav(layout(code=0xFFFE, extra=_EXTENSION), _SAMPLES),
    "other chunks": wav(
        chunk(b"JUNK", b"odd"), layout(), chunk(b"LIST", b"data"), _SAMPLES, chunk(b"id3 ", b"x")
    ),
    "piped": wav(layout(), chunk(b"data", _SAMPLES[8:], 0xFFFFFFFF)),
}
INVALID = {
    "expected a WAV file": b"OggS",
    "cut short": wav(layout(), _SAMPLES)[:-1],
    "no data chunk": wav(layout()),
    "format chunk": wav(_SAMPLES),
    "integer PCM": wav(layout(bits=32, code=3), _SAMPLES),
    "channels": wav(layout(channels=0), _SAMPLES),
}
