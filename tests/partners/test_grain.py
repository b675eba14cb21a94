import grain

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
