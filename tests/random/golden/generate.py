"""Store TensorFlow's first random numbers for each seed: python -m tests.random.golden.generate"""

import json
from pathlib import Path

from tests.random.cases import CALLS, SEEDS

PATH = Path(__file__).with_name("values.jsonl")
COUNT = 3


def main():
    import tensorflow as tf

    with PATH.open("w") as file:
        for name, call in CALLS.items():
            results = [call(tf.random, tf.constant(seed), COUNT).numpy() for seed in SEEDS]
            print(json.dumps([name, [[result.dtype.name, result.tolist()] for result in results]]), file=file)


if __name__ == "__main__":
    main()
