"""Store TensorFlow's results for the first calls of each case: python -m tests.image.ops.golden.generate"""

from pathlib import Path

import numpy as np

from tests.image.ops import cases

PATH = Path(__file__).with_name("results.npz")


def golden_calls(case):
    return cases.calls(case, count=6, side=7)


def main():
    from tests.tf.image.oracle import tf_image

    stored = {}
    for case in cases.CASES:
        found = [cases.results(tf_image, case, arguments) for arguments in golden_calls(case)]
        stored.update(
            {f"{case}/{i}/{j}": part for i, parts in enumerate(found) for j, part in enumerate(parts)}
        )
    np.savez_compressed(PATH, **stored)


if __name__ == "__main__":
    main()
