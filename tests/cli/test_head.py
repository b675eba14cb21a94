import json
import struct

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, struct_pb2

import recordio as rio
from recordio.features.wire import field_head
from recordio.records.varint import varint
from tests.tools.helpers import write

FILE = descriptor_pb2.FileDescriptorProto(
    name="a.proto",
    message_type=[{"name": "Pet", "field": [{"name": "age", "number": -5, "type": "TYPE_INT32"}]}],
)


def rows(result):
    return [line.split() for line in result.stdout.splitlines()[1:]]


def nested(number, content):
    return field_head(number, len(content)) + content


def test_an_unknown_message_is_outlined_by_field_number(run):
    write("a", [FILE.SerializeToString() + b"\x31" + struct.pack("<d", 2.5) + b"\x38\x01\x38\x02"])
    assert rows(run("head", "a")) == [
        ["1", "bytes", '"a.proto"'],
        ["4", "message"],
        ["1", "bytes", '"Pet"'],
        ["2", "message"],
        ["1", "bytes", '"age"'],
        ["3", "integer", "-5"],
        ["5", "integer", "5"],
        ["6", "double", "2.5"],
        ["7", "integer[2]", "1,", "2"],
    ]


def test_a_deep_or_wide_message_gives_a_short_outline(run):
    deep = b"\x08\x01"
    for _ in range(2000):
        deep = nested(3, deep)
    write("a", [deep, b"".join(varint(number << 3) + b"\x01" for number in range(3, 5000))])
    assert len(run("head", "a").stdout.splitlines()) < 100


def test_a_message_class_names_the_fields(run):
    write("a", [FILE.SerializeToString()])
    option = ["--message", "google.protobuf.descriptor_pb2:FileDescriptorProto"]
    assert ["5", "type", "enum", "TYPE_INT32"] in rows(run("head", "a", *option))
    assert (
        json.loads(run("head", "a", "--json", *option).stdout)[0]["values"]["message_type"][0]["name"]
        == "Pet"
    )
    write("b", [b"\xff"])
    assert "b, record 0: the payload is not a" in run("head", "b", *option, status=1).stderr


def test_a_map_field_shows_its_entries(run):
    write("a", [struct_pb2.Struct(fields={"big": struct_pb2.Value(bool_value=True)}).SerializeToString()])
    found = rows(run("head", "a", "--message", "google.protobuf.struct_pb2:Struct"))
    assert (found[1], found[3]) == (["1", "key", "bytes", '"big"'], ["4", "bool_value", "bool", "True"])


@pytest.mark.parametrize("name", ["absent:Class", "json:loads"])
def test_a_bad_message_class_is_a_usage_error(run, name):
    write("a", [b""])
    assert name in run("head", "a", "--message", name, status=2).stderr


def test_tensorboard_events_are_named(run):
    wall_time = b"\x09" + struct.pack("<d", 1.6e9)
    value = nested(1, b"loss") + nested(8, rio.serialize_tensor(np.float32(-0.25)))
    write(
        "a", [wall_time + nested(3, b"brain.Event:2"), wall_time + b"\x10\x07" + nested(5, nested(1, value))]
    )
    assert all(text in run("head", "a").stdout for text in ("TensorBoard event", '"loss"', "-0.25"))
    assert "TensorBoard events" in run("inspect", "a").stdout
    events = json.loads(run("inspect", "a", "--json").stdout)["tensorboard_events"]
    assert events == {"steps": {"min": 7, "max": 7}, "tags": {"loss": 1}}
