"""Fixtures that several test files share."""

import subprocess

import pytest
from capture_files import copy_capture

from defurnish.core.backend.client import command
from defurnish.core.sample import make_sample


@pytest.fixture(scope="session", autouse=True)
def no_installed_models(tmp_path_factory):
    """So that `auto` means the same on every machine. Twins run slower on several threads, if a core is busy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEFURNISH_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def twins(tmp_path_factory):
    """The folder of each small random model, by its function's name in ml_backend/twins.py."""
    folder = tmp_path_factory.mktemp("twins")
    subprocess.run(command("twins", folder), check=True)  # torch stays out of the process that holds bpy
    return {path.name: path for path in folder.iterdir()}


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """One small furnished room with its ground truth. Copy it before changing it."""
    return make_sample(tmp_path_factory.mktemp("sample"), seed=2, width=512)


@pytest.fixture
def capture(sample, tmp_path):
    return copy_capture(sample, tmp_path / "capture")
