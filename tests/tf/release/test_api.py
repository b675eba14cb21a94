import pytest

from tests.release import surface


@pytest.mark.parametrize("module", surface.PARTNER_MODULES)
def test_released_names_and_signatures_keep_working(module):
    current = surface.describe_module(module)
    for release in surface.releases():
        assert list(surface.breaks(release.get(module, {}), current, module)) == []
