"""Fixtures for the tests of what `python build.py package` wrote to dist/."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import defurnish
from defurnish.core.sample import make_sample

ROOT = Path(__file__).resolve().parents[2]
PLATFORM = {"linux": "linux-x64", "win32": "windows-x64", "darwin": "macos-arm64"}[sys.platform]


@pytest.fixture(scope="session")
def built():
    """The path of the package whose name ends so."""

    def find(ending):
        path = ROOT / "dist" / f"defurnish-{defurnish.__version__}-{ending}"
        assert path.exists(), f"{path} is missing: run `python build.py package` first"
        return path

    return find


@pytest.fixture(scope="session")
def run_outside(tmp_path_factory):
    """Run a command that must succeed, away from the checkout and from the user's Blender profile."""
    folder = tmp_path_factory.mktemp("outside")

    def run(*command, profile=folder):
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment = inherited | {"BLENDER_USER_RESOURCES": str(profile)}
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="session")
def archive(built):
    return str(built(f"{PLATFORM}.zip"))


@pytest.fixture(scope="session")
def blender():
    path = shutil.which(os.environ.get("BLENDER", "blender"))
    assert path, "Set BLENDER to Blender 4.3 or newer, or leave these tests out with -k 'not program'"
    return Path(path).absolute()


@pytest.fixture(scope="session")
def profile(run_outside, blender, archive, tmp_path_factory):
    """One of the program's, in which the extension is installed."""
    folder, install = tmp_path_factory.mktemp("program"), ("extension", "install-file", "-r", "user_default", "-e")
    run_outside(blender, "-b", "--offline-mode", "-c", *install, archive, profile=folder)
    return folder


@pytest.fixture(scope="session")
def small_capture(tmp_path_factory):
    return make_sample(tmp_path_factory.mktemp("sample"), seed=2, width=512).capture


@pytest.fixture(scope="session")
def check_result(small_capture):
    """Assert that a folder holds a whole result for `small_capture`."""

    def check(folder):
        pictures = list((small_capture / "panos").iterdir())
        names = ["mesh.glb", "transforms.json", "scene.blend", "report.html", "report.json"]
        names += [f"panos/{path.name}" for path in pictures] + [f"masks/{path.stem}.png" for path in pictures]
        assert [name for name in names if not (folder / name).is_file()] == []
        assert any(found["removed"] for found in json.loads((folder / "report.json").read_text("utf-8"))["objects"])

    return check
