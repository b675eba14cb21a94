"""Finding every damaged range of a file, and saving the records around them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from recordio.errors import CorruptRecordError
from recordio.records.reader import scan
from recordio.records.scanner import Block
from recordio.storage.files import File
from recordio.tools.output import Destination


@dataclass
class Damage:
    """`length` bytes, if that is known, from `offset`. In a compressed file both count inflated bytes."""

    file: str
    record: int | None
    offset: int | None
    length: int | None
    reason: str


@dataclass
class VerifyResult:
    """`records` counts the sound ones."""

    path: str
    records: int = 0
    damage: list[Damage] = field(default_factory=list)


def damage_of(error: CorruptRecordError) -> Damage:
    return Damage(error.path or "", error.record, error.offset, error.length, error.reason)


def verify(file: File) -> VerifyResult:
    verdict = VerifyResult(file.name)
    for _ in _sound_blocks(file, verdict):
        pass
    return verdict


def repair(file: File, destination: Destination) -> VerifyResult:
    """Writes every sound record. A damaged file with none is an error, and nothing is written."""
    verdict = VerifyResult(file.name)

    def salvage() -> Iterator[bytes]:
        for block in _sound_blocks(file, verdict):
            yield from block.records
        if verdict.damage and not verdict.records:
            raise CorruptRecordError(f"no sound record to save: {verdict.damage[0].reason}", path=file.name)

    destination.write(salvage())
    return verdict


def _sound_blocks(file: File, verdict: VerifyResult) -> Iterator[Block]:
    for item in scan(file, recover=True):
        if isinstance(item, Block):
            verdict.records += len(item.records)
            yield item
        else:
            verdict.damage.append(damage_of(item))
