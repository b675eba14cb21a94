"""Time single image operations beside TensorFlow's: `python -m benchmarks.operations [WORD...]`.

These are the inputs on which an operation is hardest to keep fast: small images, batches, many channels and
unusual dtypes. TensorFlow runs each inside tf.data on its single-threaded executor, its cheapest way.
The CIFAR rows time whole datasets. Each figure is the least CPU time in several alternating rounds.
"""

import io
import os
import sys
import tempfile
import time

import numpy as np
from PIL import Image

from benchmarks.data import photo

_ROUNDS, _SECONDS = 3, 0.05


def _saved(image, format, **settings):
    image.save(file := io.BytesIO(), format, **settings)
    return file.getvalue()


def _inputs():
    rng = np.random.default_rng(0)
    image = Image.open(io.BytesIO(photo(rng, 375, 500, 0)))
    pixels = np.array(image)
    inputs = {
        "500x375": pixels,
        "500x375 grey": pixels[..., :1].copy(),
        "500x375 uint16": pixels * np.uint16(257),
        "500x375 float32": pixels / np.float32(255),
        "2048x1024": np.tile(pixels, (3, 5, 1))[:1024, :2048].copy(),
        "4000x3000": np.tile(pixels, (8, 8, 1)),
        "32x32": pixels[:32, :32].copy(),
        "256 of 32x32": pixels.reshape(-1)[np.arange(256 * 3072) % pixels.size].reshape(256, 32, 32, 3),
        "64x64x64 float32": rng.random((64, 64, 64), np.float32),
        "7 masks": rng.random((7, 480, 640, 1), np.float32).round(),
    }
    for name in ("GIF", "BMP", "WebP"):
        inputs[f"500x375 {name}"] = _saved(image, name)
    inputs["500x375 4:2:2"] = _saved(image, "JPEG", quality=90, subsampling=1)
    inputs["500x375 CMYK"] = _saved(image.convert("CMYK"), "JPEG", quality=90)
    inputs["500x375 progressive"] = _saved(image, "JPEG", quality=90, progressive=True)
    inputs["28x28 grey"] = _saved(image.convert("L").crop((0, 0, 28, 28)), "PNG")
    inputs["500x375 16-bit grey"] = _saved(
        Image.fromarray(pixels[..., 0] * np.uint16(256) + pixels[..., 1]), "PNG"
    )
    return inputs


def _call(function, *arguments, **options):
    return lambda ops, x, seed: getattr(ops, function)(x, *arguments, **options)


def _boxes(count, side, batch=False):
    boxes = np.sort(np.random.default_rng(0).random((count, 2, 2), np.float32), axis=1).reshape(count, 4)
    owners = np.arange(count, dtype=np.int32) * batch
    return lambda ops, x, seed: ops.crop_and_resize(x if batch else x[None], boxes, owners, (side, side))


def _warp(ops, x, seed):
    transform = [0.9, 0.3, -2, -0.3, 0.9, 5, 0, 0]
    if hasattr(ops, "projective_transform"):
        return ops.projective_transform(x, transform, interpolation="bilinear")
    options = {"output_shape": x.shape[:2], "fill_value": 0.0, "interpolation": "BILINEAR"}
    return sys.modules["tensorflow"].raw_ops.ImageProjectiveTransformV3(
        images=x[None], transforms=[transform], **options
    )


def _encode_png(ops, x, seed):
    return ops.encode_png(x) if hasattr(ops, "encode_png") else ops.encode_image(x, "png")


def _encode_jpeg(ops, x, seed):
    if hasattr(ops, "encode_jpeg"):
        return ops.encode_jpeg(x, quality=90)
    return ops.encode_image(x, "jpeg", quality=90)


# Each operation: a function of `tf.image` or `rio.image`, an input and a seed; then the names of its inputs.
OPERATIONS = {
    "resize to 224": (
        _call("resize", (224, 224)),
        *("500x375", "500x375 grey", "500x375 uint16", "500x375 float32", "4000x3000"),
    ),
    "resize to 40": (_call("resize", (40, 40)), "32x32", "256 of 32x32", "64x64x64 float32"),
    "resize to half": (_call("resize", (512, 1024)), "2048x1024"),
    "resize bicubic to 224": (_call("resize", (224, 224), "bicubic"), "500x375", "32x32"),
    "resize area to 224": (_call("resize", (224, 224), "area"), "500x375", "4000x3000"),
    "resize area to half": (_call("resize", (512, 1024), "area"), "2048x1024"),
    "resize antialias to 224": (_call("resize", (224, 224), antialias=True), "500x375", "4000x3000"),
    "crop_and_resize 7 to 112": (_boxes(7, 112, batch=True), "7 masks"),
    "crop_and_resize 1 to 224": (_boxes(1, 224), "500x375"),
    "crop_and_resize 98 to 14": (_boxes(98, 14), "500x375 float32"),
    "adjust_contrast": (_call("adjust_contrast", 1.3), "32x32", "500x375 float32"),
    "hsv_to_rgb": (_call("hsv_to_rgb"), "500x375 float32"),
    "per_image_standardization": (_call("per_image_standardization"), "500x375", "32x32", "256 of 32x32"),
    "convert to float32": (_call("convert_image_dtype", np.float32), "500x375", "32x32"),
    "convert to uint8": (_call("convert_image_dtype", np.uint8, True), "500x375 float32"),
    "convert to float16": (_call("convert_image_dtype", np.float16), "500x375"),
    "flip_left_right": (_call("flip_left_right"), "500x375", "500x375 float32", "32x32"),
    "stateless_random_crop": (lambda ops, x, seed: ops.stateless_random_crop(x, (24, 24, 3), seed), "32x32"),
    "projective_transform": (_warp, "32x32", "500x375"),
    "decode_image": (_call("decode_image"), "500x375 GIF", "500x375 BMP", "500x375 WebP"),
    "decode_jpeg": (_call("decode_jpeg", 3), "500x375 4:2:2", "500x375 CMYK"),
    # Where a window's right edge is even, its last column is smoothed in another way.
    "decode_and_crop_jpeg, even": (_call("decode_and_crop_jpeg", [75, 138, 224, 224]), "500x375 progressive"),
    "decode_and_crop_jpeg, odd": (_call("decode_and_crop_jpeg", [75, 137, 224, 224]), "500x375 progressive"),
    "decode_png": (_call("decode_png"), "28x28 grey"),
    "decode_png to uint16": (_call("decode_png", dtype=np.uint16), "500x375 16-bit grey"),
    "encode PNG": (_encode_png, "32x32"),
    "encode JPEG": (_encode_jpeg, "500x375", "32x32"),
}


def with_recordio(function, value):
    """Return a function that makes a given number of calls."""
    from recordio import image

    seed = np.array([1, 2])

    def run(count):
        for _ in range(count):
            function(image, value, seed)

    return run


def with_tensorflow(function, value):
    import tensorflow as tf
    from tensorflow.python.data.ops.map_op import _MapDataset  # No public call chooses the executor.

    inputs = tf.data.Dataset.from_tensors((value, np.array([1, 2]))).repeat()
    results = _MapDataset(inputs, lambda x, seed: function(tf.image, x, seed), use_inter_op_parallelism=False)
    options, iterators = tf.data.Options(), {}
    # Otherwise tf.data works ahead in another thread, while the clock is stopped.
    options.autotune.enabled = options.experimental_optimization.apply_default_optimizations = False

    def run(count):
        if count not in iterators:  # Only one result in `count` comes out to Python.
            iterators[count] = iter(results.shard(count, count - 1).with_options(options))
        next(iterators[count])

    return run


def _pad_crop_flip(rio, tasks):
    def augment(sample, seed):
        seeds = rio.random.split(seed)
        image = rio.image.resize_with_crop_or_pad(rio.image.decode_png(sample["image/encoded"], 3), 40, 40)
        image = rio.image.stateless_random_crop(image, (32, 32, 3), seeds[0])
        return rio.image.stateless_random_flip_left_right(image, seeds[1]), sample["image/class/label"]

    return augment


# Each gives a `random_transform`, from a backend and its `tasks.classification`.
CIFAR = {
    "CIFAR: pad, crop, flip": _pad_crop_flip,
    "CIFAR: RandAugment": lambda rio, tasks: tasks.Augment(32, aug_type=tasks.RandAugment()),
}


def cifar_runs(make, pixels, folder):
    """Return a run of a whole dataset for recordio, and for `recordio_tf` with and without autotuning."""
    import tensorflow as tf

    import recordio
    import recordio.tasks.classification
    import recordio_tf.tasks.classification

    with recordio.RecordWriter(path := os.path.join(folder, "cifar")) as writer:
        for at in range(256):
            png = recordio.image.encode_image(pixels[at : at + 32, at : at + 32], "png")
            writer.write(recordio.serialize_example({"image/encoded": png, "image/class/label": at % 10}))
    datasets = []
    for rio in (recordio, recordio_tf):
        tasks = rio.tasks.classification
        augment, features = make(rio, tasks), tasks.Decoder().features
        datasets.append(rio.dataset(path, features, random_transform=augment, batch_size=128, epochs=None))
    options = tf.data.Options()
    options.autotune.enabled = False
    return [
        lambda count, batches=iter(dataset): [next(batches) for _ in range(count // 128)]  # noqa: B008
        for dataset in (*datasets, datasets[1].with_options(options))
    ]


def compare(title, name, runs, count):
    """Print a row for the first of `runs` beside the fastest of the others."""
    for run in runs:
        run(count)
    ours, *others = np.min([[seconds(run, count) for run in runs] for _ in range(_ROUNDS)], axis=0)
    times = f"{ours * 1e6:,.1f} µs | {min(others) * 1e6:,.1f} µs"
    print(f"| {title} | {name} | {times} | {min(others) / ours:.2f}x |", flush=True)


def seconds(run, count):
    """Return the CPU time for each of `count` calls."""
    started = time.process_time()
    run(count)
    return (time.process_time() - started) / count


def main(words):
    os.environ.update(RECORDIO_JIT="1", TF_CPP_MIN_LOG_LEVEL="3", TF_NUM_INTRAOP_THREADS="1")
    inputs = _inputs()
    print("| Operation | Input | recordio | TensorFlow | Ratio |\n|---|---|--:|--:|--:|")
    for title, (function, *names) in OPERATIONS.items():
        for name in names if not words or any(word in title for word in words) else ():
            runs = [make(function, inputs[name]) for make in (with_recordio, with_tensorflow)]
            runs[0](1)
            compare(title, name, runs, max(int(_SECONDS / seconds(runs[0], 5)), 5))
    for title, make in CIFAR.items():
        if not words or any(word in title for word in words):
            with tempfile.TemporaryDirectory() as folder:
                compare(title, "32x32 PNG records", cifar_runs(make, inputs["500x375"], folder), 5120)


if __name__ == "__main__":
    main(sys.argv[1:])
