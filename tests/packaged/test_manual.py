"""Each command that the manual shows, as it is written there, in the Blender program."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from defurnish.core.sample import make_sample

ROOT = Path(__file__).resolve().parents[2]
SHOWN = [
    line
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for block in page.read_text("utf-8").split("```")[1::2]
    for line in re.findall(r"^(?:blender|defurnish) .*?(?=\s*#|$)", block, re.MULTILINE)
]
# The wheel's form becomes the program's. Installing the zip and a farm's tasks have their own tests.
COMMANDS = sorted({re.sub("^defurnish", "blender -b -c defurnish", line) for line in SHOWN})
COMMANDS = [line for line in COMMANDS if not re.search("-c extension|defurnish task", line)]
# These download, or need what was downloaded or trained. They have to get as far as saying so.
NEEDS_MODELS = r"models install|train controlnet|evaluate|runs/canny|--fill (panorama|controlnet)"
SAYS_SO = r"is offline|is not installed|no such model|is no folder"


@pytest.fixture(scope="module")
def typed(blender, profile, small_capture, tmp_path_factory):
    """Runs a line in a folder that holds all that the manual's placeholders name."""
    start = tmp_path_factory.mktemp("manual")
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(line, folder):
        if folder != start:
            shutil.copytree(start, folder, dirs_exist_ok=True)
        if "defurnish publish" in line:
            (folder / "result").rename(folder / "OUT")
            shutil.copy(next(small_capture.glob("panos/*")), folder / "logo.png")
        words = shlex.split(line.replace("/share/", ""))[1:]
        environment = inherited | {"BLENDER_USER_RESOURCES": str(profile)}
        command = [blender, "--offline-mode", *words]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)

    for name in ("CAPTURE", "scans/flat"):
        shutil.copytree(small_capture, start / name)
    shutil.copytree(make_sample(tmp_path_factory.mktemp("house"), 2, 512, furnished=False).capture, start / "HOUSE")
    shutil.copytree(start / "HOUSE", start / "another")
    (start / "flat.toml").write_text("seed = 3")
    assert run("blender -b -c defurnish run CAPTURE -o result", start).returncode == 0
    shutil.copy(start / "result" / "scene.blend", start)
    assert run("blender -b -c defurnish train dataset HOUSE another -o data", start).returncode == 0
    return run


@pytest.mark.parametrize("line", COMMANDS)
def test_the_program_runs_a_command_of_the_manual(line, typed, check_result, tmp_path):
    done = typed(line, tmp_path)
    said = done.stdout + done.stderr
    assert "Traceback" not in said, said
    if re.search(NEEDS_MODELS, line):
        assert done.returncode == 2 and re.search(SAYS_SO, done.stderr), said
    else:
        assert done.returncode == 0, said
        if "defurnish run" in line:
            check_result(tmp_path / "OUT")
        if "defurnish publish" in line:
            assert (tmp_path / "SITE" / "index.html").is_file()


def test_the_program_finishes_a_file_that_it_opened_with_what_a_script_did_to_it(typed, tmp_path):
    script = "import bpy; bpy.ops.defurnish.flip(index=0); bpy.context.scene.defurnish.seed = 9"
    done = typed(f"blender -b scene.blend --python-expr '{script}' -c defurnish run -o OUT --mesh-format obj", tmp_path)
    assert done.returncode == 0, done.stderr
    report = (tmp_path / "OUT" / "report.json").read_text("utf-8")
    assert '"seed": 9' in report and "was marked by hand" in report
