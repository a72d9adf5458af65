"""Fixtures that several test files share."""

import subprocess
import sys
from pathlib import Path

import pytest
from capture_files import copy_capture
from stand_ins import Hub

from defurnish.core.sample import make_sample


@pytest.fixture(scope="session", autouse=True)
def no_installed_models(tmp_path_factory):
    """So that `auto` means the same on every machine, and no run installs the recogniser.

    Small models run slower on several threads, if a core is busy.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEFURNISH_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A machine that is online and has no models, round a stand-in for the backend. Only for runs in this process."""
    monkeypatch.delenv("HF_HUB_OFFLINE")
    return Hub(monkeypatch, tmp_path / "home")


@pytest.fixture(scope="session")
def small_models(tmp_path_factory):
    """The folder of each small random model, by its function's name in random_models.py."""
    folder, script = tmp_path_factory.mktemp("models"), Path(__file__).with_name("random_models.py")
    subprocess.run([sys.executable, script, folder], check=True)  # torch stays out of the process that holds bpy
    return {path.name: path for path in folder.iterdir()}


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """One small furnished room with its ground truth. Copy it before changing it."""
    return make_sample(tmp_path_factory.mktemp("sample"), seed=2, width=512)


@pytest.fixture
def capture(sample, tmp_path):
    return copy_capture(sample, tmp_path / "capture")
