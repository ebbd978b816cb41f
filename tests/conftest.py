"""Shared by all tests, so it imports neither napari nor Qt: the solver's tests run without them."""

import os

import pytest

from napari_scribbleseg.plugin.display import why_no_window


@pytest.fixture(scope="session")
def display():
    """Skip where no window can open, or fail there in CI. pytest-xvfb has already started Xvfb if it is installed."""
    if reason := why_no_window():
        give_up = pytest.fail if os.environ.get("SCRIBBLESEG_REQUIRE_WINDOW") else pytest.skip
        give_up(f"Window tests need a display or Xvfb. {reason}")


@pytest.fixture
def user_environment(tmp_path):
    """Variables for a child process that has its own napari settings, and sees no source tree."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return environment | {"XDG_CONFIG_HOME": str(tmp_path / "config"), "TMPDIR": str(tmp_path)}
