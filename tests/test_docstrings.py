import pytest

from tests import docstrings
from tests.release import surface


@pytest.mark.parametrize("module", surface.CORE_MODULES)
def test_the_public_api_is_documented(module):
    assert docstrings.module_gaps(module) == []


def test_an_undescribed_parameter_is_found():
    def scale(values, factor):
        """Multiply.

        Args:
            values: The numbers.
        """

    scale.__module__ = "recordio"
    assert list(docstrings.gaps("scale", scale)) == ["scale has no Example", "scale does not describe factor"]
