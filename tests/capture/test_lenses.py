"""The camera conventions, on seeded random lenses and poses, against OpenCV and the formats' own formulas."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from defurnish.core.capture import stitch
from defurnish.core.capture.camera import Camera, Photo
from defurnish.core.capture.lens import FISHEYE, PINHOLE, Lens, sphere_lens
from defurnish.core.capture.pictures import panorama_lens, read_coverage, read_panorama
from defurnish.core.capture.shots import camera_of, pose_from

SEEDS = range(6)


def random_lens(model, random):
    size = tuple(random.integers(200, 400, 2).tolist())
    focal = tuple(
        max(size) * random.uniform(0.7, 1.2) * random.uniform(0.98, 1.02, 2) * (0.5 if model == FISHEYE else 1)
    )
    limits = [0.05, 0.01, 0.002, 0.001] if model == FISHEYE else [0.1, 0.03, 0.003, 0.003, 0.01, 0.02, 0.01, 0.003]
    centre = tuple(np.divide(size, 2) + random.uniform(-9, 9, 2))
    return Lens(model, size, focal, centre, tuple(random.uniform(-1, 1, len(limits)) * limits))


@pytest.mark.parametrize("model", [PINHOLE, FISHEYE])
@pytest.mark.parametrize("seed", SEEDS)
def test_pixels_and_rays_agree_with_opencv_and_with_each_other(model, seed):
    random = np.random.default_rng(seed)
    lens = random_lens(model, random)
    x, y = random.uniform(0, np.subtract(lens.size, 1), (200, 2)).T
    rays = lens.rays(x, y)
    matrix = np.array([[lens.focal[0], 0, lens.centre[0] - 0.5], [0, lens.focal[1], lens.centre[1] - 0.5], [0, 0, 1]])
    project = cv2.fisheye.projectPoints if model == FISHEYE else cv2.projectPoints
    theirs = project((rays * [1, -1, -1])[None], np.zeros(3), np.zeros(3), matrix, np.array(lens.distortion))[0]
    assert np.allclose(theirs.reshape(-1, 2), np.stack([x, y], 1), atol=0.02)
    *ours, inside = lens.pixels(*rays.T)
    assert np.allclose(ours, [x, y], atol=0.02) and inside.all()
    assert not lens.pixels(*-rays[rays[:, 2] < -0.5].T)[2].any()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_panorama_follows_the_equirectangular_rule(seed, tmp_path):
    random = np.random.default_rng(seed)
    camera = Camera(tmp_path, pose_from(Rotation.random(random_state=seed), random.normal(size=3)), 1000)
    x, y = random.uniform((1, 1), (998, 498), (100, 2)).T
    longitude, latitude = 2 * np.pi * ((x + 0.5) / 1000 - 0.5), np.pi * (0.5 - (y + 0.5) / 500)
    right, up, back = camera.pose[:3, :3].T
    level = np.outer(np.cos(longitude), -back) + np.outer(np.sin(longitude), right)
    rays = np.cos(latitude)[:, None] * level + np.outer(np.sin(latitude), up)
    assert np.allclose(camera.rays(x, y, 1000), rays, atol=1e-5)
    assert np.allclose(camera.pixels(camera.origin + 3 * rays, 1000), [x, y], atol=0.02)
    assert np.allclose(sphere_lens((1000, 500)).rays(x, y) @ camera.pose[:3, :3].T, rays, atol=1e-5)


@pytest.mark.parametrize("model", [PINHOLE, FISHEYE])
@pytest.mark.parametrize("seed", SEEDS[:3])
def test_a_photo_laid_at_any_turn_is_found_again(model, seed, tmp_path):
    lens = random_lens(model, np.random.default_rng(seed))
    photo = Photo(tmp_path, lens, Rotation.random(random_state=seed).as_matrix())
    coordinates = np.dstack(np.meshgrid(*map(np.arange, lens.size))).astype("f4")
    panorama = np.full((1024, 2048, 2), -1, "f4")
    stitch.lay(photo, coordinates, panorama)
    assert np.array_equal(stitch.coverage((photo,), 2048), panorama[..., 0] >= 0)
    x, y = stitch.places(photo, np.arange(lens.size[1]), 2048)
    found = cv2.remap(panorama, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    assert np.percentile(abs(found - coordinates)[3:-3, 3:-3], 99.9) < 0.1


@pytest.mark.parametrize(("left", "as_elements", "shrink"), [(40, False, 1), (400, True, 1), (40, False, 2)])
def test_gpano_crop_fields_place_a_partial_panorama(left, as_elements, shrink, sample, tmp_path):
    whole = np.asarray(Image.open(sample.cameras[0].path))
    rows, columns = np.arange(50, 210), np.arange(left, left + 300) % 512
    fields = {"CroppedAreaImageWidth": 300, "CroppedAreaImageHeight": 160, "FullPanoWidth": 512, "FullPanoHeight": 256}
    fields |= {"CroppedAreaLeft": left, "CroppedAreaTop": 50}
    form = "<g:{0}Pixels>{1}</g:{0}Pixels>" if as_elements else ' g:{0}Pixels="{1}"'
    text = "".join(form.format(name, value * shrink) for name, value in fields.items())
    xmp = '<d xmlns:g="http://ns.google.com/photos/1.0/panorama/"' + (f">{text}</d>" if as_elements else f"{text}/>")
    path = tmp_path / "part.webp"
    Image.fromarray(whole[np.ix_(rows, columns)]).save(path, xmp=xmp.encode(), lossless=True)
    camera, expected = camera_of(path, np.eye(4), (Photo(path, panorama_lens(path)),)), np.zeros((256, 512), bool)
    expected[np.ix_(rows, columns)] = True
    assert np.array_equal(read_coverage(camera, 512), expected)
    assert np.array_equal(read_panorama(camera, 512)[expected], whole[expected])
