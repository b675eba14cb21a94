import random

import recordio as rio
from recordio.tools.lint.run import lint
from recordio.tools.lint.sample import LintOptions
from tests.tools.helpers import encoded_image, write

LISTING = LintOptions(list_records=True)


def listed(report):
    return {finding.kind: [found.record for found in finding.occurrences] for finding in report.findings}


def test_records_and_images_are_told_apart_in_and_between_splits(tmp_path):
    a, b, c = ({"image": encoded_image(height), "label": 1} for height in (1, 2, 3))
    other = write(tmp_path / "other", [a, a])
    files = write(tmp_path / "a", [b, a, b | {"label": 2}, c, a | {"label": 2}, c])
    report = lint(files, 2, LISTING, against=other)
    assert listed(report) == {
        "duplicate-image": [2],
        "duplicate-record": [5],
        "shared-image": [4],
        "shared-record": [1],
    }
    assert report.findings[1].detail == f"repeats {files[0].name}, record 3"
    assert (report.records, report.errors) == (6, 0)


def test_the_order_of_keys_does_not_matter(tmp_path):
    x, y = rio.serialize_example({"x": 1}), rio.serialize_example({"y": 2})
    assert listed(lint(write(tmp_path / "a", [x + y, y + x, x]), 0, LISTING)) == {"duplicate-record": [1]}


def test_every_repeat_is_found(tmp_path):
    numbers = random.Random(0).choices(range(400), k=600)
    report = lint(write(tmp_path / "a", [{"n": number} for number in numbers]), 0, LISTING)
    assert listed(report)["duplicate-record"] == [
        i for i, number in enumerate(numbers) if number in numbers[:i]
    ]
