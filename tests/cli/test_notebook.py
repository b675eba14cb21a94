"""`rio.view`, `rio.inspect` and `rio.lint` give what the commands give."""

import html.parser
import json
from pathlib import Path

import pytest
from PIL import Image

import recordio as rio
from tests.tools.helpers import detection, write

MARKUP = '<img src=x onerror="alert(1)"></pre></td>&amp;'


@pytest.mark.parametrize("path", ["a.tfrecord", "datasets/bars"])
def test_the_results_are_those_of_the_commands(run, path):
    write(Path("a.tfrecord"), [detection(), detection(height=7)])
    rio.testing.write_tfds_samples("datasets")
    assert f"{rio.inspect(Path(path))}\n" == run("inspect", Path(path)).stdout
    assert rio.inspect(path).code == run("inspect", path, "--code").stdout
    assert f"{rio.lint(path, list_records=True)}\n" == run("lint", path, "--list", status=None).stdout
    run("view", path, "-n", 2)
    with Image.open("sheet.png") as sheet:
        assert rio.view(path, 2).tobytes() == sheet.tobytes()


def test_text_from_records_stays_text(run):
    record = detection(filename=MARKUP, object__class__text=[MARKUP, "\x1b[2J"]) | {MARKUP: [float("nan")]}
    write(Path("a"), [record])
    for report in (rio.inspect("a"), rio.lint("a", list_records=True)):
        tags, texts, parser = set(), [], html.parser.HTMLParser()
        parser.handle_starttag = lambda tag, _, tags=tags: tags.add(tag)
        parser.handle_data = texts.append
        parser.feed(report._repr_html_())
        assert tags <= {"div", "pre", "table", "thead", "tbody", "tr", "th", "td"}
        assert MARKUP in texts
        assert "\x1b" not in "".join(texts) + str(report)


def test_lint_takes_the_options_of_the_command(run):
    write(Path("a"), [detection()] * 2)
    rio.testing.write_tfds_samples("datasets")

    def kinds(*arguments, **options):
        return {finding.kind for finding in rio.lint(*arguments, **options).findings}

    assert kinds("a", label_map=["background", "cat"], ignore="duplicate-record") == {"unknown-class"}
    assert kinds(Path().glob("a"), against="a", only=["shared-record"]) == {"shared-record"}
    assert "shared-record" in kinds("datasets/bars", split="train", against="train[:1]")
    with pytest.raises(ValueError, match="no rule 'twins'"):
        rio.lint("a", only="twins")


def test_a_report_starts_with_the_shards_that_are_missing(run):
    write(Path("data/a-00000-of-00002"), [detection()])
    assert str(rio.inspect("data")).startswith("1 shard is missing")
    with pytest.raises(FileNotFoundError, match="1 shard is missing"):
        rio.view("data")


def test_unrelated_files_are_described_apart_and_each_has_code_that_reads_it(run):
    for name in ("train-00000-of-00002", "train-00001-of-00002"):
        write(Path("data", name), [{"x": 1.5, "y": 2.5, "label": 1}])
    write(Path("data/test"), [{"x": 1.5, "y": 2.5}])
    write(Path("data/words"), [{"text": "hello", "label": "greeting"}])
    write(Path("data/x-payloads"), [b"\xff"])
    write(Path("data/z-empty"), [])
    report = json.loads(run("inspect", "data", "--json").stdout)
    assert [(group["records"], len(group["files"])) for group in report["groups"]] == [(3, 4), (1, 1), (1, 1)]
    for group in report["groups"]:
        exec(group["code"], scope := {})
        assert rio.count_records(scope["files"]) == group["records"]
    assert "Group 3 of 3" in run("inspect", "data").stdout
    assert "groups" not in json.loads(run("inspect", "data/t*", "--json").stdout)
