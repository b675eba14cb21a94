"""Runs every trainer on two ranks, and writes the ids that each rank sees to `rank<n>.json`.

All cases share these processes, since importing the trainers takes longer than running them.
The working folder must hold the records in `data`.
"""

import json
import os
import socket
import sys
import warnings
from pathlib import Path

import torch
import torch.distributed as dist
from accelerate import Accelerator, DataLoaderConfiguration
from torch.utils.data import ChainDataset, DataLoader
from transformers import Trainer, TrainingArguments

import recordio as rio
from recordio.torch import IterableDataset, collate
from tests.partners.lightning_model import Recorder, make_trainer
from tests.pipeline.data import SPEC

ID = {"id": SPEC["id"]}


def shuffled(**options):
    return IterableDataset("data", ID, **{"shuffle": True, "seed": 0} | options)


def epochs_of(loader, count=2):
    return [[number for batch in loader for number in batch["id"].tolist()] for _ in range(count)]


def prepared(records, dispatch=None, batch_size=4, **options):
    accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(dispatch_batches=dispatch))
    return accelerator.prepare(DataLoader(records, batch_size, collate_fn=collate, **options))


def with_the_users_epoch():
    records = shuffled()
    records.set_epoch(7)
    return epochs_of(prepared(records), 1)


def ending_early():
    loader = prepared(shuffled(reshuffle_each_iteration=True), False)
    return [next(iter(loader))["id"].tolist() for _ in range(2)]


def lengths():
    loaders = [
        prepared(IterableDataset(rio.RecordSource("data", ID)[:45]), dispatch, 5, num_workers=workers)
        for dispatch in (True, False)
        for workers in (0, 2)
    ]
    return [[len(loader), sum(1 for _ in loader)] for loader in loaders]


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.seen = []

    def forward(self, id):
        self.seen += id.tolist()
        return {"loss": self.weight * len(id)}


def hugging_face(checkpoint=None, **options):
    arguments = TrainingArguments(
        "checkpoints",
        use_cpu=True,
        num_train_epochs=2,
        per_device_train_batch_size=4,
        save_steps=8,
        report_to="none",
        disable_tqdm=True,
        **options,
    )
    model = Model()
    Trainer(model, arguments, data_collator=collate, train_dataset=shuffled()).train(checkpoint)
    dist.barrier()
    return [model.seen[:24], model.seen[24:]]


def lightning(records, **options):
    model = Recorder()
    trainer = make_trainer(max_epochs=2, devices=2, strategy="ddp")
    trainer.fit(model, DataLoader(records, 4, collate_fn=collate, **options))
    return list(model.seen.values())


def cases(inherited):
    workers = {"num_workers": 2}
    persistent = {"num_workers": 2, "persistent_workers": True}
    spawned = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"}
    each_rank = {"accelerator_config": {"dispatch_batches": False}}
    uneven = rio.RecordSource("data", ID)[:41]
    return {
        "accelerate": lambda: epochs_of(prepared(shuffled())),
        "accelerate, workers": lambda: epochs_of(prepared(shuffled(), **workers)),
        "accelerate, spawned": lambda: epochs_of(prepared(shuffled(), **spawned)),
        "accelerate, no dispatch": lambda: epochs_of(prepared(shuffled(), False)),
        "accelerate, no dispatch, workers": lambda: epochs_of(prepared(shuffled(), False, **persistent)),
        "accelerate, wrapped": lambda: epochs_of(
            prepared(ChainDataset([shuffled(reshuffle_each_iteration=True)]))
        ),
        "accelerate, shard=(0, 1)": lambda: epochs_of(prepared(shuffled(shard=(0, 1)))),
        "not prepared": lambda: epochs_of(DataLoader(inherited, 4, collate_fn=collate, **workers)),
        "user's epoch": with_the_users_epoch,
        "ending early": ending_early,
        "lengths": lengths,
        "sharded twice": lambda: epochs_of(prepared(shuffled(shard=(dist.get_rank(), 2))), 1),
        "no seed": lambda: epochs_of(prepared(shuffled(shard=(0, 1), seed=None), False)),
        "short batches": lambda: epochs_of(prepared(shuffled(), batch_size=5, **workers), 1),
        "lists": lambda: epochs_of(prepared(IterableDataset("data", SPEC, filter=lambda e: e["id"] < 2)), 1),
        "trainer": hugging_face,
        "trainer, resumed": lambda: hugging_face("checkpoints/checkpoint-8"),
        "trainer, no dispatch": lambda: hugging_face(dataloader_num_workers=2, **each_rank),
        "lightning": lambda: lightning(shuffled()),
        "lightning, workers": lambda: lightning(shuffled(), **persistent),
        "lightning, uneven": lambda: lightning(IterableDataset(uneven, steps_per_epoch="longest"), **workers),
    }


def run_rank(rank, port, inherited):
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    torch.manual_seed(0)  # Gives the workers of both ranks the same seeds.
    Accelerator(cpu=True)
    results = {}
    for name, case in cases(inherited).items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                results[name] = {"ids": case()}
            except ValueError as error:
                results[name] = {"error": str(error)}
        results[name]["warnings"] = "\n".join(str(warning.message) for warning in caught)
    Path(f"rank{rank}.json").write_text(json.dumps(results))
    dist.destroy_process_group()


def main():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    # The ranks inherit a dataset that already shares its epoch with workers, and must not share it too.
    inherited = shuffled(reshuffle_each_iteration=True)
    list(DataLoader(inherited, 48, num_workers=1))
    torch.multiprocessing.start_processes(run_rank, (port, inherited), 2, start_method="fork")
