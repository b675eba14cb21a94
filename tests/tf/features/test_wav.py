import numpy as np
import pytest
import tensorflow as tf

import recordio as rio
import recordio_tf
from tests.features.wav_files import INVALID, VALID, chunk, layout, wav
from tests.tfds.summaries import summarize

in_graph = tf.function(recordio_tf.decode_wav, input_signature=[tf.TensorSpec([], tf.string)])


@pytest.mark.parametrize("backend", [rio, recordio_tf])
@pytest.mark.parametrize("desired", [(-1, -1), (1, 10), (3, 40_000), (-1, 0)])
@pytest.mark.parametrize("channels", [1, 2])
def test_every_sample_value_equals_tensorflows(backend, channels, desired):
    data = wav(layout(channels), chunk(b"data", np.arange(1 << 16, dtype="<u2").tobytes()))
    assert summarize(backend.decode_wav(data, *desired)) == summarize(tf.audio.decode_wav(data, *desired))


def test_the_backends_agree_on_other_layouts():
    noise = chunk(b"data", np.random.default_rng(0).bytes(240))
    for data in [
        *VALID.values(),
        *(wav(layout(2, bits), noise) for bits in (8, 24, 32)),
        wav(layout(), chunk(b"data", b"")),
    ]:
        assert summarize(in_graph(data)) == summarize(rio.decode_wav(data))


@pytest.mark.parametrize("message", INVALID)
def test_invalid_files(message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        in_graph(INVALID[message])


def test_files_that_tensorflow_rejects():
    unknown_chunk = wav(chunk(b"note", b"ab"), layout(), chunk(b"data", b"\0\x40"))
    for data in (VALID["24 bits"], unknown_chunk):
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.audio.decode_wav(data)
        assert in_graph(data).audio[-1, 0] == rio.decode_wav(data).audio[-1, 0] == 0.5
