import warnings

import numpy as np
import pytest

import recordio as rio
from recordio import testing
from recordio.storage.files import expand
from recordio.tasks.segmentation import create_tfexample
from recordio.tools.content import identify
from recordio.tools.inspect import sampling
from recordio.tools.inspect import summary as summaries
from recordio.tools.inspect.snippet import make_snippet
from recordio.tools.inspect.summary import summarize
from recordio.tools.inspect.value_stats import Span
from recordio.tools.record import open_record, open_records
from tests.tools.helpers import detection, encoded_image, png, write


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"", ("empty", "")),
        ("BMW é\n".encode(), ("text", "")),
        (b"\xff\xd8\xff not really", ("binary", "")),
        (b"a\0b", ("binary", "")),
        (encoded_image(), ("JPEG", "30x20")),
        (encoded_image(format="BMP"), ("BMP", "30x20")),
        (rio.serialize_tensor(np.zeros((2, 3), np.int16)), ("TensorProto", "int16[2, 3]")),
    ],
    ids=range(7),
)
def test_bytes_are_identified(data, expected):
    assert identify(data) == expected


@pytest.mark.parametrize(
    ("payload", "kind"),
    [
        (b"", "Example"),
        (rio.serialize_example({"a": 1}), "Example"),
        (rio.serialize_sequence_example({"a": 1}, {}), "SequenceExample"),
        (b"\x09" + bytes(8) + b"\x10\x01", "other"),  # an Event, which parses as unknown fields
        (b"1", "other"),
    ],
)
def test_payload_kinds(payload, kind):
    assert open_record("f", 0, payload).kind == kind


def test_skip_and_limit_run_across_files(tmp_path):
    files = write(tmp_path / "a", [b"0", b"1", b"2"]) + write(tmp_path / "b", [b"3", b"4", b"5"])
    for skip in range(8):
        for limit in (None, 0, 2, 9):
            found = [(int(r.payload), r.number) for r in open_records(files, skip, limit)]
            assert found == [(n, n % 3) for n in range(6)][skip:][:limit]


def test_key_statistics(tmp_path):
    records = [{"n": [-(2**63), 2**63 - 1], "x": [np.nan, 0.5, np.inf]}, {"n": None}, {"x": "text"}]
    summary = summarize(write(tmp_path / "a.gz", records))
    n, x = summary.features["n"], summary.features["x"]
    assert (summary.records, summary.sampled, summary.files[0].compression) == (3, False, "gzip")
    assert (n.present, n.unset, n.length, n.range) == (2, 1, Span(0, 2), Span(-(2**63), 2**63 - 1))
    assert (x.types, x.non_finite, x.range) == ({"float32": 1, "bytes": 1}, 2, Span(0.5, 0.5))


def test_a_sample_covers_the_whole_of_what_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(summaries, "FEATURES", 2000)
    files = write(tmp_path / "a", rio.serialize_examples({"n": np.arange(30_000)}))
    summary = summarize(files)
    assert (summary.records, summary.estimated, summary.sampled) == (30_000, False, True)
    assert 500 < summary.examined < 2000
    assert summary.features["n"].range.max > 29_000


def test_large_inputs_are_estimated_unless_asked(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "LOCAL_BYTES", 1 << 20)
    files = write(tmp_path / "a", [bytes(40_000)] * 100) * 2
    summary = summarize(files)
    assert summary.estimated
    assert summary.examined < 50
    assert 190 <= summary.records <= 210
    assert summarize(files, everything=True).examined == 200


def run_snippet(path):
    snippet = make_snippet(summarize(expand(path)), [str(path)], {})
    printed = []
    # Without its `break`, so that the code is held to every record.
    with warnings.catch_warnings(action="ignore"):
        exec(snippet.code.replace("    break\n", ""), {"print": lambda *values: printed.append(values[0])})
    return snippet, printed


_MASK = png(np.zeros((20, 30), np.uint8))
_CASES = {
    "detection": ("detection", [testing.create_detection_test_example(8, 8, 3, 2)]),
    "classification": ("classification", [testing.create_classification_example(8, 8)]),
    "semantic": ("segmentation", [create_tfexample(encoded_image(), "jpeg", "a", _MASK, "png")]),
    "panoptic": ("segmentation", [create_tfexample(encoded_image(), "jpeg", "a", bytes(2400), "raw")]),
    "no file name": ("segmentation", [testing.create_segmentation_test_example(8, 8, 3)]),
    "volume": ("volumetric", [testing.create_3d_image_test_example(4, 4, 4, 1)]),
    "video": ("video", [testing.make_video_test_example((8, 8, 3))]),
    "empty image": ("detection", [detection(encoded=b"")]),
    "tfds": (None, [{"image": encoded_image(), "label": 3, "t": rio.serialize_tensor(np.eye(2))}]),
    "hostile keys": (None, [{"\"\\\n\x1b\u2028'é": 1, "{x}": "a"}, {"{x}": 2.0}]),
    "many keys": (None, [{f"k{n}": n for n in range(10_000)}, {}]),
    "lists": (None, [rio.serialize_sequence_example({}, {"a": v}) for v in ([[1], [2, 3]], [])]),
    "raw": (None, [b"one", b"", b"two"]),
    "nothing": (None, []),
}


@pytest.mark.parametrize("case", _CASES)
def test_the_code_runs_as_printed(tmp_path, case):
    task, records = _CASES[case]
    write(tmp_path / 'it\'s "a" file', records)
    snippet, printed = run_snippet(tmp_path / 'it\'s "a" file')
    assert snippet.task == task
    assert bool(snippet.obstacle) == (case == "empty image")
    assert len(printed) == len(records)


def test_the_code_passes_over_damage_and_strays(tmp_path):
    write(path := tmp_path / "a", [{"n": 1}, b"stray", {"n": 2}, {"n": 3}, {"n": 4}])
    path.write_bytes(path.read_bytes()[:-1])
    assert [int(example["n"]) for example in run_snippet(path)[1]] == [1, 2, 3]


def test_the_code_holds_no_credentials(tmp_path):
    options = {"anon": False, "secret": "hunter2", "client_kwargs": {"aws_session_token": "hunter2"}}
    code = make_snippet(summarize(write(tmp_path / "a", [b"x"])), ["a"], options).code
    assert "'anon': False" in code
    assert "hunter2" not in code


def test_the_code_runs_on_real_files(corpus):
    for file in expand(corpus):
        if not file.name.endswith("lfs_pointer.tfrecord"):
            assert len(run_snippet(file.path)[1]) == rio.count_records(file)
