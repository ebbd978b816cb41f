import pytest

from napari_scribbleseg.solver.potts import descent


@pytest.fixture
def deep_pyramid(monkeypatch):
    """Solve from coarse to fine even the problems that are small enough for an independent answer."""
    monkeypatch.setattr(descent, "_COARSEST_TILES", 8)
