"""Whatever `convert` does not store is counted in its report."""

import io

import numpy as np
import pytest
from PIL import Image

import recordio as rio
from recordio.tools.convert.coco import plan_coco
from recordio.tools.convert.folders import plan_classes, plan_masks
from recordio.tools.convert.job import convert
from recordio.tools.output import Destination
from tests.tools.helpers import coco, coco_folder, encoded_image, png, put

FEATURES = {key: rio.FixedLenFeature([], bytes) for key in ("image/encoded", "image/filename")}
LABEL = "image/segmentation/class/encoded"


def run(plan, tmp_path):
    return convert(plan, Destination(str(tmp_path / "out/t"), sharded=True))


def pages(format, count):
    first, *rest = (Image.new("L", (30, 20), 40 * number) for number in range(count))
    first.save(buffer := io.BytesIO(), format, save_all=True, append_images=rest)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "note", "count"),
    [
        ("a.tif", pages("TIFF", 5), "TIFF pages dropped", 4),
        ("a.gif", pages("GIF", 3), "frames of animations dropped", 2),
        ("a.webp", pages("WEBP", 3), "frames of animations dropped", 2),
        ("a.png", pages("PNG", 3), "animated PNGs stored with all their frames", 1),
        ("a.ppm", b"P6 1 1 65535 " + bytes(range(6)), "16-bit colour images reduced", 1),
    ],
    ids=range(5),
)
def test_pages_frames_and_bits_are_counted(tmp_path, name, data, note, count):
    put(tmp_path / "in/cat" / name, data)
    notes = run(plan_classes(tmp_path / "in"), tmp_path).notes
    assert [found for text, found in notes.items() if text.startswith(note)] == [count]


def test_further_pages_of_a_mask_are_counted(tmp_path):
    put(tmp_path / "images/a.jpg", encoded_image())
    put(tmp_path / "masks/a.tif", pages("TIFF", 3))
    notes = run(plan_masks(tmp_path / "images", tmp_path / "masks"), tmp_path).notes
    assert notes == {"TIFF pages dropped (only the first is stored)": 2}


def test_a_transparent_colour_becomes_alpha(tmp_path):
    Image.new("P", (3, 2)).save(buffer := io.BytesIO(), "GIF", transparency=0)
    put(tmp_path / "in/cat/a.gif", buffer.getvalue())
    (example,) = rio.dataset(run(plan_classes(tmp_path / "in"), tmp_path).files, FEATURES)
    assert rio.image.decode_image(example["image/encoded"])[..., 3].tolist() == [[0] * 3] * 2


def test_keypoints_and_other_fields_are_counted(tmp_path):
    document = coco()
    document["annotations"][0] |= {
        "keypoints": [4, 5, 2],
        "num_keypoints": 1,
        "attributes": {"occluded": True},
    }
    document["annotations"][1] |= {"keypoints": [0, 0, 0], "num_keypoints": 0, "ignore": 0}
    notes = run(
        plan_coco(coco_folder(tmp_path / "in", document), tmp_path / "in", masks=False), tmp_path
    ).notes
    assert notes == {f'annotations whose "{name}" was dropped': 1 for name in ("keypoints", "attributes")}


@pytest.mark.parametrize(("images", "masks"), [("leftImg8bit", "gtFine"), ("all", "all")])
@pytest.mark.parametrize("extension", ["", ".png"])
def test_a_cityscapes_tree_converts(tmp_path, images, masks, extension):
    for number, city in enumerate(("aachen", "bonn"), 7):
        put(tmp_path / images / city / f"{city}_01_leftImg8bit.png", encoded_image(format="PNG"))
        put(tmp_path / masks / city / f"{city}_01_gtFine_labelIds.png", png(np.full((20, 30), number)))
        put(tmp_path / masks / city / f"{city}_01_gtFine_color.png", encoded_image(format="PNG"))
    suffixes = {"image_suffix": "_leftImg8bit" + extension, "mask_suffix": "_gtFine_labelIds" + extension}
    result = run(plan_masks(tmp_path / images, tmp_path / masks, **suffixes), tmp_path)
    examples = rio.dataset(result.files, FEATURES | {LABEL: rio.FixedLenFeature([], bytes)})
    assert [(e["image/filename"], rio.image.decode_label(e[LABEL]).max()) for e in examples] == [
        (b"aachen/aachen_01_leftImg8bit.png", 7),
        (b"bonn/bonn_01_leftImg8bit.png", 8),
    ]
    assert result.notes == {"files without the image or mask suffix passed over": 2}
