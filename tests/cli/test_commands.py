import json
import os
import subprocess
import sys
from pathlib import Path

import fsspec
import pytest
from PIL import Image

import recordio as rio
from recordio.cli import main
from recordio.storage.files import expand
from tests.platforms import WINDOWS, needs_device_paths
from tests.tools.helpers import coco_folder, detection, encoded_image, put, write

READERS = [["inspect"], ["head"], ["count"], ["verify"], ["lint"]]
WRITERS = [
    ["view", "-o", "out.png"],
    ["repair", "-o", "out"],
    ["index", "-o", "indexes"],
    ["reshard", "-o", "out.gz"],
    ["reshard", "-o", "out", "--shards", "2", "--shuffle"],
    ["export", "-o", "out.jsonl"],
    ["export", "-o", "out.parquet"],
    ["export", "-o", "out/"],
]
PROGRAM = [sys.executable, "-m", "recordio"]


def test_help_has_an_example_and_the_version_prints(run):
    names = [
        [],
        *([name] for name in main.commands),
        *(["convert", n] for n in main.commands["convert"].commands),
    ]
    for name in names:
        assert f"  recordio {' '.join(name)}" in run(*name, "--help").stdout.partition("Example")[2]
    assert run("--version").stdout == f"recordio {rio.__version__}\n"
    assert "Commands:" in run(status=2).stderr


@pytest.mark.parametrize("command", READERS + WRITERS, ids=" ".join)
def test_json_is_one_strict_document_and_stderr_is_quiet(run, command):
    write("a", [detection(weight=float("nan"))])
    result = run(*command, "a", "--json")
    assert json.loads(result.stdout, parse_constant=pytest.fail)
    assert not result.stderr


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_nothing_is_replaced_without_force(run, command):
    write("a", [detection()])
    run(*command, "a")
    assert "--force" in run(*command, "a", status=2).stderr
    run(*command, "a", "--force")


@pytest.mark.parametrize("command", [["view"], ["repair"], ["reshard"], ["export", "--format", "jsonl"]])
def test_an_input_is_not_replaced_even_with_force(run, command):
    write("a.png", [detection()])
    assert "is an input" in run(*command, "a.png", "-o", "./a.png", "--force", status=2).stderr


@pytest.mark.parametrize("command", READERS + WRITERS, ids=" ".join)
def test_bad_data_exits_1_and_leaves_nothing(run, command):
    put(Path("a"), b"version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS" in run(*command, "a", status=1).output
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["a"]


@pytest.mark.parametrize(
    "arguments",
    [
        "nonsense",
        "count",
        "count absent",
        "count a --storage-option x",
        "head a -n x",
        "head a -n 1 --json --key typo",
        "view a -o sheet.txt",
        "view a --shape 1",
        "index a.gz",
        "repair . -o out",
        "reshard a -o out --shards 2 --shard-size 1MB",
        "reshard a -o out --shard-size big",
        "reshard a -o out.gz --index",
        "reshard a -o out --compression gzip --index",
        "reshard a -o out/ --shards 2",
        "export a -o out.csv",
        "export a --format parquet",
        "export a -o out.jsonl --key typo",
        "convert classes absent -o out",
        "crosscheck a",
    ],
)
def test_usage_errors_are_one_line(run, arguments):
    write("a", [{"n": 1}])
    write("a.gz", [{"n": 1}])
    result = run(*arguments.split(), status=2)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


@pytest.mark.parametrize("command", [["inspect"], ["head"], ["lint"], ["export"], ["head", "--json"]])
def test_text_from_records_does_nothing_and_keys_are_whole(run, command):
    key = "[bold]\x1b[2J\x9b\u202e" + "long/" * 80 + "end"
    name = "\x9b\u202ename" if WINDOWS else "\x1b]0;name"  # Windows allows no escape in a name.
    write(name, [{key: "\x1b]0;title\n[/red]:smile:"}, {key: 1}])
    output = run(*command, name, status=None, color=True, env={"COLUMNS": "40"}).stdout
    assert not any(sequence in output for sequence in ("\x1b[2J", "\x1b]", "\x9b", "\u202e"))
    assert "[bold]" in output
    assert "long/" * 80 + "end" in output


def test_inspect_reports_and_its_code_runs(run):
    write("data/a.gz", [detection(), detection(extra=1)])
    put(Path("data/label_map.pbtxt"), b"")
    lines = [line.split() for line in run("inspect", "data").stdout.splitlines()]
    for line in ("compression gzip", "records 2", "task detection", "image/extra int64 1 50.0% 1"):
        assert line.split() in lines
    exec(run("inspect", "data/a.gz", "data/label_map.pbtxt", "--code").stdout, scope := {})
    assert scope["sample"]["image"].shape == (20, 30, 3)


def test_head_abbreviates(run):
    write("a", [{"n": 0}, {"n": list(range(1000)), "image": encoded_image(), "text": "x" * 9999}])
    output = run("head", "a", "--skip", 1).stdout
    assert "a, record 1" in output
    assert "<JPEG 30x20" in output
    assert len(output) < 400


def test_damage_from_finding_to_repair(run):
    write("a", [b"one", b"two", b"six"])
    Path("a").write_bytes(Path("a").read_bytes().replace(b"two", b"twx"))
    assert run("verify", "a", status=1).stdout.splitlines()[1].split()[:4] == ["a", "1", "19", "19"]
    assert run("count", "a", status=1).stdout == "2  a\n"
    assert run("export", "a", status=1).stdout == '{"payload":"one"}\n'
    assert "There is damage" in run("inspect", "a", status=1).stdout
    assert "Lost 19 bytes in 1 range" in run("repair", "a", "-o", "b").stdout
    assert list(rio.read_records("b")) == [b"one", b"six"]


def test_lint_exits_1_for_errors_alone(run):
    write("warning", [detection(format="png")])
    write("error", [detection(height=1)])
    assert "format-mismatch" in run("lint", "warning").stdout
    run("lint", "warning", "--strict", status=1)
    assert "error, record 0" in run("lint", "error", status=1).stdout


def test_resharding_keeps_every_record(run):
    records = [b"%03d" % n for n in range(100)]
    write("a.gz", records)
    run("reshard", "a.gz", "-o", "parts/p", "--shard-size", "0.5kB", "--index")
    assert len(os.listdir("parts")) == 8
    run("reshard", "parts", "-o", "b", "--compression", "ZLIB")
    assert list(rio.read_records("b", compression="zlib")) == records
    run("reshard", "b", "-o", "c", "--shuffle")
    assert sorted(mixed := list(rio.read_records("c"))) == records != mixed


def test_convert_then_view(run):
    coco_folder(Path("in"))
    result = json.loads(run("convert", "coco", "in/coco.json", "-o", "out/t", "--shards", 2, "--json").stdout)
    assert result["files"] == ["out/t-00000-of-00002", "out/t-00001-of-00002"]
    run("view", "out", "-o", "sheet.JPG", "--label-map", result["label_map"])
    with Image.open("sheet.JPG") as sheet:
        assert sheet.format == "JPEG"
    os.remove("in/b.JPG")
    assert "b.JPG" in run("convert", "coco", "in/coco.json", "-o", "out/u", status=1).stderr
    assert "b.JPG" in run("convert", "coco", "in/coco.json", "-o", "out/u", "--skip-bad").stderr


@pytest.mark.parametrize("package", ["pyarrow", "pycocotools"])
def test_a_missing_extra_is_named(run, monkeypatch, package):
    write("a", [{"n": 1}])
    coco_folder(Path("in"))
    for module in (package, f"{package}.mask"):
        monkeypatch.setitem(sys.modules, module, None)
    command = "export a -o a.parquet" if package == "pyarrow" else "convert coco in/coco.json -o t"
    assert f"pip install {package}\n" in run(*command.split(), status=2).stderr


def test_urls_take_storage_options(run, tmp_path):
    options = ["--storage-option", f"path={tmp_path}", "--storage-option", "target_protocol=file"]
    write("a", [detection()])
    run("reshard", "dir://a", "-o", "dir://b", "--shards", 1, *options)
    assert "is an input" in run("reshard", "dir://a", "-o", "dir://a", "-f", *options, status=2).stderr
    assert run("count", "dir://b@1", *options).stdout.split()[0] == "1"
    run("export", "a", "-o", f"memory://{tmp_path.name}/a.parquet")
    assert fsspec.filesystem("memory").cat(f"{tmp_path.name}/a.parquet")[:4] == b"PAR1"


def test_demo(run):
    assert "groundtruth_instance_masks" in run("demo").stdout
    assert os.path.getsize("recordio-demo/sheet.png") < 200_000
    assert "No findings" in run("lint", "recordio-demo").stdout


def test_view_draws_the_records_around_damage(run):
    write("a", [detection(filename=name) for name in ("first", "second", "third")])
    Path("a").write_bytes(Path("a").read_bytes().replace(b"second", b"SECOND"))
    report = json.loads(run("view", "a", "--json", status=1).stdout)
    assert (report["records"], [problem["record"] for problem in report["problems"]]) == (2, [1])


@pytest.mark.parametrize(("command", "status"), [("export", 0), ("head", 0), ("lint", 1)])
def test_a_closed_pipe_is_quiet(tmp_path, command, status):
    write(tmp_path / "a", [{"n": 1}, {"n": "one"}])
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*PROGRAM, command, tmp_path / "a"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (status, b"")


def test_standard_input_and_an_ascii_terminal(tmp_path):
    write(tmp_path / "a.gz", [{"猫": 1}])
    environment = {**os.environ, "PYTHONIOENCODING": "latin-1"}
    data = (tmp_path / "a.gz").read_bytes()
    result = subprocess.run([*PROGRAM, "inspect", "-"], input=data, capture_output=True, env=environment)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"\\u732b" in result.stdout


def test_every_command_on_real_files(run, corpus):
    for file in expand(corpus):
        for command in (
            READERS + [[*writer, "--force"] for writer in WRITERS[:-1]] + [["export", "-fo", "images/"]]
        ):
            status = run(*command, file.path, status=None).exit_code
            if "lfs_pointer" in file.name:
                assert status == 1
            elif command[0] not in ("view", "lint", "index") and "images/" not in command:
                assert status == 0


def test_code_saved_from_a_legacy_console_runs(tmp_path):
    write(tmp_path / "a", [{"é猫": 7}])
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(
        [*PROGRAM, "inspect", tmp_path / "a", "--code"], capture_output=True, env=environment
    )
    exec(result.stdout, scope := {})
    assert scope["example"] == {"é猫": 7}


@needs_device_paths
def test_the_report_stays_out_of_records_on_standard_output(tmp_path):
    write(tmp_path / "a", [b"one"])
    result = subprocess.run([*PROGRAM, "reshard", tmp_path / "a", "-o", "/dev/stdout"], capture_output=True)
    assert result.stdout == (tmp_path / "a").read_bytes()
    assert b"Wrote 1 record" in result.stderr


def test_view_augments_by_seed_and_options(run):
    write("a", [detection(), detection(encoded=b"junk")])
    command = ["view", "a", "--augment", "--size", 64]
    for name, seed in (("x", 0), ("y", 0), ("z", 1)):
        assert "detection recipe" in run(*command, "-o", f"{name}.png", "--seed", seed, status=1).stdout
    assert Path("x.png").read_bytes() == Path("y.png").read_bytes() != Path("z.png").read_bytes()
    assert "typo" in run(*command, "--option", "typo=1", status=2).stderr
