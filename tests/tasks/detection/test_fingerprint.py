import pytest

from recordio.tasks.detection.fingerprint import fingerprint64
from tests.tasks.golden import golden
from tests.tasks.samples import FINGERPRINT_SIZES, noise


@pytest.mark.usefixtures("either_way")
def test_every_length_class_equals_tensorflow():
    found = [f"{fingerprint64(noise(size).tobytes()):016x}" for size in FINGERPRINT_SIZES]
    assert found == golden("fingerprints")
