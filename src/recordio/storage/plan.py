"""The plan file that makes the many renames of a shard set act as one step.

`.<name>.publishing` lies beside the shards. It is written once every new shard is complete, and removed after
the last rename. While it exists, readers reject the set, and any process can carry out the rest of the plan.

    {"version": 1, "shards": [move, ...], "sidecars": [move, ...], "remove": [name, ...]}

Paths are relative to the file's folder, so the folder can be moved or mounted elsewhere.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import NamedTuple

from recordio.errors import printable
from recordio.parallel.ordered import map_files
from recordio.storage.locks import sync_folder
from recordio.storage.stores import LOCAL, Store

PLAN_SUFFIX = ".publishing"
_VERSION = 1


def plan_path(prefix: str) -> str:
    name = os.path.basename(prefix)
    return f"{prefix.removesuffix(name)}.{name}{PLAN_SUFFIX}"


class Move(NamedTuple):
    """One rename. `size` is that of the staged file, and `replaces` is the version of the old one."""

    staged: str
    final: str
    size: int | None
    replaces: str | None


class LostShardError(FileNotFoundError):
    """A plan cannot be carried out, because a file that it needs has been deleted."""


@dataclass(frozen=True)
class RenamePlan:
    """The renames and removals that replace the shards of `prefix`."""

    store: Store
    prefix: str
    shards: list[Move]
    sidecars: list[Move]
    remove: list[str]

    def __post_init__(self) -> None:
        # A stored plan may have come with a download, and a new one is made from a store's listing. Neither
        # may name its own folder or reach outside it.
        for name in self.remove + [name for move in self.shards + self.sidecars for name in move[:2]]:
            if os.path.splitdrive(name)[0] or {"", ".", ".."} & set(name.replace(os.sep, "/").split("/")):
                raise ValueError(f"{name!r} is not the name of a file in the shards' folder")

    @classmethod
    def load(cls, store: Store, prefix: str) -> RenamePlan | None:
        """Return the plan that is waiting to be finished, or None."""
        path = plan_path(prefix)
        try:
            with store.open(path) as file:
                content = json.load(file)
            if content["version"] != _VERSION:
                raise ValueError(f"it has version {content['version']!r}")
            shards, sidecars = ([Move(*move) for move in content[key]] for key in ("shards", "sidecars"))
            return cls(store, prefix, shards, sidecars, list(content["remove"]))
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(printable(f"{store.shown(path)} is not a valid plan: {error}")) from error

    def serialize(self) -> bytes:
        content = {"shards": self.shards, "sidecars": self.sidecars, "remove": self.remove}
        return json.dumps({"version": _VERSION, **content}).encode()

    def path(self, name: str) -> str:
        return self.prefix.removesuffix(os.path.basename(self.prefix)) + name

    def require_replaceable(self) -> None:
        """Raise PermissionError if a program holds an old file, so that the renames would stop half way."""
        finals = [move.final for move in self.shards + self.sidecars if move.staged != move.final]
        self.store.require_replaceable(map(self.path, finals + self.remove))

    def waiting(self, moves: list[Move]) -> list[Move]:
        """Return those of `moves` whose file still has its staged name."""
        moves = [move for move in moves if move.staged != move.final]
        found = map_files(
            lambda move: self.store.info(self.path(move.staged)), moves, self.store is not LOCAL
        )
        return [move for move, entry in zip(moves, found, strict=True) if entry]

    def carry_out(self) -> None:
        """Do whatever is left of the plan. This may be interrupted and repeated at any point."""
        moves = self.sidecars + self.shards
        waiting = self.waiting(moves)
        for move in set(moves) - set(waiting):
            entry = self.store.info(self.path(move.final))
            if entry is None or entry.size != move.size or entry.version == move.replaces:
                staged, final = (self.store.shown(self.path(name)) for name in move[:2])
                message = f"{staged} was to become {final}, but has been deleted; write the shards again"
                raise LostShardError(printable(message))
        self._sync()
        # Other programs do not know the plan file. With the last shard absent until the end, they see a gap
        # instead of a complete set that is half old and half new.
        if len(self.shards) > 1 and self.shards[-1] in waiting:
            self.store.remove(self.path(self.shards[-1].final))
        for move in waiting:
            self.store.rename(self.path(move.staged), self.path(move.final))
        for name in self.remove:
            self.store.remove(self.path(name))
        self._sync()
        self.store.remove(plan_path(self.prefix))

    def _sync(self) -> None:
        """Keep the steps before this in order with those after it, even if the power is cut."""
        if self.store is LOCAL:
            sync_folder(os.path.dirname(self.prefix))
