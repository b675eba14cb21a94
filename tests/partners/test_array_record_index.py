import pytest
from array_record.python.array_record_module import ArrayRecordWriter

import recordio as rio
from tests.records.frames import random_records

RECORDS = random_records([0, 70_000, *range(300)])


@pytest.mark.parametrize("codec", ["uncompressed", "zstd:3", "brotli", "snappy"])
@pytest.mark.parametrize(("group_size", "count"), [(1, 302), (7, 302), (65536, 302), (1, 0)])
def test_files_from_the_real_writer(tmp_path, codec, group_size, count):
    writer = ArrayRecordWriter(str(tmp_path / "a"), f"group_size:{group_size},{codec}")
    for record in RECORDS[:count]:
        writer.write(record)
    writer.close()
    assert list(rio.RecordSource(tmp_path)[::-1]) == RECORDS[:count][::-1]
    assert list(rio.read_records(tmp_path)) == RECORDS[:count]
