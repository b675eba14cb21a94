"""`recordio repair`, `recordio index` and `recordio reshard`."""

from __future__ import annotations

import random
from contextlib import closing
from typing import Any

import click

from recordio.cli import options
from recordio.cli.commands.check import show_damage
from recordio.cli.terminal import counted, files_text, progress, say, show_json, watching
from recordio.records.index import build_index, index_path, require_plain
from recordio.records.reader import read_records
from recordio.tools import damage
from recordio.tools.output import OverwritePolicy
from recordio.tools.reshard import shuffled


@click.command()
@click.argument("path", metavar="FILE")
@click.option("-o", "--output", required=True, help="The file to write.")
@options.compression
@options.force
@options.common
def repair(
    path: str, output: str, compression: str, force: bool, as_json: bool, storage: dict[str, Any]
) -> None:
    """Save every sound record, and say what was lost.

    \b
    Example:
      recordio repair broken.tfrecord -o saved.tfrecord
    """
    found = options.find_files([path], storage)
    if len(found) > 1:
        raise click.UsageError(f"{path} names {len(found)} files; repair takes one.")
    with watching("Repairing", found) as files:
        verdict = damage.repair(
            files[0], options.destination(output, OverwritePolicy(files, force, storage), compression)
        )
    if as_json:
        show_json({"output": output, **vars(verdict)})
        return
    lost = "Nothing was damaged."
    if verdict.damage:
        show_damage(verdict.damage)
        say()
        amount = counted(sum(entry.length or 0 for entry in verdict.damage), "byte")
        if any(entry.length is None for entry in verdict.damage):
            amount = "an unknown number of bytes"
        lost = f"Lost {amount} in {counted(len(verdict.damage), 'range')}."
    say(f"Saved {counted(verdict.records, 'record')} to {output}. {lost}")


@click.command()
@options.paths
@click.option("-o", "--index-dir", metavar="FOLDER", help="Where indexes go.  [default: beside each file]")
@options.force
@options.common
def index(
    paths: list[str], index_dir: str | None, force: bool, as_json: bool, storage: dict[str, Any]
) -> None:
    """Write a DALI index for each file, for random access.

    \b
    Example:
      recordio index "data/train-*"
    """
    files = options.find_files(paths, storage)
    guard = OverwritePolicy(files, force, storage)
    targets = {index_path(file, index_dir): file for file in files}
    for file in files:
        if (other := targets[target := index_path(file, index_dir)]).path != file.path:
            raise click.UsageError(f"{file.name} and {other.name} would share the index {target}.")
        require_plain(file)
        guard.check(target)
    with progress("Indexing", len(targets)) as advance:
        for file in targets.values():
            build_index(file, index_dir=index_dir, storage_options=storage)
            advance(1)
    if as_json:
        show_json({"indexes": list(targets)})
    else:
        say(f"Wrote {files_text(list(targets))}.")


@click.command()
@options.paths
@click.option("-o", "--output", required=True, help="One file or, with --shards or --shard-size, a prefix.")
@options.layout
@click.option(
    "--shuffle", is_flag=True, help="Mix all records uniformly, using disk for what memory cannot hold."
)
@options.seed
@click.option(
    "--temp-dir",
    type=click.Path(exists=True, file_okay=False),
    help="Room for an uncompressed copy while shuffling.  [default: the system's]",
)
@options.force
@options.common
def reshard(
    paths: list[str],
    output: str,
    shuffle: bool,
    seed: int,
    temp_dir: str | None,
    force: bool,
    as_json: bool,
    storage: dict[str, Any],
    **layout: Any,
) -> None:
    """Split, merge, shuffle, compress or decompress. Records stay as they are.

    \b
    Examples:
      recordio reshard all.tfrecord.gz -o data/train --shards 16 --shuffle
      recordio reshard "data/train-*" -o merged.tfrecord.gz
    """
    with watching("Reading", options.find_files(paths, storage)) as files:
        destination = options.destination(output, OverwritePolicy(files, force, storage), **layout)
        if shuffle:
            with closing(shuffled(read_records(files), random.Random(seed), temp_dir)) as records:
                written = destination.write(records)
        else:
            written = destination.write(read_records(files))
    if as_json:
        show_json(written)
    else:
        say(f"Wrote {counted(written.records, 'record')} to {files_text(written.files)}.")
