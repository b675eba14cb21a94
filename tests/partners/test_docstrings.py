import pytest

from tests import docstrings
from tests.release import surface


@pytest.mark.parametrize("module", surface.PARTNER_MODULES)
def test_the_public_api_is_documented(module):
    assert docstrings.module_gaps(module) == []
