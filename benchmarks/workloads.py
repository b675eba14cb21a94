"""What is measured, who takes part, and the ratio to reach."""

from dataclasses import dataclass, field, replace

FAST_MODULES = ("simplejpeg", "isal", "isal.isal_zlib", "farmhash")


@dataclass(frozen=True)
class Contender:
    name: str
    library: str
    hidden: tuple = ()
    arguments: dict = field(default_factory=dict)
    dataset: str | None = None
    function: str | None = None


@dataclass(frozen=True)
class Workload:
    """Ratios are throughput over that of the first contender."""

    key: str
    title: str
    dataset: str
    function: str
    contenders: tuple
    target: float | None = None
    arguments: dict = field(default_factory=dict)
    batched: bool = True
    checked: int = 500


TF = Contender("tf.data", "tensorflow")
LOOP = Contender("tf.train loop", "tensorflow")
OURS = Contender("recordio", "recordio"), Contender("recordio without fast", "recordio", FAST_MODULES)
BACKEND = Contender("recordio_tf", "recordio_tf")
PACKAGE = Contender("tfrecord", "tfrecord")
BARE = Contender("bare read + CRC", "bare_read")
# TensorFlow imports these if it finds them, which would count against its start.
TF_ALONE = replace(TF, hidden=("jax", "jaxlib", "matplotlib", "pandas", "pyarrow", "scipy", "torch"))
IMAGENET = (
    TF,
    *(replace(contender, function="minibatch") for contender in OURS),
    Contender("recordio through dataset", "recordio"),
    replace(TF, name="tf.data in Intel's order", arguments={"crop_first": False}),
    BACKEND,
)


def _read(key, title, dataset, target, *others, **arguments):
    return Workload(key, title, dataset, "read", (TF, *OURS, PACKAGE, *others), target, arguments, False)


def _parse(key, title, dataset, batch_size, target):
    arguments = {"spec": dataset, "batch_size": batch_size}
    return Workload(key, title, dataset, "parse", (TF, *OURS, BACKEND), target, arguments)


def _write(form, target):
    title = f"Build and write from {form}"
    return Workload(form, title, "mixed-tenth", "write", (LOOP, *OURS, PACKAGE), target, {"form": form})


def _workers(dataset, title):
    def contender(name, **arguments):
        return Contender(name, "recordio", arguments=arguments)

    contenders = (
        contender("1 thread", num_workers=1),
        contender("no workers", num_workers=0),
        contender("2 threads", num_workers=2),
        contender("1 process", num_workers=1, worker_type="process"),
        contender("2 processes", num_workers=2, worker_type="process"),
    )
    return Workload(
        f"workers-{dataset}", title, dataset, dataset, contenders, batched=dataset == "imagenet", checked=8
    )


def _tenfold(key, title, small, large):
    contenders = tuple(
        Contender(name, "recordio", arguments={"spec": dataset}, dataset=dataset)
        for name, dataset in (("1x", small), ("10x", large))
    )
    return Workload(key, title, small, "parse", contenders, arguments={"batch_size": 4096}, checked=0)


WORKLOADS = [
    _read("small", "Read and verify 430-byte records", "mixed", 2),
    _read("large", "Read and verify 60 KB records", "large", 4, BARE),
    _read("gzip", "Read gzip", "mixed-gzip", 1.5, compression="GZIP"),
    _parse("parse-4096", "20 mixed features, batches of 4,096", "mixed", 4096, 1.3),
    _parse("parse-64", "20 mixed features, batches of 64", "mixed", 64, 2),
    _parse("tokens", "2,048 int64 tokens, batches of 256", "tokens", 256, 1),
    _parse("floats", "1,024 floats, batches of 256", "floats", 256, 1.5),
    Workload("sequences", "SequenceExample, 100 x 128 floats", "sequences", "sequences", (TF, *OURS), 1),
    Workload(
        "elements",
        "One record at a time into a dict",
        "mixed-tenth",
        "dicts",
        (PACKAGE, *OURS),
        3,
        batched=False,
    ),
    _write("columns", 12),
    _write("dicts", 2),
    Workload("imagenet", "ImageNet evaluation", "imagenet", "imagenet", IMAGENET, 1.15, checked=64),
    Workload(
        "detection",
        "Detection with 7 masks",
        "detection",
        "detection",
        (TF, *OURS, BACKEND),
        1.5,
        {},
        False,
        8,
    ),
    Workload("start", "Process start to first image", "detection", "start", (TF_ALONE, *OURS), 15),
    _workers("imagenet", "Workers on ImageNet evaluation"),
    _workers("detection", "Workers on detection"),
    Workload("riegeli", "Read 60 KB records from Riegeli", "riegeli", "read", OURS[:1], checked=0),
    _tenfold("more-records", "Ten times the records", "mixed-short", "mixed-long"),
    _tenfold("more-features", "Ten times the features", "narrow", "wide"),
]
