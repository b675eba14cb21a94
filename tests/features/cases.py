"""Seeded random records and specs, in ordinary and unusual wire forms, and exact comparison of results."""

import struct

import numpy as np

import recordio as rio

KEYS = [
    *("a", "ab", "a\0", "", "größe", "label", "image/object/bbox/xmin", "image/object/bbox/ymin"),
    *(f"feature_{n}_of_a_long_family_of_names" for n in range(3)),
    *("k" * n for n in (7, 8, 117, 118, 127, 128, 300)),
    "x" * 2000,
]
DTYPES = ["bytes", "float32", "int64"]
FLOAT_BITS = [0, 0x80000000, 1, 0x7F800000, 0x7FC00001, 0x7F800001, 0xFFFFFFFF, 0x3F800000, 0x0A0A0A0A]


def varint(number, padding=0):
    number %= 1 << 64
    digits = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)] + [0] * padding
    return bytes([digit | 0x80 for digit in digits[:-1]] + digits[-1:])


def field(number, content, padding=0):
    return varint(number << 3 | 2) + varint(len(content), padding) + content


def feature(dtype, values):
    """Floats are given as their bits."""
    if dtype is None:
        return b""
    if dtype == "bytes":
        return field(1, b"".join(field(1, value) for value in values))
    packed = struct.pack(f"<{len(values)}I", *values) if dtype == "float32" else b"".join(map(varint, values))
    return field(DTYPES.index(dtype) + 1, field(1, packed) if values else b"")


def entry(key, value):
    return field(1, field(1, key.encode()) + field(2, value))


def example(*entries):
    return field(1, b"".join(entries))


def random_values(rng, dtype, count):
    if dtype == "int64":
        bits = rng.choice([3, 7, 14, 17, 29, 57, 63])
        edges = [-1, -(2**63), 2**63 - 1, 2**28, 2**56, 0]
        return [rng.choice(edges) if rng.random() < 0.05 else rng.getrandbits(bits) for _ in range(count)]
    if dtype == "float32":
        return [rng.choice(FLOAT_BITS) if rng.random() < 0.2 else rng.getrandbits(32) for _ in range(count)]
    known = [b"", b"\0", b"cat", b"cat\0", b"\x0a\x02\x0a\x00"]
    sizes = [1, 3, 8, 9, 64, 65, 120, 200]
    return [
        rng.choice(known) if rng.random() < 0.6 else rng.randbytes(rng.choice(sizes)) for _ in range(count)
    ]


class Schema:
    """Random keys, specs that read most of them, and records that mismatch with probability `misfit`."""

    def __init__(self, rng, *, sequence=False, keys=KEYS):
        self.rng, self.sequence = rng, sequence
        self.keys = [self._key(key) for key in rng.sample(keys, rng.randint(1, 8))]
        self.list_keys = [self._key(key) for key in rng.sample(keys, rng.randint(1, 3))] if sequence else []
        self.features = {key[0]: self._spec(*key[1:]) for key in self.keys[: rng.randint(1, 8)]}
        lists = {key[0]: self._list_spec(*key[1:]) for key in self.list_keys[: rng.randint(1, 3)]}
        self.lists = lists if sequence else None

    def record(self, misfit=0.0, odd=0.0):
        """With probability `odd` at each level, the wire form is one that ordinary writers never use."""
        rng = self.rng
        entries = [
            self._entry(key, self._feature(dtype, shape, optional and not self.sequence, misfit, odd), odd)
            for key, dtype, shape, optional in self.keys
            if rng.random() >= (0.3 if optional else misfit)
        ]
        rng.shuffle(entries)
        parts = [self._field(1, b"".join(entries), odd)] if entries or rng.random() < 0.5 else []
        entries = []
        for key, dtype, shape, optional in self.list_keys:
            if rng.random() >= (0.3 if optional else misfit):
                count = rng.choice([0, 1, 2, 5])
                steps = [self._feature(dtype, shape, shape is None, misfit, odd) for _ in range(count)]
                entries.append(self._entry(key, b"".join(self._field(1, step, odd) for step in steps), odd))
        rng.shuffle(entries)
        parts += [self._field(2, b"".join(entries), odd)] if entries else []
        if rng.random() < odd:
            parts.insert(rng.randint(0, len(parts)), rng.choice([b"\x18\x01", self.record()]))
        return b"".join(parts)

    def _key(self, key):
        shape = self.rng.choice([None, None, [], [], [1], [2, 3], [40]])
        return key, self.rng.choice(DTYPES), shape, self.rng.random() < 0.4

    def _spec(self, dtype, shape, optional):
        default = {"bytes": b"?\0", "float32": 0.5, "int64": -7}[dtype]
        if shape is None:
            return self.rng.choice([rio.VarLenFeature, rio.RaggedFeature])(dtype)
        if not self.sequence and self.rng.random() < 0.3:
            return rio.FixedLenSequenceFeature(shape[1:], dtype, True, default if optional else None)
        return rio.FixedLenFeature(shape, dtype, [default] * int(np.prod(shape)) if optional else None)

    def _list_spec(self, dtype, shape, optional):
        if shape is None:
            return self.rng.choice([rio.VarLenFeature, rio.RaggedFeature])(dtype)
        return rio.FixedLenSequenceFeature(shape, dtype, optional)

    def _feature(self, dtype, shape, may_lack_kind, misfit, odd):
        rng = self.rng
        count = (
            rng.choice([0, 1, 1, 2, 3, 70]) if shape is None or rng.random() < misfit else int(np.prod(shape))
        )
        if rng.random() < (0.2 if may_lack_kind else misfit):
            return b""
        dtype = rng.choice(DTYPES) if rng.random() < misfit else dtype
        values = random_values(rng, dtype, count)
        if rng.random() >= odd:
            return feature(dtype, values)
        number = DTYPES.index(dtype) + 1
        forms = [
            feature(dtype, values[:1]) + feature(dtype, values[1:]),
            feature(rng.choice(DTYPES), []) + feature(dtype, values),
            feature(dtype, values) + b"\x20\x01",
        ]
        if dtype == "int64":
            forms.append(field(number, b"".join(b"\x08" + varint(value) for value in values)))
            forms.append(field(number, field(1, b"".join(varint(v, rng.choice([0, 1])) for v in values))))
            forms.append(field(number, b"".join(field(1, varint(value)) for value in values)))
        elif dtype == "float32":
            forms.append(field(number, b"".join(struct.pack("<BI", 0x0D, value) for value in values)))
            forms.append(field(number, field(1, struct.pack(f"<{count}I", *values), 1)))
        else:
            forms.append(field(number, b"".join(self._field(1, value, 0.5) for value in values)))
        return rng.choice(forms)

    def _field(self, number, content, odd):
        return field(number, content, self.rng.randint(1, 3) if self.rng.random() < odd else 0)

    def _entry(self, key, value, odd):
        parts = [self._field(1, key.encode(), odd), self._field(2, value, odd)]
        if self.rng.random() < odd:
            parts = self.rng.choice([parts[::-1], parts[:1], parts[1:], [*parts, b"\x18\x01"]])
        return self._field(1, b"".join(parts), odd) * (2 if self.rng.random() < odd else 1)


def damaged(rng, record):
    at = rng.randrange(len(record) + 1)
    byte = bytes([rng.choice([0, 1, 0x0A, 0x12, 0x1A, 0x7F, 0x80, 0xFF, rng.getrandbits(8)])])
    return rng.choice(
        [record[:at], record[:at] + byte + record[at:], *[record[:at] + byte + record[at + 1 :]] * 6]
    )


def exact(value):
    """A form that is equal only for equal types, dtypes, shapes and bits, and that JSON can hold."""
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [exact(item) for item in value]
    if isinstance(value, rio.Ragged):
        return ["ragged", exact(value.values), exact(value.row_splits)]
    if isinstance(value, rio.Sparse):
        return ["sparse", exact(value.indices), exact(value.values), exact(value.dense_shape)]
    if isinstance(value, np.ndarray | np.generic):
        content = exact(value.ravel().tolist()) if value.dtype == object else value.tobytes().hex()
        return [value.dtype.name, list(value.shape) if isinstance(value, np.ndarray) else "scalar", content]
    return None if value is None else value.hex()


def outcome(function, *arguments):
    """The exact result, or "error" for a ParseError."""
    try:
        return exact(function(*arguments))
    except rio.ParseError:
        return "error"


def partitioned_case(rng, sequence=False):
    """Records whose values are cut by random partitions, and the RaggedFeature that reads them."""
    names = ["RowSplits", "RowLengths", "RowStarts", "RowLimits", "ValueRowIds", "UniformRowLength"]
    partitions = [
        getattr(rio.RaggedFeature, name)(2 if name == "UniformRowLength" else f"p{level}")
        for level, name in enumerate(rng.choices(names, k=rng.randint(1, 3)))
    ]

    def row():
        stored, count = {}, rng.randint(1, 3)
        for partition in partitions:
            name = type(partition).__name__
            if name == "UniformRowLength":
                count *= 2
                continue
            lengths = [rng.randint(0, 2) for _ in range(count - 1)] + [rng.randint(1, 2)]
            splits = np.cumsum([0, *lengths])
            forms = [splits, lengths, splits[:-1], splits[1:], np.repeat(np.arange(count), lengths)]
            stored[partition.key], count = forms[names.index(name)], int(splits[-1])
        return stored | {"v": [rng.randrange(100) for _ in range(count)]}

    def steps():
        rows = [row() for _ in range(rng.randint(1, 3))]
        return rio.serialize_sequence_example({}, {key: [step[key] for step in rows] for key in rows[0]})

    records = [steps() if sequence else rio.serialize_example(row()) for _ in range(rng.randint(1, 4))]
    return records, {"x": rio.RaggedFeature("int64", "v", partitions, rng.choice(["int32", "int64"]))}


def sparse_case(rng):
    size = [rng.randint(1, 9) for _ in range(rng.randint(1, 2))]
    keys = [f"i{axis}" for axis in range(len(size))]
    records = []
    for _ in range(rng.randint(1, 4)):
        cells = rng.sample(list(np.ndindex(*size)), rng.randint(0, size[0]))
        stored = {key: [cell[axis] for cell in cells] for axis, key in enumerate(keys)}
        records.append(rio.serialize_example(stored | {"v": [rng.random() for _ in cells]}))
    return records, {"x": rio.SparseFeature(keys, "v", "float32", size, rng.random() < 0.3)}


def comparison_case(rng, number):
    """Records in the ordinary wire form, specs and list specs (or None), of every sort in turn."""
    sort = number % 8
    if sort < 5:
        schema = Schema(rng, sequence=sort >= 3, keys=[key for key in KEYS if 0 < len(key) < 200])
        misfit = rng.choice([0, 0, 0.03])
        return [schema.record(misfit) for _ in range(rng.randint(1, 4))], schema.features, schema.lists
    if sort == 7:
        records, lists = partitioned_case(rng, sequence=True)
        return records, {}, lists
    return *(partitioned_case if sort == 5 else sparse_case)(rng), None


def parse_both_ways(parsers, records, features, lists):
    """The outcome of each record alone, then of the batch, by the functions of `parsers`."""
    if lists is None:
        singles = [outcome(parsers.parse_single_example, record, features) for record in records]
        return [*singles, outcome(parsers.parse_example, records, features)]
    singles = [outcome(parsers.parse_single_sequence_example, record, features, lists) for record in records]
    return [*singles, outcome(parsers.parse_sequence_example, records, features, lists)]
