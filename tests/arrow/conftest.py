import pytest

from recordio.features.parsing import column_reader


@pytest.fixture(params=[0, 1 << 30], ids=["all at once", "one by one"])
def any_reader(request, monkeypatch):
    """Send even a few records through the column readers, and then none."""
    monkeypatch.setattr(column_reader, "_FEW", request.param)
