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
from recordio.tools.inspect.summary import Summary
from recordio.tools.inspect.value_stats import Tally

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
    files = _literal(paths[0]) if len(paths) == 1 else f"[{', '.join(map(_literal, paths))}]"
    has_specs = bool(summary.survey.feature_specs() or summary.survey.list_specs())
    raw = not has_specs or 2 * summary.payloads["other"] >= summary.examined
    options = ['on_corrupt="skip"'] if summary.damage or (summary.payloads["other"] and not raw) else []
    if storage_options:
        options.append(f"storage_options={_without_secrets(storage_options)!r}")
    decoder = _fitting_decoder(summary)
    obstacle = _obstacle(decoder, summary) if decoder else None
    lines = ["import recordio as rio"]
    body: list[str]
    if decoder and not obstacle:
        settings = ", ".join(f"{name}={_literal(value)}" for name, value in decoder.options.items())
        lines += [f"from recordio.tasks.{decoder.task} import {decoder.name}", "", f"files = {files}"]
        lines.append(f"decoder = {decoder.name}({settings})")
        target, arguments, body = "sample", ["transform=decoder"], []
    elif raw:
        lines += ["", f"files = {files}"]
        target, arguments, body = "record", [], []
    else:
        lines += ["", f"files = {files}", *_specs(summary, options)]
        if summary.feature_lists:
            target, arguments, body = (
                "context, lists",
                ["features", "sequence_features=sequence_features"],
                [],
            )
        else:
            target, arguments, body = "example", ["features"], _decoding(summary)
    lines.append(f"for {target} in rio.dataset({', '.join(['files', *arguments, *options])}):")
    lines += [f"    {line}" for line in (*body, f"print({target})", "break")]
    return Snippet(decoder.task if decoder else None, "\n".join(lines) + "\n", obstacle)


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


def _specs(summary: Summary, options: list[str]) -> list[str]:
    groups = {"features": (summary.features, summary.survey.feature_specs())}
    if summary.feature_lists:
        groups["sequence_features"] = summary.feature_lists, summary.survey.list_specs()
    lines = ["# From a sample: other records may hold other keys or lengths."] if summary.sampled else []
    if len(summary.features) + len(summary.feature_lists) > _KEYS_SPELLED_OUT:
        infer = "infer_sequence_features" if summary.feature_lists else "infer_features"
        limit = [f"limit={summary.examined}"] if summary.sampled else []
        return [*lines, f"{', '.join(groups)} = rio.{infer}({', '.join(['files', *limit, *options])})"]
    for name, (tallies, specs) in groups.items():
        entries = [
            f"    {_literal(key)}: rio." + repr(specs[key]).replace("'", '"') + ","
            if key in specs
            else f"    # No spec reads {_literal(key)}, which is {' or '.join(tally.types)} by turns."
            for key, tally in tallies.items()
        ]
        lines += [f"{name} = {{", *entries, "}"] if entries else [f"{name} = {{}}"]
    return lines


def _decoding(summary: Summary) -> list[str]:
    """A line for each key that always holds one image or one tensor."""
    lines = []
    for key, tally in summary.features.items():
        value = f"example[{_literal(key)}]"
        if not _is_single(tally, summary) or len(tally.types) > 1:
            continue
        if set(tally.contents) == {"TensorProto"}:
            lines.append(f"{value} = rio.parse_tensor({value})")
        elif _holds_images(tally):
            is_main = summary.first and key == picture_key(summary.first)
            call = f"decode_image({value}, channels=3)" if is_main else f"decode_image({value})"
            lines.append(f"{value} = rio.image.{call}")
    return lines[:_KEYS_SPELLED_OUT]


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
