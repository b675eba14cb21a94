"""Decoding WAV files of integer samples."""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordio.arguments import check_int
from recordio.errors import DecodeError
from recordio.features.messages import Serialized, as_bytes
from recordio.limit import limit_message

_PCM, _EXTENSIBLE = 1, 0xFFFE
_MAX_CHUNKS = 1024
_UNKNOWN_SIZE = 0x7FFF0000  # Encoders that write to a pipe declare at least this, as they cannot seek back.


class WavHeader(NamedTuple):
    """The layout of a WAV file. `offset` is where its samples start, and a frame has one per channel."""

    channels: int
    sample_rate: int
    sample_bytes: int
    offset: int
    frames: int


class DecodedWav(NamedTuple):
    """float32 samples from -1 to 1, of shape (frames, channels), and the number of frames per second."""

    audio: NDArray[np.float32]
    sample_rate: np.int32


def read_header(data: bytes) -> WavHeader:
    """Read the layout of a WAV file. Raise DecodeError unless it is whole and holds integer samples."""
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        raise DecodeError(f"expected a WAV file, but the data starts with {data[:12]!r}")
    position, layout = 12, None
    for _ in range(_MAX_CHUNKS):
        if position + 8 > len(data):
            break
        name, size = struct.unpack_from("<4sI", data, position)
        position += 8
        if name == b"fmt ":
            layout = _read_format(data[position : position + min(size, 40)])
        elif name == b"data":
            if layout is None:
                raise DecodeError("the WAV file has no format chunk before its samples")
            available = len(data) - position
            if available < size < _UNKNOWN_SIZE:
                raise DecodeError(f"the WAV file is cut short: {available:,} of {size:,} bytes of samples")
            channels, _, sample_bytes = layout
            return WavHeader(*layout, position, min(size, available) // (channels * sample_bytes))
        position += size + size % 2  # Chunks are padded to an even size.
    raise DecodeError("the WAV file has no data chunk")


def _read_format(chunk: bytes) -> tuple[int, int, int]:
    if len(chunk) < 16:
        raise DecodeError("the WAV file's format chunk is cut short")
    code, channels, sample_rate, _, _, bits = struct.unpack_from("<HHiIHH", chunk)
    if code == _EXTENSIBLE:
        code = int.from_bytes(chunk[24:26], "little")
    if code != _PCM or bits not in (8, 16, 24, 32):
        raise DecodeError(
            f"the WAV file has {bits}-bit samples in format {code}; only integer PCM is supported"
        )
    if not channels or sample_rate < 0:
        raise DecodeError(f"the WAV file declares {channels} channels at {sample_rate} Hz")
    return channels, sample_rate, bits // 8


def read_samples(data: bytes, header: WavHeader) -> NDArray[np.int32]:
    """Return the signed, unscaled samples, of shape (frames, channels)."""
    count, width = header.frames * header.channels, header.sample_bytes
    if width == 1:  # The only width that is stored unsigned.
        samples = np.frombuffer(data, np.uint8, count, header.offset).astype(np.int32) - 128
    elif width == 3:
        words = np.zeros((count, 4), np.uint8)
        words[:, 1:] = np.frombuffer(data, np.uint8, count * 3, header.offset).reshape(count, 3)
        samples = words.view("<i4") >> 8
    else:
        samples = np.frombuffer(data, f"<i{width}", count, header.offset).astype(np.int32)
    return samples.reshape(header.frames, header.channels)


def decode_wav(
    contents: Serialized, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodedWav:
    """Decode a WAV file to floats, as `tf.audio.decode_wav` does.

    TensorFlow takes only 16-bit samples. This also takes 8, 24 and 32 bits.

    Args:
        contents: The file's bytes.
        desired_channels: The number of channels to give, or -1 for the file's own. Extra channels are
            dropped, and missing ones repeat the last.
        desired_samples: The number of frames to give, or -1 for all. The audio is cut, or padded with zeros.
        name: Ignored. It is accepted so that calls written for `tf.audio` work.

    Returns:
        The float32 `audio` from -1 to 1, of shape (frames, channels), and its `sample_rate`.

    Raises:
        DecodeError: The data is not a whole WAV file of integer samples.

    Example:
        >>> import io, wave
        >>> file = io.BytesIO()
        >>> with wave.open(file, "wb") as writer:
        ...     writer.setparams((1, 2, 16000, 0, "NONE", ""))
        ...     writer.writeframes(np.array([0, 16384, -32768], "<i2").tobytes())
        >>> audio, sample_rate = rio.decode_wav(file.getvalue())
        >>> audio.tolist(), int(sample_rate)
        ([[0.0], [0.5], [-1.0]], 16000)
    """
    data = as_bytes(contents)
    header = read_header(data)
    channels = check_int("desired_channels", desired_channels, -1)
    frames = check_int("desired_samples", desired_samples, -1)
    channels, frames = header.channels if channels < 0 else channels, header.frames if frames < 0 else frames
    if reason := limit_message("max_tensor_elements", frames * channels, "the audio"):
        raise DecodeError(reason)
    samples = read_samples(data, header)[:frames, np.minimum(np.arange(channels), header.channels - 1)]
    audio = np.zeros((frames, channels), np.float32)
    audio[: len(samples)] = samples
    audio *= np.float32(2.0 ** (1 - 8 * header.sample_bytes))
    return DecodedWav(audio, np.int32(header.sample_rate))
