import pytest
import tensorflow as tf

import recordio as rio
from recordio.records.reader import detect_format
from recordio.storage.files import expand
from tests.records.frames import CODECS, frames, random_records, until_error

RECORDS = [*random_records([0, 5, 40_056, 1_500_000]), *(b"text %d" % i for i in range(3000))]


def tf_read(path, codec):
    return list(tf.data.TFRecordDataset(str(path), (codec or "").upper()).as_numpy_iterator())


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("records", [[], RECORDS], ids=["none", "some"])
def test_each_reads_what_the_other_writes(tmp_path, codec, records):
    with tf.io.TFRecordWriter(str(tmp_path / "theirs"), (codec or "").upper()) as writer:
        for record in records:
            writer.write(record)
    with rio.RecordWriter(tmp_path / "ours", compression=codec) as writer:
        writer.write_many(records)
    assert list(rio.read_records(tmp_path / "theirs")) == records
    assert tf_read(tmp_path / "ours", codec) == records
    if codec is None:
        assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


def test_tensorflows_messages_can_be_written(tmp_path):
    example = tf.train.Example()
    example.features.feature["a"].int64_list.value.append(7)
    with rio.RecordWriter(tmp_path / "a") as writer:
        writer.write(example)
    assert tf.train.Example.FromString(tf_read(tmp_path / "a", None)[0]) == example


@pytest.mark.parametrize(
    ("codec", "data"),
    [
        (None, frames([b"a", b"b"])[:22]),
        (None, frames([b"a"]) + bytes(11)),
        ("gzip", CODECS["gzip"](frames([b"a"]))[:-8]),
        ("zlib", CODECS["zlib"](frames([b"a"])) + b"x"),
    ],
    ids=["cut header", "trailing zeros", "no trailer", "junk after zlib"],
)
def test_damage_that_tensorflow_passes_in_silence(tmp_path, codec, data):
    (tmp_path / "a").write_bytes(data)
    records, error = until_error(tmp_path / "a")
    assert records == tf_read(tmp_path / "a", codec) == [b"a"]
    assert error is not None


def test_a_second_zlib_stream(tmp_path):
    (tmp_path / "a").write_bytes(CODECS["zlib"](frames([b"a"])) + CODECS["zlib"](frames([b"b"])))
    assert tf_read(tmp_path / "a", "zlib") == [b"a"]
    assert list(rio.read_records(tmp_path / "a")) == [b"a", b"b"]


def test_corpus(corpus):
    for file in expand(corpus):
        codec = detect_format(file).replace("plain", "")
        records, error = until_error(file.path)
        if error is None:
            assert records == tf_read(file.path, codec)
        else:
            with pytest.raises(tf.errors.DataLossError):
                tf_read(file.path, codec)
