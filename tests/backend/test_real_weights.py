"""Each model that is installed, with its real weights: `pytest -m real_weights`. The others are skipped."""

import json
import os

import numpy as np
import pytest
from PIL import Image
from results import command

from defurnish.core.backend.client import Backend, backend
from defurnish.core.backend.home import fill_models, folder_of, resolved, segmenter_models
from defurnish.core.capture.pictures import read_panorama, resized
from defurnish.core.diffusion.control import panorama_control
from defurnish.core.diffusion.panorama import Inpainted, inpainted, upscaled
from defurnish.core.edit.near import distances
from defurnish.core.geometry.mesh import sample_surface
from defurnish.core.geometry.rays import Caster
from defurnish.core.labels.close_ups import ring
from defurnish.core.sample import make_sample
from defurnish.core.segments.classes import class_names, classes_of
from defurnish.core.settings import Settings
from defurnish.core.slices import finish
from defurnish.core.views.crops import cut
from defurnish.operators.jobs.headless import open_scene
from defurnish.operators.scene import arrays, roles

pytestmark = pytest.mark.real_weights
HOME = os.environ.get("DEFURNISH_HOME", "")  # before the fixtures hide it


@pytest.fixture
def needs(monkeypatch):
    monkeypatch.setenv("DEFURNISH_HOME", HOME)

    def check(*names):
        if missing := [name for name in names if not folder_of(name).is_dir()]:
            pytest.skip(f"run `defurnish models install {' '.join(missing)}`")

    return check


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return make_sample(tmp_path_factory.mktemp("home"), seed=2, width=2048)


def truth(home, camera, kind):
    return np.asarray(Image.open(next((home.truth / kind).glob(f"{camera.name}.*"))))


def psnr(picture, true, mask):
    return 10 * np.log10(255**2 / np.mean((picture[mask] - true[mask].astype(float)) ** 2))


def test_the_recogniser_empties_the_sample_by_default_and_sees_no_crop_twice(needs, tmp_path, monkeypatch):
    needs("siglip", "sam")
    (tmp_path / "models").symlink_to(folder_of("siglip").parent)
    monkeypatch.setenv("DEFURNISH_HOME", str(tmp_path))  # which has no answers yet
    monkeypatch.delenv("OMP_NUM_THREADS")
    home, asked, ask = make_sample(tmp_path / "sample", seed=2, width=1024), [], Backend.ask
    monkeypatch.setattr(Backend, "ask", lambda *given, **named: asked.append(given[1]) or ask(*given, **named))

    def run(out, *options):
        asked.clear()
        assert command("run", home.capture, "-o", out, *options) == 0
        masks = np.array([Image.open(out / "masks" / f"{camera.name}.png") for camera in home.cameras]) > 0
        return json.loads((out / "report.json").read_bytes()), masks

    report, masks = run(tmp_path / "first")
    assert report["settings"]["segmenter"] == "siglip" and "recognise" in asked
    true = np.array([truth(home, camera, "masks") for camera in home.cameras]) > 127
    scene, points = open_scene(tmp_path / "first" / "scene.blend"), sample_surface(home.builtins, 0.05)[0]
    scanned, kept = (
        np.isfinite(distances(points, arrays.triangles_of(roles.find(scene, role)), 0.05))
        for role in (roles.SCAN, roles.BUILDING)
    )
    overlap, builtins = (masks & true).sum() / (masks | true).sum(), kept[scanned].mean()
    print(f"Intersection over union of the masks: {overlap:.3f}. Share of the built-ins kept: {builtins:.3f}")

    largest = max((entry for entry in report["objects"] if entry["removed"]), key=lambda entry: np.prod(entry["size"]))
    _, fewer = run(tmp_path / "second", "--keep", f"{largest['name']}, harpsichord")
    assert asked == ["describe"]
    assert fewer.sum() < 0.95 * masks.sum()
    assert overlap > 0.93 and builtins > 0.99


@pytest.mark.parametrize("name", ["eomt", "upernet", "detr"])
def test_a_segmenter_finds_furniture_where_it_is(needs, home, name):
    needs(name)
    views = [(camera, crop) for camera in home.cameras for crop in ring(camera)]
    crops = np.array([cut(read_panorama(camera, 2048), camera, crop) for camera, crop in views])
    furniture = np.array([cut(truth(home, camera, "masks"), camera, crop, 128) > 127 for camera, crop in views])
    with backend(models := segmenter_models(Settings(segmenter=name)), Settings()) as process:
        found = finish(process.ask("segment", {"crops": crops}))["found"].astype("f4")
    goes = (classes_of(class_names(models["segmenter"])).lean[found[..., 0].astype(int)] > 0) & (found[..., 1] > 0.5)
    if name == "detr":
        boxes, goes = (
            zip(np.nonzero(goes)[0], (found[goes][:, 2:] * 128).astype(int).clip(0), strict=True),
            0 * furniture > 0,
        )
        for number, (left, top, right, bottom) in boxes:
            goes[number, top:bottom, left:right] = True
    assert goes[furniture].mean() > 0.2
    assert goes[furniture].mean() > 4 * goes[~furniture].mean()


@pytest.mark.parametrize(
    ("models", "options"),
    [
        (("sd15", "canny15"), {}),
        (("sd15", "canny15", "lcm"), {"few_steps": True}),
        (("sd2", "canny2"), {"inpainter": "sd2"}),
    ],
)
def test_an_inpainter_comes_nearer_the_empty_room(needs, home, models, options):
    needs(*models)
    camera, settings = home.cameras[0], resolved(Settings(fill="controlnet", **options))
    picture, mask = read_panorama(camera, 1024), resized(truth(home, camera, "masks"), 1024) > 0
    with backend(fill_models(settings), settings) as process:
        done = finish(inpainted(process, picture, mask, panorama_control(Caster(home.empty), camera, 1024).edges, 0))
    empty = resized(truth(home, camera, "panos"), 1024)
    assert psnr(done.picture, empty, mask) > psnr(picture, empty, mask) + 1


def test_the_upscaler_restores_a_picture(needs, home):
    needs("esrgan")
    large, mask = read_panorama(home.cameras[0], 2048), np.zeros((256, 512), bool)
    mask[140:200, 140:200] = True
    with backend({"upscaler": folder_of("esrgan")}, Settings()) as process:
        restored = finish(upscaled(process, Inpainted(resized(large, 512), mask, 0)))
    assert psnr(restored, large, mask.repeat(4, 0).repeat(4, 1)) > 24
