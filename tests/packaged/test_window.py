"""The artist's whole workflow in the window of the program that $BLENDER names, on a display of its own."""

import os
import shutil
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs Xvfb")
def test_the_workflow_in_the_programs_window(built, run_outside, small_capture, check_result, tmp_path):
    blender, profile = Path(shutil.which(os.environ.get("BLENDER", "blender"))).absolute(), tmp_path / "profile"
    install = ["-b", "-c", "extension", "install-file", "-r", "user_default", "-e", built("linux-x64.zip")]
    run_outside(blender, "--offline-mode", *install, profile=profile)
    display = ["xvfb-run", "-a", "-s", "-screen 0 1280x800x24", "timeout", "-s", "KILL", "400"]
    script = ["--python", Path(__file__).with_name("in_window.py"), "--", small_capture, tmp_path]
    window = ["--offline-mode", "--enable-event-simulate", "-p", "0", "0", "1280", "800"]
    assert "EVERY STEP PASSED" in run_outside(*display, blender, *window, *script, profile=profile)
    check_result(tmp_path / "out")
