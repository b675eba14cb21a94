"""Input for a language model: a weighted mix of token files, cut into windows, resumed from a checkpoint."""

import itertools
import json
import tempfile
from pathlib import Path

import numpy as np

import recordio as rio

CONTEXT = 32
FEATURES = {"tokens": rio.VarLenFeature("int64")}
WEIGHTS = {"web": 0.6, "code": 0.3, "books": 0.1}


def write_corpora(folder):
    """Write random documents. The tokens of corpus `k` lie between 1000 * k and 1000 * (k + 1)."""
    rng = np.random.default_rng(0)
    for k, name in enumerate(WEIGHTS):
        with rio.ShardedWriter(folder / name, num_shards=2, compression="gzip") as writer:
            for length in rng.integers(10, 400, size=50):
                writer.write(rio.serialize_example({"tokens": 1000 * k + rng.integers(1000, size=length)}))


def windows(document):
    """Yield each whole window of a document, with targets that are one token ahead of the inputs."""
    tokens = document["tokens"]
    for start in range(0, len(tokens) - CONTEXT, CONTEXT):
        window = tokens[start : start + CONTEXT + 1]
        yield {"inputs": window[:-1], "targets": window[1:]}


def batches(folder, rank=0, world_size=1):
    corpora = [
        rio.dataset(
            folder / f"{name}@2",
            FEATURES,
            flat_map=windows,
            shuffle_buffer=64,  # Separates the windows of one document.
            shuffle=True,
            seed=0,
            shard=(rank, world_size),
            epochs=None,
        )
        for name in WEIGHTS
    ]
    return rio.mix(corpora, WEIGHTS.values(), seed=0, batch_size=16)


def train(folder, steps):
    """Take `steps` more steps, from the checkpoint if there is one. Return the inputs that were seen."""
    iterator, checkpoint = iter(batches(folder)), folder / "checkpoint.json"
    if checkpoint.exists():
        iterator.load_state_dict(json.loads(checkpoint.read_text()))
    seen = [batch["inputs"] for batch in itertools.islice(iterator, steps)]  # A model would train here.
    checkpoint.write_text(json.dumps(iterator.state_dict()))
    return seen


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_corpora(folder)
        interrupted = np.stack(train(folder, 25) + train(folder, 35))
        unbroken = np.stack([batch["inputs"] for batch in itertools.islice(batches(folder), 60)])
    shares = np.bincount(interrupted.ravel() // 1000) / interrupted.size
    print("share of each corpus:", dict(zip(WEIGHTS, shares.round(1).tolist(), strict=True)))
    print("the resumed run equals an unbroken one:", np.array_equal(interrupted, unbroken))
