"""The Blender program, with the zip installed in a shared profile, under `openjd run` and in a batch."""

import json
import re
import shutil
import sys

from results import result_in


def test_the_program_under_openjd_gives_a_single_runs_result(blender, profile, run_outside, small_capture, tmp_path):
    capture = shutil.copytree(small_capture, tmp_path / "{{Flat}} é")
    out, template = tmp_path / "{{Param.Job}} out", tmp_path / "template.json"

    def defurnish(*words):
        return run_outside(blender, "-b", "--offline-mode", "-c", "defurnish", *words, profile=profile)

    defurnish("batch", capture, "-o", out, "--openjd", template, "--per-task", "2", "--seed", "3")
    # The node's own profile is empty: the job names the shared one.
    log = run_outside(sys.executable, "-m", "openjd", "run", template, "-p", f"Blender={blender}")
    assert re.findall(r"Running step '(.*)'", log) == ["c1-Flat-mesh", "c1-Flat-deliver", "c1-Flat-finish", "summary"]
    assert log.count("openjd_progress: 100") >= 4 and f"openjd_status: {capture.name}: reveal" in log
    assert json.loads((out / "batch.json").read_bytes())["exit_code"] == 0

    defurnish("batch", capture, "-o", tmp_path / "single", "--seed", "3")  # which is one whole run, in a child
    assert result_in(out / capture.name) == result_in(tmp_path / "single" / capture.name)
