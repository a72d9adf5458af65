"""Each model that is installed, with its real weights: `pytest -m real_weights`. The others are skipped."""

import os

import numpy as np
import pytest
from PIL import Image

from defurnish.core.backend.client import backend
from defurnish.core.backend.home import fill_models, folder_of, resolved, segmenter_models
from defurnish.core.capture.pictures import read_panorama, resized
from defurnish.core.diffusion.control import panorama_control
from defurnish.core.diffusion.panorama import Inpainted, inpainted, upscaled
from defurnish.core.geometry.rays import Caster
from defurnish.core.labels.close_ups import ring
from defurnish.core.sample import make_sample
from defurnish.core.segments.classes import class_names, classes_of
from defurnish.core.settings import Settings
from defurnish.core.slices import finish
from defurnish.core.views.crops import cut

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
