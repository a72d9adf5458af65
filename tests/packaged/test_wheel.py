"""The wheel and `pip install git+file://...`, in a new environment outside the checkout."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def scripts(run_outside, tmp_path_factory):
    """The environment's folder of programs. Both installs share it, since bpy is large."""
    folder = tmp_path_factory.mktemp("venv")
    run_outside(sys.executable, "-m", "venv", folder)
    return folder / ("Scripts" if os.name == "nt" else "bin")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_writes_a_result(
    source, scripts, built, run_outside, small_capture, check_result, tmp_path
):
    run_outside(scripts / "pip", "uninstall", "--yes", "defurnish")
    run_outside(scripts / "pip", "install", built("py3-none-any.whl") if source == "wheel" else f"git+{ROOT.as_uri()}")
    run_outside(scripts / "defurnish", "run", small_capture, "-o", tmp_path / "out")
    check_result(tmp_path / "out")
    run_outside(scripts / "defurnish", "publish", tmp_path / "out", "-o", tmp_path / "site")
    assert "three" in (tmp_path / "site" / "code" / "licences.txt").read_text("utf-8")
    assert "run" in run_outside(scripts / "python", "-m", "defurnish", "--help")
