import json

import pytest

import recordio as rio
from tests.tfds.folders import write_folder

FOLDERS = [
    "plain/1.2.0",
    "plain/1.10.0",
    "plain/2.0.0",
    "wiki/en/1.0.0",
    "wiki/de.2020/3.0.0",
    "bare/only/1.0.0",
]


@pytest.fixture
def data_dir(tmp_path):
    for folder in FOLDERS:
        write_folder(tmp_path / folder)
    (tmp_path / "plain/3.0.0").mkdir()  # As left by a preparation that failed.
    (tmp_path / "plain/4.0.0.incomplete8XKQ").mkdir()
    set_default_config(tmp_path, "en")
    return tmp_path


def set_default_config(data_dir, config):
    (data_dir / "wiki/.config").mkdir(exist_ok=True)
    (data_dir / "wiki/.config/metadata.json").write_text(json.dumps({"default_config_name": config}))


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("plain", "plain/2.0.0"),
        ("plain:1.*.*", "plain/1.10.0"),
        ("plain:*.2.*", "plain/1.2.0"),
        ("plain:1.2.0", "plain/1.2.0"),
        ("wiki", "wiki/en/1.0.0"),
        ("wiki:1.0.0", "wiki/en/1.0.0"),
        ("wiki/de.2020", "wiki/de.2020/3.0.0"),
    ],
)
def test_a_name_leads_to_the_highest_matching_version(data_dir, name, folder):
    assert rio.tfds.builder(name, data_dir=data_dir).data_dir == str(data_dir / folder)


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("mnist", "bare, plain, wiki"),
        ("plain:5.*.*", "1.10.0, 1.2.0"),
        ("wiki/fr", "de.2020, en"),
        ("bare", "only"),
    ],
)
def test_a_missing_dataset_lists_what_is_there(data_dir, name, listed):
    with pytest.raises(FileNotFoundError, match=f"downloads nothing.* holds: {listed}"):
        rio.tfds.load(name, data_dir=data_dir)


def test_a_folder_above_the_dataset_lists_what_is_there(data_dir):
    with pytest.raises(FileNotFoundError, match=r"no dataset_info\.json.* holds: 1\.0\.0"):
        rio.tfds.builder_from_directory(data_dir / "wiki/en")
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        rio.tfds.builder("plain", data_dir=data_dir / "nowhere")


@pytest.mark.parametrize("name", ["plain:1", "plain/../wiki", "wiki/..", "/plain", "", "a/b/c"])
def test_malformed_names(data_dir, name):
    with pytest.raises(ValueError, match="not of the form"):
        rio.tfds.builder(name, data_dir=data_dir)


def test_the_default_config_cannot_lead_outside(data_dir):
    set_default_config(data_dir, "../plain")
    with pytest.raises(ValueError, match=r"metadata\.json: default_config_name"):
        rio.tfds.builder("wiki", data_dir=data_dir)


def test_the_default_data_dir(data_dir, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(data_dir))
    assert rio.tfds.builder("plain").data_dir == str(data_dir / "plain/2.0.0")
    monkeypatch.delenv("TFDS_DATA_DIR")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(data_dir))
    home = write_folder(data_dir / "tensorflow_datasets/plain/1.0.0")
    assert rio.tfds.builder("plain").data_dir == str(home)
