"""Records what TensorFlow makes of seeded records and specs: python -m tests.features.golden.generate"""

import json
import random
from pathlib import Path

from tests.features.cases import comparison_case, parse_both_ways
from tests.tf.features import oracle


def small_case(number):
    """Build a small case. Every fifth has a record that TensorFlow rejects, if its specs allow that."""
    for seed in range(number * 1000, number * 1000 + 1000):
        case = comparison_case(random.Random(seed), number)
        if sum(map(len, case[0])) < 300 and len(repr(case[1:])) < 500:
            results = parse_both_ways(oracle, *case)
            if ("error" in results) == (number % 5 == 0 and number % 8 < 5):
                return {
                    "records": [record.hex() for record in case[0]],
                    "specs": repr(case[1:]),
                    "results": results,
                }
    raise AssertionError(f"no small case {number}")


if __name__ == "__main__":
    lines = [json.dumps(small_case(number), separators=(",", ":")) + "\n" for number in range(48)]
    Path(__file__).with_name("parsed.jsonl").write_text("".join(lines), "ascii")
