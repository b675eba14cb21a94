"""A small detection dataset: written, read back, decoded and drawn.

The folder keeps the checksums of what the demo put there, so that it replaces those files and no others.
"""

from __future__ import annotations

import hashlib
import io
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from recordio.pipeline.dataset import dataset
from recordio.records.writer import RecordWriter
from recordio.storage.atomic import AtomicFile
from recordio.storage.files import expand, shard_name
from recordio.tasks.detection import TfExampleDecoder
from recordio.tasks.images import save_image
from recordio.tools.convert.job import format_label_map
from recordio.tools.demo import shapes
from recordio.tools.record import open_records
from recordio.tools.view.sheet import draw_sheet

_SHARDS, _RECORDS_A_SHARD, _ON_SHEET = 2, 12, 8
_RECEIPT = ".recordio-demo"


@dataclass
class Demo:
    """`objects` counts each class, and `fields` has each output's dtype and shape in the first record."""

    files: list[str]
    label_map: str
    sheet: str
    records: int
    objects: dict[str, int]
    fields: dict[str, str]


def run_demo(folder: Path) -> Demo:
    shards = {shard_name("shapes", index, _SHARDS): _shard(index) for index in range(_SHARDS)}
    first = open_records(expand(io.BytesIO(next(iter(shards.values())))), limit=_ON_SHEET)
    sheet = save_image(draw_sheet(first, size=shapes.WIDTH).image, "PNG", optimize=True)
    _install(folder, {**shards, "label_map.pbtxt": format_label_map(shapes.CLASSES), "sheet.png": sheet})

    files = [str(folder / name) for name in shards]
    samples = list(dataset(files, transform=TfExampleDecoder(include_mask=True)))
    objects = Counter(shapes.CLASSES[n] for sample in samples for n in sample["groundtruth_classes"].tolist())
    fields = {
        name: "bytes" if isinstance(value, bytes) else f"{value.dtype}{list(value.shape) or ''}"
        for name, value in samples[0].items()
    }
    label_map, sheet_path = str(folder / "label_map.pbtxt"), str(folder / "sheet.png")
    return Demo(files, label_map, sheet_path, len(samples), dict(objects.most_common()), fields)


def _shard(index: int) -> bytes:
    with RecordWriter(buffer := io.BytesIO()) as writer:
        writer.write_many(shapes.draw_record(index * _RECORDS_A_SHARD + n) for n in range(_RECORDS_A_SHARD))
    return buffer.getvalue()


def _install(folder: Path, contents: dict[str, bytes]) -> None:
    receipt = folder / _RECEIPT
    ours = {_checksum(data) for data in contents.values()}
    ours.update(receipt.read_bytes().split() if receipt.exists() else [])
    for path in (folder / name for name in contents):
        if path.is_symlink() or path.is_dir() or (path.exists() and _checksum(path.read_bytes()) not in ours):
            raise FileExistsError(f"{path} exists and is not the demo's; give the demo another folder")
    for name, data in {_RECEIPT: b"\n".join(sorted(ours)) + b"\n", **contents}.items():
        with AtomicFile(folder / name) as file:
            file.write(data)


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
