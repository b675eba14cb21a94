"""What is measured, and who takes part."""

from dataclasses import dataclass, field, replace

EXTRA_MODULES = ("isal", "isal.isal_zlib", "farmhash", "numba")


@dataclass(frozen=True, eq=False)
class Contender:
    """A library with its settings. The code is in `with_<library>.py`.

    `hidden` modules cannot be imported. A `comparable` contender must give the same values as the others. A
    `profiled` one has its time under the GIL measured. An `optional` one takes part only with `--all`.
    """

    name: str
    library: str
    hidden: tuple = ()
    arguments: dict = field(default_factory=dict)
    dataset: str | None = None
    function: str | None = None
    comparable: bool = True
    profiled: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Workload:
    """One job for several contenders. Ratios are throughput over that of the first.

    `checked` is the number of records whose values are compared. `table` names its table in the manual,
    where "pipelines" is also charted. A workload with none runs only if it is named, or with `--all`.
    """

    key: str
    title: str
    dataset: str
    function: str
    contenders: tuple
    arguments: dict = field(default_factory=dict)
    batched: bool = True
    checked: int = 500
    table: str | None = "pipelines"


TF = Contender("tf.data", "tensorflow")
LOOP = Contender("tf.train loop", "tensorflow")
TFDS = Contender("TFDS", "tfds")
FULL, PLAIN = (
    Contender("recordio", "recordio"),
    Contender("recordio without extras", "recordio", EXTRA_MODULES),
)
OURS, PROFILED = (FULL, PLAIN), (replace(FULL, profiled=True), PLAIN)
BACKEND = Contender("recordio_tf", "recordio_tf", optional=True)
PACKAGE = Contender("tfrecord", "tfrecord")
BARE = Contender("bare read + CRC", "bare_read", comparable=False, optional=True)
# TensorFlow imports these if it finds them, which would count against its start.
TF_ALONE = replace(TF, hidden=("jax", "jaxlib", "matplotlib", "pandas", "pyarrow", "scipy", "torch"))
MINIBATCH = Contender("recordio's `minibatch`", "recordio", function="minibatch", optional=True)
EVALUATION = (TF, *OURS, MINIBATCH, BACKEND)
TRAINING = (
    TF,
    *PROFILED,
    Contender(
        "recordio's `Augment`, which also normalizes",
        "recordio",
        function="recipe",
        comparable=False,
        profiled=True,
    ),
    Contender(
        "Grain, ArrayRecord, OpenCV",
        "grain",
        dataset="imagenet-array-record",
        comparable=False,
        optional=True,
    ),
    Contender("DataLoader, tfrecord, torchvision", "torchvision", comparable=False, optional=True),
)
SMALL_IMAGES = (
    TF,
    *OURS,
    Contender("recordio, 2 threads", "recordio", arguments={"num_workers": 2}),
    Contender("recordio, 2 processes", "recordio", arguments={"worker_type": "process", "num_workers": 2}),
)
IMAGES = {"batch_size": 32}


def _read(key, title, dataset, *others, **arguments):
    return Workload(key, title, dataset, "read", (TF, *OURS, PACKAGE, *others), arguments, batched=False)


def _parse(key, title, dataset, batch_size, contenders=OURS, **arguments):
    arguments |= {"spec": dataset, "batch_size": batch_size}
    return Workload(key, title, dataset, "parse", (TF, *contenders), arguments)


def _write(form, table):
    title = f"Build and write from {form}"
    return Workload(
        form,
        title,
        "mixed-few",
        "write",
        (LOOP, *OURS, replace(PACKAGE, optional=True)),
        {"form": form},
        table=table,
    )


def _write_episodes(encoding_format):
    key, title = f"write-rlds-{encoding_format}", f"Write an RLDS folder, {encoding_format.upper()} frames"
    arguments = {"encoding_format": encoding_format}
    # The JPEGs have the same quality and subsampling, but come from different DCTs, so their pixels differ.
    checked = 4 if encoding_format == "png" else 0
    return Workload(key, title, "", "write_episodes", (TFDS, *OURS), arguments, checked=checked)


def _vision(key, title, dataset, function, **arguments):
    return Workload(
        key, title, dataset, function, (TF, *OURS), arguments, "batch_size" in arguments, checked=4
    )


def _workers(dataset, title, arguments):
    def contender(name, **workers):
        return Contender(name, "recordio", arguments=workers)

    contenders = (
        contender("1 thread", num_workers=1),
        contender("2 threads", num_workers=2),
        contender("2 processes", num_workers=2, worker_type="process"),
    )
    options = {"batched": bool(arguments), "checked": 8, "table": "variants"}
    return Workload(f"workers-{dataset}", title, dataset, dataset, contenders, arguments, **options)


def _arrow(key, title, hidden, table):
    """Compare `rio.arrow.read`, which also infers its schema, with `dataset` on the same table."""
    dataset = Contender("`dataset`", "recordio", hidden, {"spec": "mixed", "batch_size": 4096})
    arrow = Contender("`arrow.read`", "recordio", hidden, function="arrow", comparable=False)
    return Workload(key, title, "mixed", "parse", (dataset, arrow), table=table)


def _variants(key, title, datasets, table="variants", **arguments):
    """Compare recordio with itself on several datasets, given as the name of each contender's."""
    contenders = tuple(
        Contender(name, "recordio", arguments={"spec": dataset}, dataset=dataset)
        for name, dataset in datasets.items()
    )
    return Workload(
        key, title, "", "parse", contenders, {"batch_size": 256, **arguments}, checked=0, table=table
    )


WORKLOADS = [
    _read("small", "Read and verify 430-byte records", "mixed"),
    _read("large", "Read and verify 60 KB records", "large", BARE),
    replace(_read("huge", "Read and verify 25 MB records", "volumes"), checked=2),
    replace(_read("gzip", "Read gzip", "mixed-gzip", compression="GZIP"), table=None),
    _parse("parse-4096", "20 mixed features, batches of 4,096", "mixed", 4096, (*OURS, BACKEND)),
    _parse("parse-64", "20 mixed features, batches of 64", "mixed-short", 64),
    _parse(
        "shuffled", "20 mixed features, shuffled, batches of 1,024", "mixed", 1024, PROFILED, shuffle=True
    ),
    _parse("tokens", "2,048 int64 tokens, batches of 256", "tokens", 256),
    _parse("floats", "1,024 floats, batches of 256", "floats", 256),
    Workload("sequences", "SequenceExample, 100 x 128 floats", "sequences", "sequences", (TF, *OURS)),
    Workload(
        "elements",
        "One record at a time into a dict",
        "mixed-few",
        "dicts",
        (PACKAGE, *OURS),
        batched=False,
        table=None,
    ),
    _write("columns", "pipelines"),
    _write("dicts", None),
    Workload("imagenet", "ImageNet evaluation", "imagenet", "imagenet", EVALUATION, IMAGES, checked=64),
    Workload("training", "ImageNet training", "imagenet", "training", TRAINING, IMAGES, checked=64),
    Workload(
        "cifar",
        "32x32 PNGs: pad, crop and flip",
        "small-pngs",
        "small_images",
        SMALL_IMAGES,
        {"batch_size": 128},
        checked=256,
    ),
    Workload(
        "detection", "Detection with 7 masks", "detection", "detection", (TF, *OURS, BACKEND), {}, False, 8
    ),
    _vision("segmentation", "Segmentation at 2048x1024, decoded", "segmentation", "segmentation"),
    _vision(
        "segmentation-recipe",
        "Segmentation at 2048x1024, with its recipe",
        "segmentation",
        "segmentation_recipe",
        batch_size=2,
    ),
    _vision("video", "Video recipe, 32 of 100 frames", "videos", "video", batch_size=2),
    _vision(
        "volumes", "3D volumes of 25 MB, as float32", "volumes", "volumes", batch_size=2, dtype="float32"
    ),
    _vision(
        "volumes-half", "3D volumes of 25 MB, as float16", "volumes", "volumes", batch_size=2, dtype="float16"
    ),
    _vision("jpeg", "Decode a 12-megapixel JPEG", "large-jpegs", "images"),
    _vision("png", "Decode a 2048x1024 RGB PNG", "large-pngs", "images"),
    Workload(
        "tfds", "A TFDS folder of images", "tfds-images", "tfds_images", (TFDS, *OURS), IMAGES, checked=64
    ),
    Workload("rlds", "An RLDS folder, 30 frames per episode", "rlds", "rlds", (TFDS, *OURS), {}, False, 4),
    _write_episodes("png"),
    _write_episodes("jpeg"),
    Workload("start", "Process start to first image", "detection", "start", (TF_ALONE, *OURS)),
    _arrow("arrow", "20 mixed features as Arrow", (), "variants"),
    _arrow("arrow-plain", "20 mixed features as Arrow, without extras", EXTRA_MODULES, None),
    _workers("imagenet", "Workers on ImageNet evaluation", IMAGES),
    _workers("detection", "Workers on detection", {}),
    Workload(
        "riegeli",
        "Read 60 KB records from Riegeli",
        "riegeli",
        "read",
        (PLAIN, FULL),
        {},
        False,
        8,
        "variants",
    ),
    _variants(
        "skip", "Skipping bad records", {"none": "mixed", "1 in 5,000": "mixed-bad"}, on_corrupt="skip"
    ),
    _variants("more-records", "More records", {"100,000": "mixed-short", "1,000,000": "mixed-long"}, None),
    _variants("more-features", "More features", {"20": "wide-20", "200": "wide-200", "2,000": "wide-2000"}),
]
