import base64

import numpy as np
import pytest

import recordio as rio
from recordio.tools.lint.run import lint
from recordio.tools.lint.sample import LintOptions
from tests.tools.helpers import detection, encoded_image, palette_png, png, segmentation, write

CLASSES = np.zeros((20, 30, 1), np.uint8)
CLASSES[:5], CLASSES[5:6] = 1, 3
PLANE = "image/segmentation/class/encoded"


def report_of(tmp_path, records, **options):
    return lint(write(tmp_path / "a", records), 0, LintOptions(ignore=["duplicate-image"], **options))


@pytest.mark.parametrize(
    ("record", "severity", "kind", "text"),
    [
        (segmentation(encoded_image(mode="L")), "error", "lossy-label", "JPEG"),
        (segmentation(encoded_image(format="WEBP")), "error", "lossy-label", "WEBP"),
        ({"image": encoded_image(), "mask": encoded_image(mode="L")}, "warning", "lossy-mask", "JPEG"),
        (segmentation(encoded_image(format="PNG")), "warning", "colour-label", "in colour"),
        (
            segmentation(png(CLASSES * np.uint8([0, 0, 1]))),
            "warning",
            "label-in-one-channel",
            "0, 1, 3 in the blue",
        ),
        (segmentation(png(CLASSES * np.uint8([0, 0, 0, 1]))), "warning", "label-in-one-channel", "alpha"),
        (segmentation(png(CLASSES * np.uint8([0, 1]))), "warning", "label-in-one-channel", "3 in the alpha"),
        ({"image": encoded_image(), "gtFine": encoded_image(mode="L")}, "warning", "lossy-mask", "JPEG"),
        (segmentation(palette_png(CLASSES[..., 0])), "warning", "palette-label", "indices 0, 1, 3, but tf"),
        ({"depth": png(np.full((2, 2), 3070, np.uint16))}, "warning", "16-bit-image", "8 bits"),
        (detection(object__class__label=[1, -1]), "warning", "negative-class", "-1"),
        (
            detection(object__class__text=["cat", "cat"]),
            "warning",
            "class-clash",
            '"cat" has two ids, 1 and 2',
        ),
        (
            detection(object__class__label=[1, 1], object__class__text=["cat", "dog"]),
            "warning",
            "class-clash",
            'id 1 has two names, "cat" and "dog"',
        ),
        ({"label": [0, 1], "label_name": ["cat", "cat"]}, "warning", "class-clash", "two ids, 0 and 1"),
        ({"class_id": -1}, "warning", "negative-class", "-1"),
        (segmentation(encoded_image(format="GIF")), "warning", "colour-label", "in colour"),
        ({"x": base64.b64encode(png(np.uint16(CLASSES)))}, "warning", "16-bit-image", "8 bits"),
    ],
    ids=range(17),
)
def test_each_fault_is_found_alone(tmp_path, record, severity, kind, text):
    (finding,) = report_of(tmp_path, [record]).findings
    assert (finding.severity, finding.kind) == (severity, kind)
    assert text in finding.detail


def test_a_grey_label_with_transparent_parts_keeps_its_classes(tmp_path):
    label = png(np.concatenate([CLASSES, np.uint8(CLASSES > 0) * 255], axis=2))
    report = report_of(tmp_path, [segmentation(label)])
    assert ([v.value for v in report.label_values[PLANE]], report.findings) == ([0, 1, 3], [])


@pytest.mark.parametrize(
    "label", [png(CLASSES), png(CLASSES.repeat(3, axis=2)), np.int32(CLASSES).tobytes()], ids=range(3)
)
def test_class_values_are_listed(tmp_path, label):
    report = report_of(tmp_path, [segmentation(png(CLASSES * 0)), segmentation(label)])
    values = [(v.value, v.pixels, v.records, v.record) for v in report.label_values[PLANE]]
    assert (values, report.findings) == ([(0, 1020, 2, 0), (1, 150, 1, 1), (3, 30, 1, 1)], [])


@pytest.mark.parametrize(
    ("record", "options", "kinds"),
    [
        (segmentation(png(CLASSES)), {"num_classes": 3}, ["unknown-class"]),
        (segmentation(png(CLASSES)), {"num_classes": 4}, []),
        (segmentation(png(CLASSES)), {"label_map": {"cat": 1}}, ["unknown-class"]),
        (segmentation(png(np.where(CLASSES == 3, 255, CLASSES))), {"label_map": {"cat": 1}}, []),
        ({"mask_raw": CLASSES.tobytes(), "height": 20, "width": 30}, {"num_classes": 3}, ["unknown-class"]),
        ({"mask": rio.serialize_tensor(np.uint64(CLASSES))}, {"num_classes": 3}, ["unknown-class"]),
        ({"labels": rio.serialize_tensor(np.full((20, 4), 9))}, {"num_classes": 3}, []),
        (detection(), {"label_map": {"cat": 1}}, ["unknown-class"]),
        (detection(object__class__label=[0, 1]), {"label_map": {"cat": 1}}, ["background-class"]),
        (
            detection(object__class__label=[0, 1]),
            {"label_map": {"background": 0, "cat": 1}},
            ["background-class"],
        ),
        (detection(object__class__label=[0, 1]), {"label_map": {"dog": 0, "cat": 1}}, []),
        (detection(object__class__label=[0, 1]), {}, []),
        (
            detection(object__class__text=["dog", "cat"]),
            {"label_map": {"cat": 1, "dog": 2}},
            ["label-map-clash"],
        ),
        (
            detection(object__class__label=..., object__class__text=["cat", "Dog"]),
            {"label_map": {"cat": 1, "dog": 2}},
            ["unknown-class", "names-without-ids"],
        ),
    ],
    ids=range(14),
)
def test_classes_are_checked_against_the_users(tmp_path, record, options, kinds):
    assert [finding.kind for finding in report_of(tmp_path, [record], **options).findings] == kinds
