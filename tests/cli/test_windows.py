"""What commands meet on Windows: its shells, its system folders, and disks that ignore letter case."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import recordio as rio
from recordio.image import encode_image
from recordio.tasks.declarations.label_map import read_label_map
from tests.platforms import WINDOWS
from tests.storage.suite import fill

IMAGE = encode_image(np.zeros((8, 8, 3), np.uint8), "png")


def images(*names):
    fill(".", dict.fromkeys(names, IMAGE))


def test_tables_are_found_by_a_wildcard_that_no_shell_has_expanded(run):
    fill(".", {"d [1]/b.csv": b"n\n2\n", "d [1]/C.csv": b"n\n1\n", "d [1]/[a].csv": b"n\n3\n"})
    run("convert", "table", Path("d [1]/?.csv"), Path("d [1]/[a].csv"), "-o", "t")
    assert [json.loads(line)["n"] for line in run("export", "t@1").stdout.splitlines()] == [[1], [2], [3]]
    assert "does not exist" in run("convert", "table", "*.tsv", "-o", "u", status=2).stderr


def test_a_backslash_before_a_closing_quote_is_explained(run):
    images("my data/cat/1.png")
    command = f'"{sys.executable}" -m recordio convert classes "my data{os.sep}" -o t'
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (result.returncode, 'Write "my data/"' in result.stderr) == ((2, True) if WINDOWS else (0, False))


def test_the_system_folders_of_a_drive_are_no_classes(run):
    images("e/$RECYCLE.BIN/S-1/$R1.png", "e/System Volume Information/a", "e/cat/1.png")
    run("convert", "classes", "e", "-o", "t")
    assert (read_label_map("label_map.t.pbtxt"), rio.count_records("t@1")) == ({"cat": 0}, 1)


def test_a_label_map_that_is_replaced_under_another_spelling_is_no_other_split(run):
    images("old/ant/1.png", "old/cat/1.png", "new/cat/1.png")
    run("convert", "classes", "old", "-o", "out/a/Train")
    ignores_case = os.path.exists("OUT")
    result = run("convert", "classes", "new", "-o", f"out{os.sep}a/train", "--force", "--json")
    path = json.loads(result.stdout)["label_map"]
    assert path == str(Path("out/a/label_map.train.pbtxt"))
    assert read_label_map(path) == ({"cat": 0} if ignores_case else {"ant": 0, "cat": 1})


def test_two_images_whose_names_differ_in_case_never_share_a_file(run):
    images("a.png", "b.png")
    entries = [{"id": n, "file_name": name} for n, name in enumerate(["a.png", "A.png", "b.png"])]
    Path("c.json").write_text(json.dumps({"images": entries, "categories": [{"id": 1, "name": "x"}]}))
    result = run("convert", "coco", "c.json", "-o", "t", status=1)
    assert ("two letter cases" if WINDOWS else "No such file") in result.stderr


def test_classes_that_differ_in_case_are_exported_to_two_folders(run):
    with rio.RecordWriter("t") as writer:
        for number, name in enumerate(["Cat", "cat", "Cat", "cat"]):
            values = {"image/encoded": IMAGE, "image/filename": f"pets/{name}/{number}.png"}
            writer.write(rio.serialize_example(values))
    run("export", "t", "-o", "out/")
    folders = [sorted(os.listdir(folder)) for folder in Path("out/pets").iterdir()]
    assert sorted(folders) == [["0.png", "2.png"], ["1.png", "3.png"]]
