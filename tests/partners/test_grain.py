import grain
import pytest
from absl import flags

import recordio as rio
from tests.pipeline.data import SPEC, TOTAL, write_files


def test_a_source_in_a_map_dataset(tmp_path):
    files = write_files(tmp_path)

    def batches():
        source = rio.RecordSource(files, {"id": SPEC["id"]})
        return iter(grain.MapDataset.source(source).shuffle(seed=1).batch(5).to_iter_dataset())

    first, again = batches(), batches()
    head = next(first)["id"].tolist()
    again.set_state(first.get_state())
    rest = [number for batch in first for number in batch["id"].tolist()]
    assert sorted(head + rest) == list(range(TOTAL)) != head + rest
    assert [number for batch in again for number in batch["id"].tolist()] == rest


def test_batches_keep_ragged_features_and_trailing_zeros(tmp_path):
    files = write_files(
        tmp_path, [3], make=lambda n: rio.serialize_example({"tags": [7] * (n + 1), "b": b"a\0"})
    )
    source = rio.RecordSource(files, {"tags": SPEC["tags"], "b": rio.FixedLenFeature([], "string")})
    batch = grain.MapDataset.source(source).batch(3, batch_fn=source.collate)[0]
    assert (batch["tags"].row_lengths().tolist(), batch["b"].tolist()) == ([1, 2, 3], [b"a\0"] * 3)


def test_a_checkpoint_is_rejected_on_other_files(tmp_path):
    paths = sorted(write_files(tmp_path, [4] * 4).iterdir())

    def loader(*numbers):
        source = rio.RecordSource([paths[number] for number in numbers])
        sampler = grain.samplers.IndexSampler(
            16, grain.sharding.NoSharding(), shuffle=True, num_epochs=1, seed=0
        )
        return iter(grain.DataLoader(data_source=source, sampler=sampler))

    first, again = loader(0, 1, 2, 3), loader(0, 1, 2, 3)
    next(first)
    state = first.get_state()
    again.set_state(state)
    assert list(again) == list(first)
    with pytest.raises(ValueError, match="DataSource in checkpoint does not match"):
        loader(0, 2, 1, 3).set_state(state)


def test_two_hosts_with_worker_processes_see_every_record_in_each_epoch(tmp_path):
    source = rio.RecordSource(write_files(tmp_path, [13, 7, 4]), SPEC)

    def epochs_of(host):
        batches = (
            grain.MapDataset.source(source)
            .shuffle(seed=0)
            .repeat(2)[host::2]
            .batch(4, batch_fn=source.collate)
        )
        stream = batches.to_iter_dataset()
        if host:
            stream = stream.mp_prefetch(grain.MultiprocessingOptions(num_workers=2))
        ids = [number for batch in stream for number in batch["id"].tolist()]
        return ids[:12], ids[12:]

    flags.FLAGS.mark_as_parsed()  # Grain's workers read Abseil flags, which pytest has not parsed.
    first, second = (one + other for one, other in zip(epochs_of(0), epochs_of(1), strict=True))
    assert sorted(first) == sorted(second) == list(range(24))
    assert first != second
