"""Our Riegeli code against array-record, which wraps the C++ library."""

import io
import random

import pytest
from array_record.python.array_record_module import ArrayRecordWriter

import recordio as rio
from recordio.records.riegeli import framing, write_records

RECORDS = list(map(random.Random(0).randbytes, [*range(70), 70_000, 0, 140_000]))


def theirs(tmp_path, records, options):
    path = tmp_path / "theirs.array_record"
    writer = ArrayRecordWriter(str(path), options)
    for record in records:
        writer.write(record)
    writer.close()
    return path.read_bytes()


def read(data):
    return list(rio.read_records(io.BytesIO(data)))


@pytest.mark.parametrize("codec", ["uncompressed", "brotli", "zstd"])
@pytest.mark.parametrize(
    ("records", "group_size"), [(RECORDS, 1), (RECORDS, 50), ([], 1), ([b""] * 65_480, 65_480)]
)
def test_we_read_their_records_and_frame_their_chunks_alike(tmp_path, codec, records, group_size):
    data = theirs(tmp_path, records, f"{codec},group_size:{group_size}")
    assert read(data + data) == records + records
    chunks = framing.chunks(io.BytesIO(data).read)
    assert (
        b"".join(framing.frame(c.start, c.kind, c.data, c.num_records, c.decoded_size) for c in chunks)
        == data
    )


def test_our_file_is_theirs_without_the_index(tmp_path):
    ours = io.BytesIO()
    write_records(ours.write, RECORDS)
    assert ours.tell() > 210_000
    assert theirs(tmp_path, RECORDS, "uncompressed,group_size:1000").startswith(ours.getvalue())


def test_transposed_chunks_are_unsupported(tmp_path):
    with pytest.raises(rio.UnsupportedFormatError, match="transposed"):
        read(theirs(tmp_path, RECORDS, "transpose"))


def test_snappy_chunks_are_read(tmp_path):
    assert read(theirs(tmp_path, RECORDS, "snappy")) == RECORDS
