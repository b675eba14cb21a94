import pytest
import tensorflow as tf

import recordio as rio
import recordio_tf
import recordio_tf as rtf
from tests.records.frames import flip, frames, random_records

RECORDS = random_records([84] * 10 + [900, 0, 5])


def test_parts_give_the_same_records_as_in_the_core(tmp_path):
    (tmp_path / "a").write_bytes(frames(RECORDS))
    (tmp_path / "b").write_bytes(frames([b"whole"]))
    parts = rio.split_files(tmp_path, 400)
    for part in parts:
        assert list(rtf.read_records(part).as_numpy_iterator()) == list(rio.read_records(part))
    assert list(rtf.dataset(parts).as_numpy_iterator()) == [*RECORDS, b"whole"]
    assert sorted(rtf.dataset(parts, shuffle=True).as_numpy_iterator()) == sorted([*RECORDS, b"whole"])


def test_damage_is_reported_by_its_own_part(tmp_path):
    (tmp_path / "a").write_bytes(flip(frames(RECORDS), 150))
    first, second = rio.split_files(tmp_path, 1000)
    assert list(rtf.read_records(second).as_numpy_iterator()) == RECORDS[10:]
    with pytest.raises(tf.errors.DataLossError):
        list(rtf.read_records(first))


def test_parts_can_be_counted_shuffled_and_checkpointed(files, tmp_path):
    def build():
        parts = rio.split_files(files, 100)
        return iter(recordio_tf.dataset(parts, shuffle=True, seed=0, steps_per_epoch="longest"))

    first, second = build(), build()
    seen = [next(first).numpy() for _ in range(5)]
    tf.train.Checkpoint(data=second).read(tf.train.Checkpoint(data=first).write(tmp_path / "state"))
    assert sorted(seen + [record.numpy() for record in second]) == sorted(rio.read_records(files))
