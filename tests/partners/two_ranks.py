"""Runs every trainer on two ranks, and writes the ids that each rank sees to `rank<n>.json`.

All cases share these processes, since importing the trainers takes longer than running them.
The working folder must hold the records in `data`.
"""

import json
import os
import socket
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from accelerate import Accelerator, DataLoaderConfiguration
from accelerate.data_loader import DataLoaderDispatcher
from lightning.fabric import Fabric
from lightning.fabric.strategies import ModelParallelStrategy as FabricModelParallel
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.strategies import ModelParallelStrategy
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.utils.data import ChainDataset, DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader
from transformers import Trainer, TrainingArguments

import recordio as rio
from recordio.torch import IterableDataset, collate, to_tensors
from tests.partners.lightning_model import Recorder, make_trainer
from tests.pipeline.data import SPEC

ID = {"id": SPEC["id"]}


def shuffled(**options):
    return IterableDataset("data", ID, **{"shuffle": True, "seed": 0} | options)


def first(count, **options):
    return IterableDataset(rio.RecordSource("data", ID)[:count], **options)


def epochs_of(loader, count=2):
    return [[number for batch in loader for number in batch["id"].tolist()] for _ in range(count)]


def prepared(records, dispatch=None, batch_size=4, **options):
    accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(dispatch_batches=dispatch))
    return accelerator.prepare(DataLoader(records, batch_size, **{"collate_fn": collate} | options))


def with_the_users_epoch():
    records = shuffled()
    records.set_epoch(7)
    return epochs_of(prepared(records), 1)


def ending_early():
    loader = prepared(shuffled())
    return [next(iter(loader))["id"].tolist() for _ in range(2)]


def after_a_look(loader):
    if dist.get_rank() == 0:
        next(iter(loader))
    return epochs_of(loader)


def looking_often():
    loader = prepared(shuffled(), False)
    return [next(iter(loader))["id"].tolist() for _ in range(3)]


def plain(records, **options):
    return DataLoader(records, 4, collate_fn=collate, **options)


class InThread(torch.utils.data.IterableDataset):
    def __init__(self, read):
        self.read = read

    def __iter__(self):
        with ThreadPoolExecutor(1) as pool:
            return iter(pool.submit(list, self.read() if callable(self.read) else self.read).result())


def renamed():
    loader = prepared(shuffled())
    with mock.patch.object(loader, "set_epoch"):
        DataLoaderDispatcher.__name__ = "Renamed"
        try:
            return epochs_of(loader)
        finally:
            DataLoaderDispatcher.__name__ = "DataLoaderDispatcher"


def own_batches(count, **options):
    records = first(count, batch_size=4, **options)
    return as_first_rank(prepared(records, batch_size=None, collate_fn=to_tensors))


def lists():
    return as_first_rank(prepared(IterableDataset("data", SPEC)))


def as_first_rank(loader):
    """Dispatch without sending, since the second rank would wait for ever if the first raised."""
    with (
        mock.patch("accelerate.data_loader.broadcast", lambda batch, **_: batch),
        mock.patch("accelerate.data_loader.broadcast_object_list"),
        mock.patch.object(loader.state, "process_index", 0),
    ):
        return [len(batch["id"]) for batch in loader]


def with_mesh(names, give=lambda mesh: None, **options):
    mesh = init_device_mesh("cpu", (1, 2), mesh_dim_names=names)
    return epochs_of(plain(shuffled(shard=give(mesh), **options)))


def fully_sharded():
    model = fully_shard(torch.nn.Linear(2, 2), mesh=init_device_mesh("cpu", (2,)))
    return model and epochs_of(plain(shuffled()))


def fabric():
    strategy = FabricModelParallel(lambda model, _: model, data_parallel_size=1, tensor_parallel_size=2)
    fabric = Fabric(accelerator="cpu", devices=2, strategy=strategy)
    fabric.launch()
    return epochs_of(fabric.setup_dataloaders(plain(shuffled(), num_workers=2)))


def lengths():
    loaders = [
        prepared(first(45), dispatch, 5, num_workers=workers)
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


class Parallel(Recorder):
    def configure_model(self):
        """`ModelParallelStrategy` requires this hook."""


def lightning(records, strategy="ddp", look=False, **options):
    model, loader = Parallel(), plain(records, **options)
    if look and dist.get_rank() == 0:
        next(iter(loader))
    make_trainer(max_epochs=2, devices=2, strategy=strategy).fit(model, loader)
    return list(model.seen.values())


def lightning_resumed():
    """Lightning saves only the first rank's loader, and gives that state to every rank."""
    seen = []
    for checkpoint in (None, "lightning/step=8.ckpt"):
        model, saver = (
            Recorder(),
            ModelCheckpoint("lightning", "{step}", save_top_k=-1, every_n_train_steps=8),
        )
        trainer = make_trainer(
            max_epochs=2, devices=2, strategy="ddp", callbacks=[saver], enable_checkpointing=True
        )
        trainer.fit(model, StatefulDataLoader(shuffled(), 4, collate_fn=collate), ckpt_path=checkpoint)
        seen.append(model.seen[1])
    return seen


def cases(inherited):
    workers = {"num_workers": 2}
    persistent = {"num_workers": 2, "persistent_workers": True}
    spawned = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"}
    each_rank = {"accelerator_config": {"dispatch_batches": False}}
    uneven = rio.RecordSource("data", ID)[:41]
    whole, tensor_parallel = shuffled(shard=(0, 1)), {"data_parallel_size": 1, "tensor_parallel_size": 2}
    return {
        "accelerate": lambda: epochs_of(prepared(shuffled())),
        "accelerate, workers": lambda: epochs_of(prepared(shuffled(), **workers)),
        "accelerate, spawned": lambda: epochs_of(prepared(shuffled(), **spawned)),
        "accelerate, no dispatch": lambda: epochs_of(prepared(shuffled(), False)),
        "accelerate, no dispatch, workers": lambda: epochs_of(prepared(shuffled(), False, **persistent)),
        "accelerate, wrapped": lambda: epochs_of(prepared(ChainDataset([shuffled()]))),
        "accelerate, shard=(0, 1)": lambda: epochs_of(prepared(shuffled(shard=(0, 1)))),
        "not prepared": lambda: epochs_of(DataLoader(inherited, 4, collate_fn=collate, **workers)),
        "a look": lambda: after_a_look(plain(shuffled(), **persistent)),
        "a look, no dispatch": lambda: after_a_look(prepared(shuffled(), False, **workers)),
        "a look, no dispatch, wrapped": lambda: after_a_look(prepared(ChainDataset([shuffled()]), False)),
        "looking often": looking_often,
        "thread": lambda: epochs_of(prepared(InThread(shuffled()))),
        "thread, workers": lambda: epochs_of(prepared(InThread(shuffled()), **workers)),
        "thread, hidden": lambda: epochs_of(prepared(InThread(shuffled))),
        "thread, hidden, cured": lambda: epochs_of(prepared(InThread(lambda: whole))),
        "renamed": renamed,
        "own batches": lambda: own_batches(11),
        "own short batches": lambda: own_batches(11, epochs=2),
        "user's epoch": with_the_users_epoch,
        "ending early": ending_early,
        "lengths": lengths,
        "sharded twice": lambda: epochs_of(prepared(shuffled(shard=(dist.get_rank(), 2))), 1),
        "no seed": lambda: epochs_of(prepared(shuffled(shard=(0, 1), seed=None), False)),
        "short batches": lambda: epochs_of(prepared(first(19), num_workers=3), 1),
        "short batches, cured": lambda: epochs_of(prepared(first(19), drop_last=True, num_workers=3), 1),
        "lists": lists,
        "trainer": hugging_face,
        "trainer, resumed": lambda: hugging_face("checkpoints/checkpoint-8"),
        "trainer, no dispatch": lambda: hugging_face(dataloader_num_workers=2, **each_rank),
        "lightning": lambda: lightning(shuffled()),
        "lightning, workers": lambda: lightning(shuffled(), **persistent),
        "lightning, uneven": lambda: lightning(IterableDataset(uneven, steps_per_epoch="longest"), **workers),
        "lightning, a look": lambda: lightning(shuffled(), look=True, **persistent),
        "lightning, resumed": lightning_resumed,
        # A mesh may outlive its case, so those that hold parts of a model come last.
        "data-parallel mesh": lambda: with_mesh(("tp", "dp_shard")),
        "fully sharded": fully_sharded,
        "mesh": lambda: with_mesh(("dp", "tp")),
        "mesh, given": lambda: with_mesh(("dp", "tp"), lambda mesh: mesh),
        "mesh, group given": lambda: with_mesh(("dp", "tp"), lambda mesh: mesh.get_group("dp")),
        "mesh, no seed": lambda: with_mesh(("dp", "tp"), lambda mesh: mesh["dp"], seed=None),
        "lightning, tensor parallel": lambda: lightning(
            shuffled(), ModelParallelStrategy(**tensor_parallel), **workers
        ),
        "fabric, tensor parallel": fabric,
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
    inherited = shuffled()
    list(DataLoader(inherited, 48, num_workers=1))
    torch.multiprocessing.start_processes(run_rank, (port, inherited), 2, start_method="fork")
