"""Train a small Keras model on detection records, with input as an accelerator wants it.

Every batch has static shapes and bfloat16 pixels. The model trains once compiled with XLA, and once on two
replicas that are fed through `distribute_datasets_from_function`. The replicas are logical CPU devices, so
this runs anywhere.

    python examples/keras_training.py
"""

import tempfile

import keras
import tensorflow as tf

import recordio as rio
import recordio_tf
from recordio.testing import create_detection_test_example
from recordio_tf.tasks import detection

IMAGE_SIZE = 32
MAX_INSTANCES = 4
GLOBAL_BATCH_SIZE = 8
STEPS = 4

decoder = detection.TfExampleDecoder()


def write_records(prefix):
    """Images of several sizes, each with up to three boxes."""
    with rio.ShardedWriter(prefix, num_shards=2) as writer:
        for n in range(GLOBAL_BATCH_SIZE * STEPS):
            writer.write(create_detection_test_example(20 + n, 48, 3, num_instances=n % 4))


def prepare(record):
    sample = detection.pad(decoder(record), IMAGE_SIZE, MAX_INSTANCES)
    return tf.cast(sample["image"] / 255, tf.bfloat16), sample["groundtruth_boxes"]


def brighten(example, seed):
    image, boxes = example
    return image + tf.random.stateless_uniform([], seed, -0.1, 0.1, image.dtype), boxes


def batches(files, batch_size, **options):
    return recordio_tf.dataset(
        files,
        transform=prepare,
        random_transform=brighten,
        batch_size=batch_size,
        drop_remainder=True,
        shuffle=True,
        seed=0,
        epochs=None,  # Keras counts the epochs; each gets a new order.
        **options,
    )


def make_model(jit_compile):
    model = keras.Sequential(
        [
            keras.Input((IMAGE_SIZE, IMAGE_SIZE, 3), dtype="bfloat16"),
            keras.layers.Conv2D(4, 3, strides=2, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(MAX_INSTANCES * 4),
            keras.layers.Reshape((MAX_INSTANCES, 4)),
        ]
    )
    model.compile(keras.optimizers.SGD(0.5), "mse", jit_compile=jit_compile)
    return model


def train(name, model, data):
    losses = model.fit(data, epochs=3, steps_per_epoch=STEPS, shuffle=False, verbose=0).history["loss"]
    print(f"{name}: loss {losses[0]:.4f} -> {losses[-1]:.4f}")


def main():
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    keras.utils.set_random_seed(0)

    with tempfile.TemporaryDirectory() as folder:
        write_records(f"{folder}/train")
        files = f"{folder}/train@2"

        # On a machine with a GPU, prefetch to "/GPU:0".
        data = batches(files, GLOBAL_BATCH_SIZE, prefetch_to_device="/CPU:1")
        print("batches:", *(f"{spec.dtype.name}{spec.shape}" for spec in data.element_spec))
        train("XLA", make_model(jit_compile=True), data)

        strategy = tf.distribute.MirroredStrategy(["/CPU:0", "/CPU:1"])
        data = strategy.distribute_datasets_from_function(
            lambda context: batches(
                files, context.get_per_replica_batch_size(GLOBAL_BATCH_SIZE), shard=context
            )
        )
        with strategy.scope():
            model = make_model(jit_compile=False)  # Keras does not compile a step of several replicas.
        train(f"{strategy.num_replicas_in_sync} replicas", model, data)


if __name__ == "__main__":
    main()
