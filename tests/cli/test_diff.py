import json

import pytest

import recordio as rio
from tests.cli.test_split import save

example, sequence = rio.serialize_example, rio.serialize_sequence_example


def test_key_order_sharding_and_compression_do_not_count(run):
    save("a", [example({"n": n, "x": float("nan")}) for n in range(9)])
    with rio.ShardedWriter("b", max_bytes=150, compression="gzip") as writer:
        writer.write_many(example({"x": float("nan")}) + sequence({"n": n}, {}) for n in range(9))
    assert "the same 9 records, in the same order" in run("diff", "a", "b-*").stdout
    run("reshard", "a", "-o", "c", "--shards", 2)
    assert "--unordered" in run("diff", "a", "c@2", status=1).stdout
    run("diff", "b-*", "c@2", "--unordered")


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        (example({"k": [1, 2]}), example({"k": [1, 3]}), "value 1 is 2 in A and 3 in B"),
        (example({"k": 0.0}), example({"k": -0.0}), "the value is 0.0 in A and -0.0 in B"),
        (example({"k": 1}), example({"k": 1.0}), "the type is int64 in A and float32 in B"),
        (example({"k": 1}), example({"k": [1, 1]}), "the number of values is 1 in A and 2 in B"),
        (example({}), example({"k": 1}), "the feature is only in B"),
        (example({"k": b"x" * 50}), example({"k": b"x" * 50 + b"\0"}), r"51 bytes with b'\x00' at byte 50"),
        (sequence({}, {"k": [1, 2]}), sequence({}, {"k": [1, 5]}), "step 1: the value is 2 in A and 5 in B"),
        (sequence({}, {"k": [1, 2]}), sequence({}, {"k": [1]}), "the number of steps is 2 in A and 1 in B"),
        (b"\xffraw", b"\xffrow", "not part of any feature"),
        (b"\x18\x01", b"\x18\x02", "not part of any feature"),
    ],
    ids=range(10),
)
def test_a_difference_is_named(run, a, b, reason):
    save("a", [b"", a])
    save("b", [b"", b])
    output = run("diff", "a", "b", status=1).stdout
    assert "a, record 1  b, record 1" in output
    assert reason in output
    run("diff", "a", "b", "--unordered", status=1)
    run("diff", "a", "b", "--ignore", "k", status=int("any feature" in reason))


def test_extra_records_and_copies_count(run):
    save("a", [example({"n": n}) for n in (1, 2, 1, 3)])
    save("b", [example({"n": n}) for n in (1, 2, 3)])
    report = json.loads(run("diff", "a", "b", "--unordered", "--json", status=1).stdout)
    extra = {"a": {"path": "a", "record": 2}, "b": None, "key": None, "reason": "the record is only in A"}
    assert report == {"equal": False, "records_a": 4, "records_b": 3, "differing": 1, "differences": [extra]}
    report = json.loads(run("diff", "a", "b", "-n", 1, "--json", status=1).stdout)
    assert (report["differing"], len(report["differences"])) == (2, 1)
