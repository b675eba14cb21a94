import random
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import recordio as rio
from recordio.features.parsing import column_reader
from tests.features.cases import comparison_case, entry, exact, example, feature, outcome, parse_both_ways
from tests.tf.features import oracle


@pytest.mark.parametrize("number", range(160))
def test_random_records_and_specs_give_what_tensorflow_gives(number, monkeypatch):
    case = comparison_case(random.Random(1000 + number), number)
    expected = parse_both_ways(oracle, *case)
    for few in (0, 1 << 30):  # batches through the columnar reader, then through protobuf
        monkeypatch.setattr(column_reader, "_FEW", few)
        assert parse_both_ways(rio, *case) == expected


def test_tensorflows_own_specs_are_accepted():
    for number in range(24):
        records, features, lists = comparison_case(random.Random(number), number)
        theirs = [
            part and {key: oracle.tf_spec(spec) for key, spec in part.items()} for part in (features, lists)
        ]
        assert parse_both_ways(rio, records, *theirs) == parse_both_ways(rio, records, features, lists)


def test_tensorflows_shapes_and_tensors_are_accepted_in_specs():
    spec = {"a": tf.io.FixedLenFeature(tf.TensorShape([2]), tf.float32, tf.constant([1.0, 2.0]))}
    assert exact(rio.parse_single_example(b"", spec)) == exact({"a": np.float32([1, 2])})


def test_one_record_given_to_the_sequence_batch_parser():
    record = rio.serialize_sequence_example({"c": 1}, {"x": [[1, 2], [3, 4]]})
    specs = {"c": rio.FixedLenFeature([], "int64")}, {"x": rio.FixedLenSequenceFeature([2], "int64")}
    assert exact(rio.parse_sequence_example(record, *specs)) == exact(
        oracle.parse_sequence_example(record, *specs)
    )


def test_a_last_entry_with_no_kind_hides_the_earlier_one_only_here():
    record = example(entry("a", feature("int64", [5])), entry("a", b""))
    spec = {"a": rio.FixedLenFeature([], "int64", -1)}
    assert oracle.parse_single_example(record, spec) == {"a": 5}
    assert rio.parse_single_example(record, spec) == {"a": -1}


def test_garbage_in_an_unread_feature_is_rejected_only_here():
    record = example(entry("a", feature("int64", [5])), entry("b", b"\x1a\x09"))
    spec = {"a": rio.FixedLenFeature([], "int64")}
    assert oracle.parse_single_example(record, spec) == {"a": 5}
    assert outcome(rio.parse_single_example, record, spec) == "error"


def test_a_list_in_two_runs_is_read_whole_only_here():
    record = example(entry("a", feature("int64", [1]) + feature("int64", [2])))
    spec = {"a": rio.VarLenFeature("int64")}
    assert oracle.parse_single_example(record, spec)["a"].tolist() == [1]
    assert rio.parse_single_example(record, spec)["a"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "name",
    [
        "det_masks-00000-of-00001",
        "det_datumaro_roboflow.tfrecord",
        "ex_gdmix_sparse.tfrecord",
        "ex_lite_images.tfrecord",
        "ex_scio_taxi.tfrecords.gz",
        "ex_tfx_taxi.gz",
        "ex_torchdata.tfrecord",
        "validation-00000-of-00002",
        "seq_audioset.tfrecord",
        "seq_torchdata.tfrecord",
    ],
)
def test_real_files_give_what_tensorflow_gives(corpus, name):
    records = list(rio.read_records(corpus / name))
    sequence = name.startswith("seq")
    specs = (
        rio.infer_sequence_features(corpus / name) if sequence else (rio.infer_features(corpus / name), None)
    )
    ours = parse_both_ways(rio, records[:8], *specs)
    assert "error" not in ours
    assert ours == parse_both_ways(oracle, records[:8], *specs)
    if not sequence:
        assert exact(rio.parse_example(records, specs[0])) == exact(oracle.parse_example(records, specs[0]))


@pytest.mark.parametrize("imports", ["recordio, tensorflow", "tensorflow, recordio"])
def test_loads_beside_tensorflow_in_either_order(imports):
    code = f"""import {imports}
theirs = tensorflow.train.Example.FromString(recordio.serialize_example({{"a": 7}}))
print(recordio.Example.FromString(theirs.SerializeToString()).features.feature["a"].int64_list.value)"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[7]\n"
