"""Video clips: the decoder's options and features."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from recordio.arguments import check_int
from recordio.features.specs import FixedLenFeature, FixedLenSequenceFeature, VarLenFeature
from recordio.tasks import keys
from recordio.tasks.base import Decoder


class VideoDeclaration(Decoder):
    """Holds the options, `features` (the context) and `sequence_features`.

    Of T stored frames, output frame i is number `i * stride % T`, for i below `num_frames`, or below
    `ceil(T / stride)` if that is None.
    """

    def __init__(
        self,
        num_frames: int | None = None,
        stride: int = 1,
        *,
        include_audio: bool = False,
        is_multilabel: bool = False,
        image_key: str = keys.KEY_ENCODED_IMAGE,
        label_key: str = keys.KEY_CLIP_LABEL,
        audio_key: str = keys.KEY_AUDIO,
    ) -> None:
        self.num_frames = None if num_frames is None else check_int("num_frames", num_frames, 1)
        self.stride = check_int("stride", stride, 1)
        self.include_audio = include_audio
        self.is_multilabel = is_multilabel
        self.image_key = image_key
        self.label_key = label_key
        self.audio_key = audio_key

        self.features: dict[str, Any] = {
            label_key: VarLenFeature("int64") if is_multilabel else FixedLenFeature((), "int64")
        }
        self.sequence_features: dict[str, Any] = {image_key: FixedLenSequenceFeature((), bytes)}
        if include_audio:
            self.sequence_features[audio_key] = VarLenFeature("float32")

    def ragged_keys(self, sample: Mapping[str, Any]) -> list[str]:
        """The fields that `dataset` batches as ragged: those whose length no option fixes."""
        ragged = {"frames": self.num_frames is None, "label": self.is_multilabel, "audio": True}
        return [key for key in sample if ragged.get(key)]
