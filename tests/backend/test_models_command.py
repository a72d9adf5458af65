"""Each segmenter and each diffusion fill, from the command, on small models with random weights."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from stand_ins import model_options

from defurnish.core.composite.retouch import INVENTED, UNTOUCHED


def defurnish(*arguments, code=0):
    done = subprocess.run([sys.executable, "-m", "defurnish", *arguments], capture_output=True, text=True, timeout=900)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


def test_eomt_and_the_controlnet_fill(sample, small_models, tmp_path):
    said = defurnish("run", sample.capture, "-o", tmp_path, *model_options(small_models, "eomt", "controlnet"))
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["settings"]["segmenter"] == str(small_models["eomt"])
    assert report["fill"]["views"] > 0 and report["fill"]["unet_passes"] > 0
    # Random weights paint noise.
    assert sum(report["fill"]["rejected"].values()) > 0
    assert "the guard kept the patch fill" in said
    assert "the guard kept the patch fill" in (tmp_path / "report.html").read_text("utf-8")


def test_upernet_and_the_panorama_fill(sample, small_models, tmp_path):
    defurnish(
        "run", sample.capture, "-o", tmp_path, "--save-controls", *model_options(small_models, "upernet", "panorama")
    )
    assert json.loads((tmp_path / "report.json").read_text())["fill"]["views"] == len(sample.cameras)
    for camera in sample.cameras:
        before, after = (np.asarray(Image.open(p), int) for p in (camera.path, tmp_path / "panos" / camera.path.name))
        edits, mask = (np.asarray(Image.open(tmp_path / kind / f"{camera.name}.png")) for kind in ("edits", "masks"))
        assert (edits[mask > 0] == INVENTED).all()
        assert b"compositeWithTrainedAlgorithmicMedia" in Image.open(tmp_path / "panos" / camera.path.name).info["xmp"]
        assert abs(after - before)[mask > 0].mean() > 10
        assert abs(after - before)[edits == UNTOUCHED].mean() < 1
        depth, edges = (
            np.asarray(Image.open(tmp_path / "controls" / f"{camera.name}.{n}.png")) for n in ("depth", "edges")
        )
        assert 1000 < depth[-1].mean() < 2000
        assert 0.01 < edges.mean() < 0.3


@pytest.mark.parametrize("option", ["--segmenter=eomt", "--fill=panorama"])
def test_a_missing_model_is_refused_before_the_capture_is_read(tmp_path, option):
    (tmp_path / "capture").mkdir()
    assert "defurnish models install" in defurnish("run", tmp_path / "capture", "-o", tmp_path / "out", option, code=2)
    assert not (tmp_path / "out").exists()


def test_the_list_has_sizes_and_licences():
    assert "167 MB  facebook/detr-resnet-50  (Apache-2.0)" in defurnish("models")


def test_the_doctor_tells_what_is_missing_from_what_is_broken(monkeypatch, tmp_path):
    said = defurnish("doctor")
    assert "works    backend" in said
    assert "missing  panorama fill: run `defurnish models install panorama`" in said
    monkeypatch.setenv("DEFURNISH_PYTHON", str(tmp_path / "python"))
    assert "unset DEFURNISH_PYTHON" in defurnish("doctor", code=1)
