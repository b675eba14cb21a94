"""TensorFlow's recorded results. These also guard what we assume of Pillow's and NumPy's insides."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image, ImageFile

from recordio import DecodeError, image
from tests.image.catalogue import digest, resized

FOLDER = Path(__file__).parent / "golden"
RESULTS = json.loads((FOLDER / "results.json").read_text())


def mismatches(prefix):
    with zipfile.ZipFile(FOLDER / "files.zip") as archive:
        files = {name: archive.read(name) for name in RESULTS["decoded"] if name.startswith(prefix)}
    assert files
    return [
        name for name in files if digest(image, DecodeError, name, files[name]) != RESULTS["decoded"][name]
    ]


@pytest.mark.parametrize("format", ["jpeg", "png", "gif", "bmp", "webp"])
def test_decoding(format, either_way):
    assert mismatches(format) == []


def test_resizing():
    assert resized(image) == RESULTS["resized"]


@pytest.mark.parametrize("prefix", ["jpeg-cut", "jpeg-photo", "png-cut", "png-bad", "gif", "webp"])
def test_pillows_global_switches_change_nothing(prefix, either_way, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    assert mismatches(prefix) == []


def test_decoding_needs_only_pillows_c_module():
    script = """
import sys, zipfile
from recordio import image
for name in ("jpeg-410", "png-type2-8", "gif-photo", "webp-3-lossy"):
    image.decode_image(zipfile.ZipFile(sys.argv[1]).read(name))
print("PIL.Image" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, FOLDER / "files.zip"]).strip() == b"False"
