"""The task that fits some files, and Python that reads them.

The code must run as printed, so a decoder is offered only after it has decoded a record.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from recordio.errors import RecordError, printable
from recordio.tasks import keys
from recordio.tools.content import IMAGE_FORMATS, picture_key
from recordio.tools.summary import Summary
from recordio.tools.tally import Tally

_KEYS_SPELLED_OUT = 100
_SECRET = re.compile("key|secret|token|password|credential|authorization|connection_string", re.IGNORECASE)


@dataclass
class Snippet:
    """`task` is None if none fits. `obstacle` says why the task's decoder is not in the code."""

    task: str | None
    code: str
    obstacle: str | None = None


@dataclass
class _Decoder:
    task: str
    name: str
    options: dict[str, Any] = field(default_factory=dict)


def make_snippet(summary: Summary, paths: Sequence[str], storage_options: Mapping[str, Any]) -> Snippet:
    arguments = [_literal(paths[0]) if len(paths) == 1 else f"[{', '.join(map(_literal, paths))}]"]
    options = ['on_corrupt="skip"'] if summary.damage else []
    if storage_options:
        options.append(f"storage_options={_without_secrets(storage_options)!r}")
    decoder = _fitting_decoder(summary)
    obstacle = decoder and _obstacle(decoder, summary)
    lines = ["import recordio as rio"]
    if decoder and not obstacle:
        settings = ", ".join(f"{name}={_literal(value)}" for name, value in decoder.options.items())
        lines += [f"from recordio.tasks.{decoder.task} import {decoder.name}", ""]
        lines.append(f"decoder = {decoder.name}({settings})")
        arguments.append("transform=decoder")
        target, body = "sample", ["print(sample)"]
    elif 2 * summary.payloads["other"] >= summary.examined or not any(map(_is_typed, _tallies(summary))):
        target, body = "record", ["print(record)"]
    else:
        if summary.payloads["other"] and not summary.damage:
            options.append('on_corrupt="skip"')
        lines += ["", *_spec("features", summary.features, summary.examined - summary.payloads["other"])]
        arguments.append("features")
        target, body = "example", _example_body(summary)
        if summary.feature_lists:
            lines += _spec("sequence_features", summary.feature_lists, summary.examined)
            arguments.append("sequence_features=sequence_features")
            target, body = "context, sequences", ["print(context, sequences)"]
    lines += [""] * (len(lines) == 1)
    lines.append(f"for {target} in rio.dataset({', '.join(arguments + options)}):")
    lines += [f"    {line}" for line in (*body, "break")]
    return Snippet(decoder.task if decoder else None, "\n".join(lines) + "\n", obstacle or None)


def _fitting_decoder(summary: Summary) -> _Decoder | None:
    features = summary.features

    def has(key: str) -> bool:
        return key in features and _longest(features[key]) > 0

    if keys.KEY_ENCODED_IMAGE in summary.feature_lists:
        flags = {
            "include_audio": keys.KEY_AUDIO in summary.feature_lists,
            "is_multilabel": not _is_single(features.get(keys.KEY_CLIP_LABEL), summary),
        }
        return _Decoder("video", "VideoDecoder", _chosen(flags))
    if not has(keys.KEY_ENCODED_IMAGE):
        return None
    if has(keys.KEY_ENCODED_LABEL):
        flags = {
            "is_video_dataset": has(keys.KEY_SEQUENCE_ID),
            "is_depth_dataset": has(keys.KEY_ENCODED_DEPTH),
            "use_two_frames": has(keys.KEY_ENCODED_PREV_IMAGE),
            "use_next_frame": has(keys.KEY_ENCODED_NEXT_IMAGE),
        }
        raw = not _holds_images(features[keys.KEY_ENCODED_LABEL])
        return _Decoder("segmentation", "SegmentationDecoder", {"is_panoptic_dataset": raw, **_chosen(flags)})
    # ImageNet's records have boxes too, but no class for each.
    if has(keys.KEY_CLASS_LABEL) and not (has(keys.KEY_OBJECT_LABEL) or has(keys.KEY_OBJECT_TEXT)):
        if "bytes" in features[keys.KEY_CLASS_LABEL].types:
            raw = not _holds_images(features[keys.KEY_ENCODED_IMAGE])
            return _Decoder("volumetric", "Decoder") if raw else None
        sizes = {"height": 224, "width": 224, "batch_size": 1, "num_cores": 1}
        return _Decoder("classification", "RecordInputImagePreprocessor", sizes)
    if keys.KEY_BOX_XMIN in features or keys.KEY_SOURCE_ID in features:
        return _Decoder("detection", "TfExampleDecoder", _chosen({"include_mask": has(keys.KEY_OBJECT_MASK)}))
    return None


def _obstacle(decoder: _Decoder, summary: Summary) -> str | None:
    assert summary.first
    build = getattr(importlib.import_module(f"recordio.tasks.{decoder.task}"), decoder.name)
    try:
        build(**decoder.options)(summary.first.payload)
    except RecordError as error:
        return error.reason
    return None


def _spec(name: str, tallies: dict[str, Tally], records: int) -> list[str]:
    entries, notes = [], []
    for key, tally in tallies.items():
        if _is_typed(tally):
            entries.append(f"    {_literal(key)}: rio.{_feature(tally, records)},")
        else:
            reason = f"is {' or '.join(tally.types)} by turns" if tally.types else "never has a type"
            notes.append(f"    # {_literal(key)} {reason}")
    lines = entries[:_KEYS_SPELLED_OUT] + notes[:_KEYS_SPELLED_OUT]
    if len(entries) > _KEYS_SPELLED_OUT:
        more = len(entries) - _KEYS_SPELLED_OUT
        infer = "infer_features" if name == "features" else "infer_sequence_features"
        lines.append(f"    # and {more:,} more: rio.{infer} gives them all")
    return [f"{name} = {{", *lines, "}"] if lines else [f"{name} = {{}}"]


def _feature(tally: Tally, records: int) -> str:
    dtype, length = _literal(next(iter(tally.types))), tally.length
    assert length
    shape = "[]" if length.max == 1 else f"[{length.max}]"
    if length.min != length.max or not length.max:
        return f"VarLenFeature({dtype})"
    if tally.steps:
        missing = ", allow_missing=True" if tally.present < records else ""
        return f"FixedLenSequenceFeature({shape}, {dtype}{missing})"
    return f"FixedLenFeature({shape}, {dtype})" if tally.present == records else f"VarLenFeature({dtype})"


def _example_body(summary: Summary) -> list[str]:
    assert summary.first
    spelled = [key for key, tally in summary.features.items() if _is_typed(tally)][:_KEYS_SPELLED_OUT]
    lines = []
    for key in spelled:
        tally, value = summary.features[key], f"example[{_literal(key)}]"
        if not _is_single(tally, summary):
            continue
        if set(tally.contents) == {"TensorProto"}:
            lines.append(f"{value} = rio.parse_tensor({value})")
        elif _holds_images(tally):
            options = ", channels=3" if key == picture_key(summary.first) else ""
            lines.append(f"{value} = rio.image.decode_image({value}{options})")
    return [*lines, "print(example)"]


def _tallies(summary: Summary) -> list[Tally]:
    return [*summary.features.values(), *summary.feature_lists.values()]


def _is_typed(tally: Tally) -> bool:
    return len(tally.types) == 1


def _is_single(tally: Tally | None, summary: Summary) -> bool:
    """Whether every record has exactly one value."""
    if not tally or not tally.length:
        return False
    return tally.present == summary.examined and tally.length.min == tally.length.max == 1


def _longest(tally: Tally) -> int:
    return int(tally.length.max) if tally.length else 0


def _holds_images(tally: Tally) -> bool:
    return bool(tally.contents) and set(tally.contents) <= set(IMAGE_FORMATS)


def _chosen(flags: dict[str, bool]) -> dict[str, Any]:
    return {name: True for name, value in flags.items() if value}


def _without_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    """Output gets pasted into bug reports, so credentials are left for the user to fill in."""
    return {
        name: _without_secrets(value)
        if isinstance(value, Mapping)
        else "..."
        if _SECRET.search(name)
        else value
        for name, value in options.items()
    }


def _literal(value: object) -> str:
    if not isinstance(value, str):
        return repr(value)
    return '"' + printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
