"""Video clips stored as SequenceExample: one encoded image a step, and the label in the context."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.tasks.declarations.video import VideoDeclaration
from recordio_tf.features.parse import parse_single_sequence_example
from recordio_tf.graph import checked, graph_ops
from recordio_tf.tasks.fields import rgb_field, stacked

_FRAME = (None, None, 3)


class VideoDecoder(VideoDeclaration):
    """Decodes a clip to `frames`, `label` and, with `include_audio`, `audio`.

    It takes every `stride`-th frame from the first, and decodes no other. With `num_frames` it takes exactly
    that many, looping a clip that is too short.

    >>> from recordio.testing import make_video_test_example
    >>> record = make_video_test_example(image_shape=(24, 32, 3)).SerializeToString()
    >>> VideoDecoder(stride=2)(record)["frames"].shape.as_list()
    [2, 24, 32, 3]
    """

    @graph_ops
    def decode(self, serialized_example: Any) -> dict[str, Any]:
        """The fields of one record."""
        context, lists = parse_single_sequence_example(
            serialized_example, self.features, self.sequence_features
        )
        clip = {"frames": self._frames(lists[self.image_key]), "label": context[self.label_key]}
        if self.include_audio:
            clip["audio"] = self._audio(lists[self.audio_key])
        return clip

    def _frames(self, encoded: tf.Tensor) -> tf.Tensor:
        stored = tf.size(encoded, tf.int64)
        stored = checked(stored, stored > 0, f"{self.image_key} has no frames")
        if self.num_frames is None:
            return stacked(rgb_field, tf.gather(encoded, tf.range(0, stored, self.stride)), _FRAME)
        # A looped clip decodes each frame once.
        numbers, places = tf.unique(tf.range(self.num_frames, dtype=tf.int64) * self.stride % stored)
        frames = tf.gather(stacked(rgb_field, tf.gather(encoded, numbers), _FRAME), places)
        frames.set_shape([self.num_frames, *_FRAME])
        return frames

    def _audio(self, steps: tf.RaggedTensor) -> tf.Tensor:
        widths = steps.row_lengths()
        # With no steps, the least is above the greatest.
        even = tf.reduce_min(widths) == tf.reduce_max(widths)
        widths = checked(widths, even, f"{self.audio_key} must have steps, all of one length, not", widths)
        return tf.reshape(steps.values, [steps.nrows(), widths[0]])
