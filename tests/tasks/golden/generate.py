"""Writes values.json with TensorFlow: python -m tests.tasks.golden.generate"""

import json
from pathlib import Path

import tensorflow as tf

from tests.tasks import samples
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
    }
    Path(__file__).with_name("values.json").write_text(json.dumps(values, indent=1) + "\n")
