"""Turns a command's FILES into record files, with the metadata of a TensorFlow Datasets (TFDS) folder."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

from recordio.errors import RecordWarning
from recordio.storage.files import File, survey
from recordio.storage.folder import Folder
from recordio.storage.matching import Match, record_files_below
from recordio.storage.paths import unmixed
from recordio.storage.prepared import INFO_FILE
from recordio.storage.stores import StorageOptions
from recordio.tfds import DatasetBuilder
from recordio.tfds.values import decode_example


@dataclass
class Inputs:
    """The files that a command reads.

    Attributes:
        match: What the names mean, and what is wrong with that.
        dataset: The folder of a TFDS dataset's metadata, if that dataset is the only input.
        builder: That dataset, if its features can be read.
        folder: The path or URL of that dataset's folder, spelled as the user spelled it.
        split: The split expression that selected `files`, if there was one.
    """

    match: Match
    dataset: Folder | None = None
    builder: DatasetBuilder | None = None
    folder: str = ""
    split: str | None = None

    @property
    def files(self) -> list[File]:
        """The record files that exist. A TFDS shard knows how many records it should hold."""
        return self.match.files

    @property
    def missing(self) -> list[str]:
        """The names of absent shards: gaps in a shard set, and files that TFDS metadata lists."""
        return self.match.missing

    def has_split(self, expression: str) -> bool:
        """Return whether `expression` names one of the TFDS dataset's splits, or a slice of one."""
        return self.builder is not None and expression.partition("[")[0] in self.builder.info.splits

    def require_records(self) -> None:
        """Raise unless there are files to read, and no shard is missing."""
        self.match.require_whole()
        if not self.files:
            raise ValueError(
                f"there are no records in {self.folder}" + f", split {self.split}" * bool(self.split)
            )

    def unlisted_files(self) -> list[File]:
        """Find the other record files in the TFDS folders: other formats, other versions and strays."""
        listed = {file.path for file in self.files}
        folders = [named for named, _ in self.match.prepared]
        files = [File.listed(f.store, entry) for f in folders for entry in record_files_below(f)]
        return sorted((file for file in files if file.path not in listed), key=lambda file: file.path)


def find_inputs(
    paths: Sequence[str | IO[bytes]],
    storage_options: StorageOptions = None,
    split: str | None = None,
    *,
    as_is: bool = False,
) -> Inputs:
    """Expand `paths`. Absent shards are listed in the result, for the command to report or reject.

    With `as_is`, the files that are there are taken, and nothing is said about any others.

    Raises:
        FileNotFoundError: A path matches nothing.
        ValueError: The paths are ambiguous, or `split` is invalid or is not for one TFDS folder.
    """
    inputs = Inputs(survey(paths, storage_options, from_shell=True), split=split)
    if len(paths) == 1 and inputs.match.prepared:
        _add_dataset(inputs, str(paths[0]))
    elif split is not None:
        raise ValueError(f"a split needs one TensorFlow Datasets folder, which holds a {INFO_FILE}")
    if as_is:
        inputs.match = Match(inputs.files)
    inputs.match.require_unambiguous()
    return inputs


def _add_dataset(inputs: Inputs, path: str) -> None:
    named, folder = inputs.match.prepared[0]
    inputs.dataset = folder
    below = folder.path.removeprefix(named.path).replace(os.sep, "/").strip("/")
    first, mark, rest = path.partition("::") if "://" in path.partition("::")[0] else (path, "", "")
    inputs.folder = unmixed(f"{first.rstrip('/' + os.sep)}/{below}{mark}{rest}") if below else path
    try:
        inputs.builder = DatasetBuilder(folder, decode_example)
    except (ValueError, FileNotFoundError) as error:
        if inputs.split is not None:
            raise
        # The shards and their counts are still those of the metadata, so every record is read.
        warnings.warn(f"ignored the folder's features: {error}", RecordWarning, stacklevel=2)
        return
    if inputs.split is not None:
        inputs.match = Match([], strays=inputs.match.strays)
        inputs.match.files = inputs.builder.files(inputs.split, missing=inputs.match.missing)
