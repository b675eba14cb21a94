"""Numbered records in files of every layout."""

import recordio as rio

SPEC = {"id": rio.FixedLenFeature([], "int64"), "tags": rio.VarLenFeature("int64")}
SIZES = (13, 0, 7, 21, 4)
TOTAL = sum(SIZES)


def example(number):
    return rio.serialize_example({"id": number, "tags": list(range(number % 3 + 1))})


def id_of(record):
    return int(rio.parse_single_example(record)["id"][0])


def write_files(folder, sizes=SIZES, compression=None, make=example):
    first = 0
    for index, size in enumerate(sizes):
        with rio.RecordWriter(folder / f"part{index:04d}", compression=compression) as writer:
            writer.write_many(map(make, range(first, first + size)))
        first += size
    return folder


def ids(files, **options):
    """The id of each element, or a list of them for each batch."""
    return [value["id"].tolist() for value in rio.dataset(files, SPEC, **options)]
