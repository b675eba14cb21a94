import importlib

import pytest

import recordio as rio
from recordio.clusters.input import TableReader, plan_tasks
from recordio.storage.files import expand
from tests.engines import data


def test_large_files_are_cut_and_small_ones_grouped(tmp_path):
    for number, rows in enumerate([data.ROWS[:2], data.ROWS[2:4], data.ROWS[4:100]]):
        data.write(tmp_path / str(number), rows)
    files = expand(tmp_path)
    tasks = plan_tasks(files, 1, 3000)
    assert tasks[0][:2] == files[:2]
    assert all(sum(part.num_bytes for part in parts) <= 3000 for parts in tasks)
    reader = TableReader(None).settle(files, None)
    batches = [batch for parts in tasks for batch in reader.read(parts)]
    assert [row for batch in batches for row in batch.to_pylist()] == data.ROWS[:100]
    assert plan_tasks(files, 100, None) == [files]


def test_sizes_are_estimated_even_if_no_record_fits_in_the_sample(tmp_path):
    files = expand(data.write(tmp_path / "large", [{"video": bytes(2 << 20)}]))
    assert TableReader({"video": rio.FixedLenFeature([], "string")}).column_ratios(files) == {"video": 1}


@pytest.mark.parametrize("adapter", ["ray", "spark", "beam"])
def test_a_missing_engine_is_named(adapter, monkeypatch):
    monkeypatch.setattr("sys.path", [])  # An installed engine must not be imported outside its namespace.
    with pytest.raises(ModuleNotFoundError, match=rf"^recordio\.{adapter} needs \S+: pip install \S+$"):
        importlib.import_module(f"recordio.{adapter}")
