"""Our own two decoders for each task, by name, for the `crosscheck` command."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from recordio.arguments import check_choice

Decode = Callable[[Any], Any]


def _classification(module: ModuleType, height: int = 224, width: int = 224, **options: Any) -> Any:
    return module.RecordInputImagePreprocessor(height, width, **{"batch_size": 1, "num_cores": 1} | options)


def _volumetric(module: ModuleType, **options: Any) -> Any:
    """The decoder alone or, given any option of the parser, the two together."""
    names = {name: options[name] for name in ("image_field_key", "label_field_key") if name in options}
    decoder = module.Decoder(**names)
    if options == names:
        return decoder
    parse = module.Parser(**options).parse_fn(is_training=False)
    return lambda record: parse(decoder(record))


TASKS: dict[str, Callable[..., Any]] = {
    "detection": lambda module, **options: module.TfExampleDecoder(**options),
    "segmentation": lambda module, **options: module.SegmentationDecoder(**options),
    "classification": _classification,
    "volumetric": _volumetric,
    "video": lambda module, **options: module.VideoDecoder(**options),
}


def decoder_pair(task: str, /, **options: Any) -> tuple[Decode, Decode]:
    """The (NumPy, TensorFlow) decoders of `task`. A bad name or option is a ValueError or a TypeError."""
    build = TASKS[check_choice("task", task, tuple(TASKS))]
    reference, candidate = (
        build(importlib.import_module(f"{backend}.tasks.{task}"), **options)
        for backend in ("recordio", "recordio_tf")
    )
    return reference, candidate
