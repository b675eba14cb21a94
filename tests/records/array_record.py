"""Writes ArrayRecord files for the core's tests. tests/partners uses the real writer."""

from recordio.records.riegeli.framing import BLOCK, frame
from recordio.records.riegeli.simple import pack
from recordio.records.varint import varint


def array_record(records, group_size=1, edit_entries=list):
    data, entries = bytearray(frame(0, b"s")), []

    def add(group):
        data.extend(frame(len(data), b"r", pack(group), len(group), sum(map(len, group))))

    def pad():
        data.extend(frame(len(data), b"p", bytes(-(len(data) + 40) % BLOCK)))

    for at in range(0, len(records), group_size):
        group = records[at : at + group_size]
        entries.append((len(data), sum(map(len, group)), len(group)))
        add(group)
    footer = len(data)
    add([b"\n\0", *(b"\x08%b\x10%b\x18%b" % tuple(map(varint, entry)) for entry in edit_entries(entries))])
    pad()
    add([b"\x08" + varint(footer) + b"\x10" + varint(0x71930E704FDAE05E)] * 3)
    pad()
    return bytes(data)
