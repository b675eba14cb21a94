import numpy as np
import pytest

import recordio as rio
from tests.features.wav_files import INVALID, VALID, chunk, layout, wav


@pytest.mark.parametrize("name", VALID)
def test_samples_are_scaled_whatever_the_layout(name):
    audio, sample_rate = rio.decode_wav(VALID[name])
    assert (audio.tolist(), audio.dtype, sample_rate) == ([[-1], [0.5]], np.float32, 8000)


@pytest.mark.parametrize("message", INVALID)
def test_invalid_files(message):
    with pytest.raises(rio.DecodeError, match=message):
        rio.decode_wav(INVALID[message])


def test_desired_channels_and_samples():
    data = wav(layout(channels=2), chunk(b"data", b"\0\x80\0\x40"))
    assert rio.decode_wav(data, desired_channels=1).audio.tolist() == [[-1]]
    assert rio.decode_wav(data, 3, 2).audio.tolist() == [[-1, 0.5, 0.5], [0, 0, 0]]
    with pytest.raises(rio.DecodeError, match="max_tensor_elements"):
        rio.decode_wav(data, desired_samples=1 << 40)
