"""Feed JAX through Grain, which shuffles and batches a `RecordSource` like any other sequence."""

import tempfile

import grain
import jax
import jax.numpy as jnp
import shapes

import recordio as rio


def loss(weights, images, labels):
    maps = jax.lax.conv_general_dilated(
        images, weights, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    logits = maps.max(axis=(1, 2))
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, 2)).sum(1).mean(), logits


@jax.jit
def step(weights, images, labels):
    gradient, logits = jax.grad(loss, has_aux=True)(weights, images, labels)
    return weights - 0.5 * gradient, (logits.argmax(1) == labels).mean()


def train(source):
    batches = grain.MapDataset.source(source).shuffle(seed=0).repeat(2).batch(32).to_iter_dataset()
    weights, accuracies = 0.1 * jax.random.normal(jax.random.key(0), (3, 3, 1, 2)), []
    for images, labels in batches:
        weights, accuracy = step(weights, images, labels)
        accuracies.append(accuracy)
    print(f"training accuracy over the last 10 steps: {jnp.array(accuracies[-10:]).mean():.3f}")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        rio.RecordSource(shapes.write(f"{folder}/train"), shapes.FEATURES, transform=shapes.decode) as source,
    ):
        train(source)
