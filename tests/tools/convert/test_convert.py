import io
import json
import os
import re

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

import recordio as rio
from recordio.storage.files import expand
from recordio.tasks.detection import TfExampleDecoder, read_label_map
from recordio.tasks.segmentation import SegmentationDecoder
from recordio.tools.convert.coco import plan_coco
from recordio.tools.convert.folders import plan_classes, plan_masks
from recordio.tools.convert.job import convert
from recordio.tools.lint.run import lint
from recordio.tools.output import Destination, OverwritePolicy
from tests.platforms import needs_symlinks
from tests.tools.helpers import coco, coco_folder, encoded_image, png, put

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")  # pycocotools, on NumPy 2


def run(plan, tmp_path, **options):
    destination = Destination(str(tmp_path / "out/train"), OverwritePolicy(force=True), sharded=True)
    result = convert(plan, destination, num_workers=2, **options)
    assert not result.files or not lint(expand(result.files)).errors
    return result, list(rio.read_records(result.files)) if result.files else []


def run_coco(tmp_path, document=None, **options):
    return run(plan_coco(coco_folder(tmp_path / "in", document), tmp_path / "in", **options), tmp_path)


def test_class_folders_as_people_have_them(tmp_path):
    images = {
        "cat/a.JPG": encoded_image(),
        "cat/deep/grey.jpeg": encoded_image(mode="L"),
        "cat/really-a-png.jpg": encoded_image(format="PNG", mode="RGBA"),
        "e\u0301te\u0301/cmyk.jpg": encoded_image(mode="CMYK"),
        "e\u0301te\u0301/猫.gif": encoded_image(format="GIF"),
        "e\u0301te\u0301/scan.tif": encoded_image(format="TIFF", mode="CMYK"),
    }
    for name, data in {
        **images,
        "README": b"",
        "cat/x.txt": b"",
        "cat/._a.JPG": b"",
        ".git/a.png": b"",
    }.items():
        put(tmp_path / "in" / name, data)
    (tmp_path / "in/dog").mkdir()
    result, records = run(plan_classes(tmp_path / "in"), tmp_path)
    examples = [rio.parse_single_example(record) for record in records]
    assert read_label_map(result.label_map) == {"cat": 0, "dog": 1, "été": 2}
    assert [e["image/class/label"][0] for e in examples] == [0, 0, 0, 2, 2, 2]
    assert [e["image/format"][0] for e in examples] == [b"jpeg", b"jpeg", b"png", b"jpeg", b"png", b"png"]
    assert [e["image/encoded"][0] for e in examples[:4]] == list(images.values())[:4]
    assert run(plan_classes(tmp_path / "in"), tmp_path, seed=0)[1] != records


def test_files_are_in_the_same_order_on_every_system(tmp_path):
    for name in ("ant/a.png", "ant/B.png", "Bee/c.png"):
        put(tmp_path / "in" / name, encoded_image(format="PNG"))
    _, records = run(plan_classes(tmp_path / "in"), tmp_path)
    names = [rio.parse_single_example(record)["image/filename"][0] for record in records]
    assert names == [b"Bee/c.png", b"ant/B.png", b"ant/a.png"]


@needs_symlinks
def test_a_loop_of_links_is_passed_over_and_a_dangling_link_is_named(tmp_path):
    put(tmp_path / "in/cat/good.jpg", encoded_image())
    (tmp_path / "in/cat/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/cat/gone.jpg").symlink_to("nowhere")
    result, _ = run(plan_classes(tmp_path / "in"), tmp_path, skip_bad=True)
    assert (result.records, [os.path.basename(bad.path) for bad in result.bad_images]) == (1, ["gone.jpg"])


def test_a_label_map_numbers_the_classes(tmp_path):
    put(tmp_path / "in/dog/a.png", encoded_image(format="PNG"))
    result, (record,) = run(plan_classes(tmp_path / "in", {"cat": 1, "dog": 2}), tmp_path)
    assert rio.parse_single_example(record)["image/class/label"] == [2]
    assert read_label_map(result.label_map) == {"cat": 1, "dog": 2}
    with pytest.raises(rio.ParseError, match='"dog" is not in the label map'):
        plan_classes(tmp_path / "in", {"cat": 1})


def test_every_bad_image_is_named_and_nothing_written(tmp_path):
    for name, data in {
        "cut.jpg": encoded_image()[:-99],
        "empty.png": b"",
        "good.jpg": encoded_image(),
    }.items():
        put(tmp_path / "in/cat" / name, data)
    result, _ = run(plan_classes(tmp_path / "in"), tmp_path)
    assert [os.path.basename(bad.path) for bad in result.bad_images] == ["cut.jpg", "empty.png"]
    assert not os.listdir(tmp_path / "out")
    assert run(plan_classes(tmp_path / "in"), tmp_path, skip_bad=True)[0].records == 1


CLASSES = (np.arange(600).reshape(20, 30) % 3).astype(np.uint8)


def paletted(colours):
    image = Image.fromarray(CLASSES)
    image.putpalette(colours)
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (png(CLASSES), CLASSES),
        (png(CLASSES.astype(np.uint16)), CLASSES),
        (png(np.dstack([CLASSES] * 3)), CLASSES),
        (paletted([0, 0, 0, 128, 0, 0, 0, 128, 0]), CLASSES),
        (paletted([0] * 3 + [7] * 3 + [14] * 3), CLASSES * 7),
        (encoded_image(format="PNG", mode="1", pixels=CLASSES > 0), CLASSES > 0),
    ],
    ids=["grey", "16-bit", "rgb", "palette", "grey palette", "1-bit"],
)
def test_masks_keep_their_classes_under_tensorflows_rules(tmp_path, mask, expected):
    put(tmp_path / "in/a.JPG", encoded_image(mode="L"))
    put(tmp_path / "in/a_mask.PNG", mask)
    result, (record,) = run(plan_masks(tmp_path / "in", tmp_path / "in", mask_suffix="_mask"), tmp_path)
    label = SegmentationDecoder(False, palette="luminance")(record)["label"]
    np.testing.assert_array_equal(label[..., 0], expected)
    assert list(read_label_map(result.label_map).values()) == np.unique(expected).tolist()


def test_bad_masks_are_explained(tmp_path):
    masks = {
        "colour": encoded_image(format="PNG"),
        "small": png(CLASSES[1:]),
        "wide": png(CLASSES * np.uint16(900)),
    }
    for name in (*masks, "alone"):
        put(tmp_path / f"images/{name}.jpg", encoded_image())
    for name, data in masks.items():
        put(tmp_path / f"masks/{name}.png", data)
    result, _ = run(plan_masks(tmp_path / "images", tmp_path / "masks"), tmp_path)
    for bad, reason in zip(result.bad_images, ["no mask", "in colour", "30x19", "--panoptic"], strict=True):
        assert reason in bad.reason
    plan = plan_masks(tmp_path / "images", tmp_path / "masks", panoptic=True)
    assert SegmentationDecoder()(run(plan, tmp_path, skip_bad=True)[1][0])["label"].max() == 1800


def test_coco_boxes_masks_and_classes(tmp_path):
    result, records = run_coco(tmp_path)
    first, second = map(TfExampleDecoder(include_mask=True, label_map=result.label_map), records)
    masks = np.zeros((2, 20, 30))
    masks[0, 4:10, 3:15] = masks[1, :, 1:3] = 1
    np.testing.assert_array_equal(first["groundtruth_instance_masks"], masks)
    np.testing.assert_allclose(first["groundtruth_boxes"], [[0.2, 0.1, 0.5, 0.5], [0, 1 / 30, 1, 0.1]], 1e-6)
    assert first["groundtruth_classes"].tolist() == [7, 1]
    assert first["groundtruth_is_crowd"].tolist() == [False, True]
    assert (second["source_id"], second["groundtruth_boxes"].shape) == (b"2", (0, 4))
    assert b"image/object/mask" not in run_coco(tmp_path, masks=False)[1][0]


def test_packed_runs_are_read_as_pycocotools_reads_them(tmp_path):
    masks = [np.random.default_rng(0).random((20, 30)) < share for share in (0.01, 0.5, 0.99, 1)]
    document = coco()
    document["annotations"] = [
        {"image_id": 1, "category_id": 1, "segmentation": runs | {"counts": runs["counts"].decode()}}
        for runs in coco_mask.encode(np.asfortranarray(np.dstack(masks), np.uint8))
    ]
    sample = TfExampleDecoder(include_mask=True)(run_coco(tmp_path, document)[1][0])
    np.testing.assert_array_equal(sample["groundtruth_instance_masks"], masks)


def as_text(document):
    for entry in (*document["images"], *document["categories"], *document["annotations"]):
        entry |= {key: str(value) for key, value in entry.items() if isinstance(value, int)}


def as_floats(document):
    for entry in (*document["images"], *document["annotations"]):
        entry |= {key: float(value) for key, value in entry.items() if isinstance(value, int)}


def sparse(document):
    for name in ("iscrowd", "area", "bbox", "id"):
        del document["annotations"][0][name]
    del document["images"][0]["height"], document["images"][0]["width"]


def other_outlines(document):
    polygon, runs = document["annotations"]
    polygon["segmentation"] = polygon["segmentation"][0]
    runs["segmentation"]["counts"] = coco_mask.frPyObjects(runs["segmentation"], 20, 30)["counts"].decode()


def roboflow(document):
    document["categories"].insert(0, {"id": 0, "name": "cat", "supercategory": "none"})


def untidy_names(document):
    document["categories"] = [{"id": " 1", "name": "cat "}, {"id": 7, "name": 'big "chien" e\u0301'}]


def dragged_backwards(document):
    document["annotations"][0]["bbox"] = [15, 10, -12, -6]


def points_and_listed_runs(document):
    polygon, runs = document["annotations"]
    polygon["segmentation"] = np.reshape(polygon["segmentation"], (-1, 2)).tolist()
    runs["segmentation"] = [runs["segmentation"]]


def placeholders(document):
    document["annotations"][0] |= {"bbox": [0, 0, 0, 0], "area": float("nan"), "iscrowd": "false"}
    document["annotations"][1] |= {"area": -1, "iscrowd": "True"}


@pytest.mark.parametrize(
    "change",
    [
        *(as_text, as_floats, sparse, other_outlines, roboflow, untidy_names, dragged_backwards),
        *(points_and_listed_runs, placeholders),
    ],
)
def test_other_spellings_of_coco_give_the_same_records(tmp_path, change):
    change(document := coco())
    assert run_coco(tmp_path, document) == run_coco(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_coco_as_windows_saves_it(tmp_path, encoding):
    text = json.dumps(coco(), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert run_coco(tmp_path, text.encode(encoding)) == run_coco(tmp_path)


@pytest.mark.parametrize(
    "name", ["sub\\é.jpg", "C:\\me\\sub\\é.jpg", "/home/me/sub/e\u0301.jpg", "../sub/é.jpg", "Sub/É.JPG"]
)
def test_file_names_from_other_machines(tmp_path, name):
    document = coco()
    document["images"][0]["file_name"] = name
    assert run_coco(tmp_path, document)[0].records == 2


@pytest.mark.parametrize("name", ["../secret.jpg", "elsewhere/b.JPG"])
def test_a_name_finds_no_file_outside_the_folder_or_of_another_entry(tmp_path, name):
    put(tmp_path / "secret.jpg", encoded_image())
    document = coco()
    document["images"][0]["file_name"] = name
    assert len(run_coco(tmp_path, document)[0].bad_images) == 1


def test_objects_are_left_out_or_given_masks_only_if_that_is_allowed(tmp_path):
    document = coco()
    document["categories"].append({"id": 0, "name": "zero"})
    boxes = ([25, 5, 50, 5], [40, 5, 5, 5])
    document["annotations"] = [
        *document["annotations"],
        *({"image_id": 2, "category_id": 0, "bbox": b} for b in boxes),
    ]
    for allow, missing in [
        (["objects"], "--no-masks.*--allow box-masks"),
        (["box-masks"], "--allow objects"),
    ]:
        (bad,) = run_coco(tmp_path, document, allow=allow)[0].bad_images
        assert re.search(rf"annotations\[[23]\].*{missing}", bad.reason)
    result, records = run_coco(tmp_path, document, allow=["objects", "box-masks"])
    sample = TfExampleDecoder(include_mask=True)(records[1])
    assert (sample["groundtruth_classes"].tolist(), sample["groundtruth_instance_masks"].sum()) == ([0], 25)
    assert list(result.notes.values()) == [1] * 4


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("images", {"id": 2}, r"images\[1\] has the id 2"),
        ("images", {"file_name": None}, r'images\[0\] has no "file_name"'),
        ("annotations", {"image_id": 9}, "image_id 9"),
        ("annotations", {"category_id": 9}, "category_id 9"),
        ("annotations", {"bbox": [1, 2, 3]}, "expected .x, y, width, height"),
        ("annotations", {"bbox": [1, 2, 3, float("nan")]}, "expected a number"),
    ],
)
def test_bad_coco_is_explained(tmp_path, section, change, message):
    document = coco()
    document[section][0] |= change
    with pytest.raises(rio.ParseError, match=message):
        run_coco(tmp_path, document)


@pytest.mark.parametrize(
    "outline",
    [
        [[1, 2, 3]],
        [[0, 0, 1e12, 0, 5, 5]],
        "text",
        {"counts": [600]},
        {"size": [20, 30], "counts": [5, 5]},
        {"size": [20, 30], "counts": "55"},
        {"size": [20, 30], "counts": "oooo0oooo0"},
        {"size": [30, 20], "counts": [600]},
    ],
)
def test_bad_outlines_are_named(tmp_path, outline):
    document = coco()
    document["annotations"][0]["segmentation"] = outline
    (bad,) = run_coco(tmp_path, document)[0].bad_images
    assert 'annotations[0] has a bad "segmentation"' in bad.reason


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("upright", [True, False])
def test_boxes_stay_on_their_objects_in_rotated_images(tmp_path, orientation, upright):
    pixels = np.zeros((40, 64, 3), np.uint8)
    pixels[8:16, 16:32] = 255
    path = put(tmp_path / "in/a.jpg", encoded_image(pixels=pixels, orientation=orientation))
    with Image.open(path) as stored:
        seen = (ImageOps.exif_transpose(stored) if upright else stored).convert("L").point(lambda v: v > 127)
    left, top, right, bottom = seen.getbbox()
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": seen.width, "height": seen.height}],
        "categories": [{"id": "x", "name": "patch"}],
        "annotations": [{"image_id": 1, "category_id": "x", "bbox": [left, top, right - left, bottom - top]}],
    }
    # A quarter turn shows in the declared size. Any other has to be switched off.
    sample = TfExampleDecoder()(run_coco(tmp_path, document, use_exif=upright or orientation >= 5)[1][0])
    top, left, bottom, right = (
        (sample["groundtruth_boxes"][0] * (sample["image"].shape[:2] * 2)).round().astype(int)
    )
    assert sample["image"][top:bottom, left:right].min() > 200


def test_boxes_in_fractions_are_rejected(tmp_path):
    document = coco()
    document["annotations"][0]["bbox"] = [0.1, 0.2, 0.4, 0.3]
    (bad,) = run_coco(tmp_path, document)[0].bad_images
    assert "not in fractions" in bad.reason


def test_black_and_white_masks_are_noticed_and_jpeg_masks_explained(tmp_path):
    for name in "ab":
        put(tmp_path / f"images/{name}.jpg", encoded_image())
    put(tmp_path / "masks/a.png", png(np.eye(20, 30) * 255))
    put(tmp_path / "masks/b.jpg", encoded_image(mode="L"))
    result, _ = run(plan_masks(tmp_path / "images", tmp_path / "masks"), tmp_path, skip_bad=True)
    assert any("only 0 and 255" in note for note in result.notes)
    (bad,) = result.bad_images
    assert bad.path.endswith("b.jpg")
    assert "lossy" in bad.reason
