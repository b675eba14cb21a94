import pickle

import numpy as np
import pytest

import recordio as rio
from recordio.tasks.video import VideoDecoder
from tests.tasks.samples import assert_same, encode, noise

FRAMES = noise(5, 3, 4, 3)
PNGS = [encode(frame) for frame in FRAMES]
AUDIO = noise(2, 6) / np.float32(3)


def clip(frames=PNGS, audio=AUDIO, label=7):
    lists = {"image/encoded": frames, "features/audio": audio}
    return rio.serialize_sequence_example(
        {"clip/label/index": label}, {key: value for key, value in lists.items() if value is not None}
    )


def test_every_field():
    decoder = pickle.loads(pickle.dumps(VideoDecoder(include_audio=True)))
    assert_same(decoder(clip()), {"frames": FRAMES, "label": np.int64(7), "audio": AUDIO})
    assert_same(
        VideoDecoder(is_multilabel=True)(clip(label=[1, 2])), {"frames": FRAMES, "label": np.int64([1, 2])}
    )


@pytest.mark.parametrize(
    ("count", "stride", "picked"),
    [(None, 2, [0, 2, 4]), (2, 3, [0, 3]), (4, 2, [0, 2, 4, 1]), (2, 5, [0, 0])],
)
def test_only_picked_frames_are_decoded(count, stride, picked):
    record = clip([png if number in picked else b"broken" for number, png in enumerate(PNGS)])
    assert_same(VideoDecoder(count, stride)(record)["frames"], FRAMES[picked])


def test_other_keys():
    record = rio.serialize_sequence_example({"y": 1}, {"x": PNGS, "a": AUDIO})
    found = VideoDecoder(include_audio=True, image_key="x", label_key="y", audio_key="a")(record)
    assert_same(found, {"frames": FRAMES, "label": np.int64(1), "audio": AUDIO})


@pytest.mark.parametrize(
    ("record", "key", "message"),
    [
        (clip(frames=None), "image/encoded", "image/encoded"),
        (clip(frames=[]), "image/encoded", "no frames"),
        (clip(frames=[PNGS[0], encode(noise(2, 2))]), "image/encoded", r"frame 1 is \(2, 2\)"),
        (clip(audio=None), "features/audio", "absent"),
        (clip(audio=[[1.0, 2.0], [3.0]]), "features/audio", "1 values at step 1; expected 2"),
        (clip(label=[1, 2]), "clip/label/index", "2"),
    ],
    ids=range(6),
)
def test_errors(record, key, message):
    with pytest.raises(rio.RecordError, match=message) as caught:
        VideoDecoder(include_audio=True)(record)
    assert caught.value.key == key


def test_frames_together_answer_to_the_image_limit(limits):
    limits.max_image_bytes = 100
    with pytest.raises(rio.DecodeError, match=r"5 frames.*max_image_bytes"):
        VideoDecoder()(clip())


def test_batches(tmp_path):
    with rio.RecordWriter(tmp_path / "a") as writer:
        writer.write_many([clip(), clip(PNGS[:2])])
    (batch,) = rio.dataset(tmp_path / "a", transform=VideoDecoder(), batch_size=2)
    assert_same(batch["frames"][1], FRAMES[:2])
    (batch,) = rio.dataset(tmp_path / "a", transform=VideoDecoder(3), batch_size=2)
    assert_same(batch["frames"], FRAMES[[[0, 1, 2], [0, 1, 0]],])
