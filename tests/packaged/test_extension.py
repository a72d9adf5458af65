"""This platform's zip, installed offline into the program that $BLENDER names, and into the bpy module.

The module is this Python's, or that of the Python that $BPY_PYTHON names.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path

import pytest
from format_files import matterport
from stand_ins import model_options

INSTALL = """
import bpy
bpy.ops.extensions.package_install_files(filepath={archive!r}, repo="user_default", enable_on_install=True)
bpy.ops.wm.save_userpref()
"""
# The module, unlike the program, starts from factory settings.
START_MODULE = "import bpy; bpy.ops.wm.read_userpref()\n"
IMPORT_WHEELS = """
import importlib, json, bpy
assert not bpy.app.online_access
assert "bl_ext.user_default.defurnish" in bpy.context.preferences.addons
names = ["cv2", "embreex.rtcore_scene", "maxflow", "PIL.Image", "scipy.ndimage", "scipy.sparse", "shapely", "tqdm"]
names += ["fasteners", "tomli_w"]
print("FOUND", json.dumps([importlib.import_module(name).__file__ for name in names]))
"""
PRESS_THE_BUTTONS = """
import bpy
assert bpy.ops.defurnish.import_capture(filepath={transforms!r}) == {{"FINISHED"}}
assert bpy.ops.defurnish.scene() == {{"FINISHED"}}
print("FOUND", len(bpy.context.scene.objects["Empty building"].data.polygons))
"""


def found_in(output):
    return json.loads(next(line for line in output.splitlines() if line.startswith("FOUND ")).removeprefix("FOUND "))


@pytest.fixture(scope="module")
def program(run_outside, blender, profile):
    """Runs Blender with the given arguments, in a profile that has the extension."""
    return partial(run_outside, blender, "-b", "--offline-mode", profile=profile)


@pytest.fixture(scope="module", params=["module", "program"])
def run_script(request, run_outside, archive, tmp_path_factory):
    """Runs Python in a new Blender process that has the extension."""
    if request.param == "program":
        return partial(request.getfixturevalue("program"), "--python-exit-code", "1", "--python-expr")
    python = Path(os.environ.get("BPY_PYTHON", sys.executable)).absolute()
    run = partial(run_outside, python, "-c", profile=tmp_path_factory.mktemp("module"))
    run(INSTALL.format(archive=archive))
    return lambda script: run(START_MODULE + script)


@pytest.mark.parametrize("platform", ["linux-x64", "windows-x64", "macos-arm64"])
def test_the_program_validates_the_zip(program, built, platform):
    assert "Success" in program("-c", "extension", "validate", built(f"{platform}.zip"))


def test_dependencies_load_from_the_bundled_wheels(run_script, tmp_path_factory):
    files = found_in(run_script(IMPORT_WHEELS))
    assert [file for file in files if not Path(file).is_relative_to(tmp_path_factory.getbasetemp())] == []


def test_the_operators_empty_a_capture(run_script, small_capture):
    assert found_in(run_script(PRESS_THE_BUTTONS.format(transforms=str(small_capture / "transforms.json")))) > 0


@pytest.mark.parametrize(("segmenter", "fill"), [("eomt", "panorama"), ("upernet", "controlnet")])
def test_the_program_runs_models(program, small_capture, small_models, tmp_path, monkeypatch, segmenter, fill):
    monkeypatch.setenv("DEFURNISH_PYTHON", sys.executable)
    program("-c", "defurnish", "run", small_capture, "-o", tmp_path, *model_options(small_models, segmenter, fill))
    report = json.loads((tmp_path / "report.json").read_text("utf-8"))
    assert (report["settings"]["segmenter"], report["fill"]["fill"]) == (str(small_models[segmenter]), fill)
    assert report["fill"]["unet_passes"] > 0


def test_the_program_installs_nothing_while_it_is_offline(program):
    with pytest.raises(AssertionError, match="Blender is offline"):
        program("-c", "defurnish", "models", "install", "detr")


def test_the_program_opens_matterports_zips_and_a_second_process_finishes_the_scene(program, sample, tmp_path):
    (tmp_path / "downloads").mkdir()
    matterport(sample, tmp_path / "downloads")
    assert program("-c", "defurnish", "check", tmp_path / "downloads", "--up", "z").count("fits") == 3
    program("-c", "defurnish", "run", tmp_path / "downloads", "-o", tmp_path / "first")
    program("-c", "defurnish", "run", tmp_path / "first" / "scene.blend", "-o", tmp_path / "second")
    report = json.loads((tmp_path / "second" / "report.json").read_text("utf-8"))
    assert [picture["edited"] for picture in report["pictures"]] == [True] * 3
