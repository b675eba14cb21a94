import itertools
import pickle

import numpy as np
import pytest

from recordio.records.payloads import Payloads, Spans, concatenate, flatten

RECORDS = [b"%d" % i * 9 for i in range(7)]


def lying_in_blocks(gap):
    def block(records):
        starts = np.arange(len(records)) * (9 + gap) + gap
        return Payloads([Spans(b"".join(b"-" * gap + record for record in records), starts, starts + 9)])

    return concatenate(map(block, (RECORDS[:3], [], RECORDS[3:4], RECORDS[4:])))


def test_they_index_and_slice_as_a_list_does():
    payloads = lying_in_blocks(2)
    assert [payloads[i] for i in range(-7, 7)] == RECORDS * 2
    for part in itertools.starmap(slice, itertools.product(range(-1, 9), range(-1, 9), range(1, 6))):
        assert (list(payloads[part]), len(payloads[part])) == (RECORDS[part], len(RECORDS[part]))
    assert concatenate([payloads, [b"x"]]) == [*RECORDS, b"x"]
    assert pickle.loads(pickle.dumps(payloads)) == RECORDS


@pytest.mark.parametrize(
    "records", [RECORDS, [], lying_in_blocks(2), lying_in_blocks(2)[1:], lying_in_blocks(999)]
)
def test_flatten(records):
    spans = flatten(records, b"end")
    assert list(Payloads([spans])) == list(records)
    assert spans.data.endswith(b"end")
    assert len(spans.data) < 100
