"""Exporting datasets that `convert` reads again."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

import recordio as rio
from tests.cli.test_convert_detection import save, shape, written, xml
from tests.platforms import needs_symlinks
from tests.tools.helpers import coco_folder, detection, encoded_image, put, write

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")  # pycocotools, on NumPy 2


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())


def test_class_folders_convert_back(run):
    for height, name in enumerate(["cat/1.jpg", "cat/deep/2.jpg", "dog/1.jpg"], 1):
        put(Path("in", name), encoded_image(height))
    run("convert", "classes", "in", "-o", "a/train")
    run("export", "a", "-o", "out/")
    run("export", "a", "-o", "out/", "--force")
    assert files_in("out") == files_in("in")
    run("convert", "classes", "out", "-o", "b/train")
    run("diff", "a", "b")


def test_stored_folders_stay_inside_and_apart(run):
    names = ["/home/me/cat/a.jpg", "x/../../b.jpg", "-1/c.jpg", "1/c.jpg", "b.jpg/d.jpg", "x/" * 3000 + "e"]
    write("in", [{"image": encoded_image(), "filename": n, "image/class/text": "cat"} for n in names])
    run("export", "in", "-o", "out/")
    found = files_in("out")
    assert {"cat/a.jpg", "b.jpg", "1/c.jpg", "x/" * 8 + "e.jpg"} < set(found)
    assert (len({os.path.dirname(name) for name in found}), sorted(os.listdir())) == (6, ["in", "out"])


@needs_symlinks
def test_a_link_in_the_output_is_not_followed(run):
    write("in", [{"image": encoded_image(), "filename": "cat/a.jpg"}])
    os.mkdir("out"), os.mkdir("other")
    os.symlink("../other", "out/cat")
    assert "is a link" in run("export", "in", "-o", "out/", "--force", status=2).stderr
    assert os.listdir("other") == []


def round_trip(run, *options):
    run("export", "a", "--format", "coco", "-o", "out", *options)
    run("convert", "coco", "out/annotations.json", "out/images", "-o", "b/train")
    return COCO("out/annotations.json")


def test_coco_converts_back_and_pycocotools_loads_it(run):
    run("convert", "coco", coco_folder(Path("in")), "-o", "a/train")
    coco = round_trip(run)
    run("diff", "a", "b")
    assert files_in("out") == ["annotations.json", "images/b.JPG", "images/sub/é.jpg"]
    assert [(a["category_id"], a["bbox"]) for a in coco.anns.values()] == [
        (7, [3, 4, 12, 6]),
        (1, [1, 0, 2, 20]),
    ]
    assert coco.annToMask(coco.anns[1]).sum() == 72
    assert len(coco.loadRes([{"image_id": 2, "category_id": 1, "bbox": [0, 0, 1, 1], "score": 1}]).anns) == 1


def test_voc_converts_back_with_its_flags(run):
    save({"images/a.xml": xml(shape(more="<difficult>1</difficult><pose>Left</pose>"), shape("cat"))})
    run("convert", "voc", "images", "-o", "a/train")
    round_trip(run)
    run("diff", "a", "b")


def test_any_box_converts_back_exactly(run):
    low, high = np.sort(np.random.default_rng(0).random((2, 2, 200), np.float32), 0)
    sides = dict(zip(["xmin", "ymin", "xmax", "ymax"], [*low, *(high * 0.9 + 0.1)], strict=True))
    boxes = {f"object__bbox__{side}": values for side, values in sides.items()}
    write("a/x.tfrecord", [detection(**boxes, object__class__label=[3] * 200)])
    round_trip(run)
    (found,) = written("b/train")
    assert all(found[f"object/bbox/{side}"] == values.tolist() for side, values in sides.items())


def test_classes_with_only_a_name_or_only_a_number(run):
    named = detection(object__class__label=..., object__class__text=["dog", "cat"], caption="hi")
    write("a/x.tfrecord", [named, detection()])
    Path("map.pbtxt").write_text("item { id: 1 name: 'cat' } item { id: 5 name: 'unused' }")
    coco = round_trip(run, "--label-map", "map.pbtxt")
    assert {n: c["name"] for n, c in coco.cats.items()} == {1: "cat", 2: "2", 5: "unused", 6: "dog"}
    assert [a["category_id"] for a in coco.anns.values()] == [6, 1, 1, 2]
    report = run("export", "a", "--format", "coco", "-o", "out", "--force", "--json").stdout
    assert json.loads(report)["left_out"] == ["image/caption"]


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_an_exif_rotation_does_not_move_the_image_under_its_boxes(run, format):
    data = encoded_image(format=format, orientation=3)
    write("a/x.tfrecord", [detection(encoded=data)])
    round_trip(run)
    assert np.array_equal(*map(rio.image.decode_image, [written("b/train")[0]["encoded"][0], data]))


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (detection(object__bbox__xmax=[12.0, 30.0]), "record 0: the box"),
        (detection(object__class__label=[1]), "1 values for 2 boxes"),
        (detection(object__class__label=...), "no class"),
        (detection(object__class__label=[1, 1], object__class__text=["a", "b"]), "--label-map"),
        (detection(encoded=...), "one image"),
        ({"image": encoded_image()}, "found no boxes"),
    ],
    ids=range(6),
)
def test_records_that_coco_cannot_hold_leave_no_output(run, record, message):
    write("in", [record])
    assert message in run("export", "in", "--format", "coco", "-o", "out", status=1).stderr
    assert files_in("out") == []


def test_a_tfds_folder_gives_its_class_names(run):
    objects = rio.tfds.features.Sequence(
        {"bbox": rio.tfds.features.BBoxFeature(), "label": rio.tfds.features.ClassLabel(names=["cat", "dog"])}
    )
    features = rio.tfds.features.FeaturesDict({"image": rio.tfds.features.Image(), "objects": objects})
    found = {"bbox": np.float32([[0.2, 0.1, 0.5, 0.5]]), "label": [1]}
    example = {"image": np.zeros((20, 30, 3), np.uint8), "objects": found}
    rio.tfds.write("pets/1.0.0", {"train": [example]}, features=features)
    run("export", "pets/1.0.0", "--format", "coco", "-o", "out")
    coco = COCO("out/annotations.json")
    assert (coco.anns[1]["bbox"], coco.cats) == ([3, 4, 12, 6], {1: {"id": 1, "name": "dog"}})


@pytest.mark.parametrize(
    ("bbox_format", "box"),
    [
        ("REL_XYXY", [0.1, 0.2, 0.5, 0.5]),
        ("YXYX", [4, 3, 10, 15]),
        ("XYXY", [3, 4, 15, 10]),
        ("XYWH", [3, 4, 12, 6]),
    ],
)
def test_a_tfds_folder_gives_its_format_of_boxes_its_crowds_and_its_ids(run, bbox_format, box):
    features = {"objects": {"bbox": rio.tfds.features.BBoxFeature(bbox_format=bbox_format)}}
    found = {"bbox": box, "label": 1, "is_crowd": True, "area": 50}
    example = {"image": np.zeros((20, 30, 3), np.uint8), "image/id": 139, "objects": [found]}
    rio.tfds.write("pets/1.0.0", {"train": [example]}, features)
    run("export", "pets/1.0.0", "--format", "coco", "-o", "out")
    entry = COCO("out/annotations.json").anns[1]
    assert [entry[name] for name in ("bbox", "iscrowd", "area", "image_id")] == [[3, 4, 12, 6], 1, 50, 139]
    assert not rio.lint("pets/1.0.0").findings
