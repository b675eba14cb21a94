"""Video clips stored as SequenceExample: one encoded image a step, and the label in the context."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.features.parsing.parse import Parser, make_parser
from recordio.limit import limit_message
from recordio.tasks.declarations.video import VideoDeclaration
from recordio.tasks.fields import bad_field, rgb_field


class VideoDecoder(VideoDeclaration):
    """Decodes a clip to `frames`, `label` and, with `include_audio`, `audio`.

    It takes every `stride`-th frame from the first, and decodes no other. With `num_frames` it takes exactly
    that many, looping a clip that is too short.

    >>> from recordio.testing import make_video_test_example
    >>> record = make_video_test_example(image_shape=(24, 32, 3)).SerializeToString()
    >>> clip = VideoDecoder(stride=2, include_audio=True)(record)
    >>> clip["frames"].shape, int(clip["label"]), clip["audio"].shape
    ((2, 24, 32, 3), 42, (10, 256))
    """

    @functools.cached_property
    def _parser(self) -> Parser:
        return make_parser(self.features, self.sequence_features)

    def decode(self, serialized_example: bytes) -> dict[str, Any]:
        """The fields of one record."""
        context, lists = self._parser.one(serialized_example)
        clip = {"frames": self._frames(lists[self.image_key]), "label": context[self.label_key]}
        if self.include_audio:
            clip["audio"] = self._audio(lists[self.audio_key])
        return clip

    def _frames(self, encoded: NDArray[np.object_]) -> NDArray[np.uint8]:
        key = self.image_key
        if not len(encoded):
            raise bad_field(key, "has no frames")
        count = self.num_frames or -(-len(encoded) // self.stride)
        first = rgb_field(encoded[0], key)
        if reason := limit_message("max_image_bytes", count * first.size, f"with {count:,} frames"):
            raise bad_field(key, reason)
        frames = np.empty((count, *first.shape), np.uint8)
        decoded = {0: first}  # A looped clip decodes each frame once.
        for index in range(count):
            number = index * self.stride % len(encoded)
            frame = decoded[number] if number in decoded else rgb_field(encoded[number], key)
            if frame.shape != first.shape:
                sizes = f"frame 0 is {first.shape[:2]}, frame {number} is {frame.shape[:2]}"
                raise bad_field(key, f"holds frames of unequal size: {sizes}")
            frames[index] = frame
            decoded[number] = frames[index]
        return frames

    def _audio(self, steps: Any) -> NDArray[np.float32]:
        widths = np.diff(steps.row_splits)
        if not len(widths):
            raise bad_field(self.audio_key, "is absent or has no steps")
        if (widths != widths[0]).any():
            step = int(np.argmax(widths != widths[0]))
            reason = f"has {widths[step]} values at step {step}; expected {widths[0]}, as at step 0"
            raise bad_field(self.audio_key, reason)
        audio: NDArray[np.float32] = steps.values.reshape(len(widths), widths[0])
        return audio
