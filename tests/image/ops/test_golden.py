import numpy as np
import pytest

from recordio import image
from tests.image.ops import cases
from tests.image.ops.golden.generate import PATH, golden_calls


@pytest.mark.parametrize("case", cases.CASES)
@pytest.mark.usefixtures("both_routes")
def test_results_are_tensorflows(case):
    with np.load(PATH) as stored:
        for index, arguments in enumerate(golden_calls(case)):
            found = cases.results(image, case, arguments)
            cases.assert_match(case, found, [stored[f"{case}/{index}/{part}"] for part in range(len(found))])
