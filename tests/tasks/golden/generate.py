"""Writes values.json with TensorFlow: python -m tests.tasks.golden.generate"""

import json
from pathlib import Path

import tensorflow as tf

from recordio_tf import tasks
from tests.tasks import recipe_cases, samples
from tests.tf.tasks import steps

if __name__ == "__main__":
    decoded = steps.in_graph(steps.detection, samples.detection_record(count=50))
    values = {
        "fingerprints": [
            tf.fingerprint([samples.noise(size).tobytes()]).numpy().tobytes()[::-1].hex()
            for size in samples.FINGERPRINT_SIZES
        ],
        "eval_image": [
            samples.digest(steps.eval_image(samples.noise(*size, 3), 224, 200, method).numpy())
            for size, method in samples.EVAL_CASES
        ],
        "areas": samples.digest(decoded["groundtruth_area"]),
        "mixing": recipe_cases.digest_all(recipe_cases.mixed_batches(tasks)),
    }
    for name, (build, make_records) in recipe_cases.CASES.items():
        results = steps.augmented(*build(tasks), make_records(), recipe_cases.SEEDS)
        values[name] = recipe_cases.digest_all(list(results.as_numpy_iterator()))
    Path(__file__).with_name("values.json").write_text(json.dumps(values, indent=1) + "\n")
