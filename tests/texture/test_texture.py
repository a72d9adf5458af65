"""Reveal, relight, fill and deliver, on rooms whose empty look is known exactly."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import box, delivered, empty_out, photograph, room, scanned

from defurnish.core.composite.draw import locate, sample
from defurnish.core.geometry.mesh import join

SPOTS = [(1.2, 1.3, 1.5), (3.7, 1.4, 1.5), (2.4, 2.2, 1.5)]
CHEST = box((1.6, 3.1, 0), (3.4, 4, 0.65))
WIDTH = 1024


def decor(floor, wall=lambda points: 200):
    """A colour function. Whatever is neither floor nor wall is the furniture, which is blue."""

    def colour(points, normals):
        x, y, z = points.T
        on_wall = (np.minimum(x, 5 - x) < 0.002) | (np.minimum(y, 4 - y) < 0.002) | (z > 2.59)
        grey = np.where(z < 0.002, floor(x, y), wall(points))[:, None]
        return np.where(((z < 0.002) | on_wall)[:, None], grey * [1, 0.95, 0.85], [30, 50, 150])

    return colour


def tiles(x, y):
    return np.where((np.minimum(x % 0.4, y % 0.4) < 0.04), 90, 190)


@pytest.fixture
def pair(tmp_path):
    """The furnished room emptied, and the cameras of the same room photographed empty."""

    def make(colour, empty_colour=None, spots=SPOTS, furniture=CHEST):
        (tmp_path / "empty").mkdir()
        furnished = join([room(), furniture])
        cameras = photograph(tmp_path, furnished, spots, colour, WIDTH)
        truth = photograph(tmp_path / "empty", room(), spots, empty_colour or colour, WIDTH)
        return empty_out(scanned(furnished, cameras), cameras), truth

    return make


def errors(result, truth, number=2):
    """Of one delivered picture, a little blurred, and its furniture mask."""
    stage, views = result.bake()
    difference = delivered(stage, views[number])[0] - np.asarray(Image.open(truth[number].path))
    return abs(cv2.GaussianBlur(difference, (0, 0), 1.5)).max(-1), views[number].tight() > 0


def atlas_at(stage, camera, points):
    face, texel = locate(stage, camera, (points - camera.origin)[None])
    return sample(stage, stage.page[face], texel, np.zeros(face.shape, "f4"), face >= 0)[0]


def test_a_tile_grid_runs_on_in_phase(pair):
    error, mask = errors(*pair(decor(tiles)))
    assert mask.mean() > 0.02
    assert (error[mask] > 30).mean() < 0.03


def test_skirting_runs_on_along_a_wall_whose_foot_was_hidden(pair):
    result, _ = pair(
        decor(lambda x, y: 140, lambda points: np.where(points[:, 2] < 0.1, 70, 200)),
        furniture=box((0.05, 3.4, 0), (4.95, 4, 0.6)),
    )
    along = np.linspace([0.5, 4, 0], [4.5, 4, 0], 20)
    stage = result.bake()[0]
    board, wall = (atlas_at(stage, result.cameras[2], along + np.array([0, 0, z]))[:, 0] for z in (0.05, 0.3))
    assert board == pytest.approx(70, abs=20)
    assert wall == pytest.approx(200, abs=8)


def test_a_contact_shadow_goes_and_a_patch_of_sun_stays(pair):
    def sunlit(x, y):
        return np.where((abs(x - 0.9) < 0.4) & (y < 0.9), 220, 160)

    def shaded(x, y):
        return sunlit(x, y) * (1 - 0.35 * np.exp(-np.hypot((abs(x - 2.5) - 0.9).clip(0), (3.1 - y).clip(0)) / 0.25))

    error, _ = errors(*pair(decor(shaded), decor(sunlit)))
    assert (error > 12).mean() < 0.005


def test_each_picture_keeps_its_own_exposure(pair):
    result, truth = pair(decor(lambda x, y: 140))
    for camera in (result.cameras[2], truth[2]):
        Image.fromarray((np.asarray(Image.open(camera.path)) * [0.7, 0.75, 0.85]).astype("u1")).save(camera.path)
    error, mask = errors(result, truth)
    assert np.percentile(error[mask], 95) < 8


def test_no_mark_is_left_at_the_seam(pair):
    result, truth = pair(decor(lambda x, y: 140), furniture=box((1.6, 0, 0), (3.2, 0.7, 0.65)))
    error, mask = errors(result, truth)
    assert mask[:, 0].any()
    assert mask[:, -1].any()
    assert np.percentile(error[:, [0, -1]], 98) < 10


def test_the_same_seed_gives_the_same_atlas(pair):
    grain = np.random.default_rng(0).normal(150, 2, (501, 401))
    result, _ = pair(decor(lambda x, y: grain[(100 * x).astype(int).clip(0, 500), (100 * y).astype(int).clip(0, 400)]))
    first, again, other = (result.bake(seed)[0].mips[0][0] for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_an_empty_room_is_not_touched(tmp_path):
    cameras = photograph(tmp_path, room(), SPOTS, decor(tiles))
    stage, views = empty_out(scanned(room(), cameras), cameras).bake()
    assert [delivered(stage, view)[1] for view in views] == [None] * 3


def test_under_a_blurred_cap_the_floor_comes_from_the_scans_texture(tmp_path):
    def stained(x, y):
        return np.where(np.hypot(x - 2.5, y - 2) < 0.2, 60, tiles(x, y))

    x, y = np.meshgrid(np.linspace(0, 5, 500), np.linspace(4, 0, 400))
    Image.fromarray((stained(x, y)[..., None] * [1, 0.95, 0.85]).astype("u1")).save(texture := tmp_path / "scan.png")
    (camera,) = photograph(tmp_path, room(), [(2.5, 2, 1.5)], decor(stained), WIDTH)
    pixels = np.array(Image.open(camera.path))
    pixels[-WIDTH // 12 :] = 170
    Image.fromarray(pixels).save(camera.path)
    stage = empty_out(scanned(room(), [camera]), [camera], texture=texture).bake()[0]
    assert atlas_at(stage, camera, np.array([[2.55, 2.1, 0]]))[0, 0] == pytest.approx(60, abs=15)


def test_a_leg_that_the_scan_lacks_goes_with_its_chest(tmp_path):
    colour, leg = decor(lambda x, y: 140), box((1.52, 3.02, 0), (1.55, 3.05, 0.5))
    (tmp_path / "empty").mkdir()
    cameras = photograph(tmp_path, join([room(), CHEST, leg]), SPOTS, colour, WIDTH)
    truth = photograph(tmp_path / "empty", room(), SPOTS, colour, WIDTH)
    error, _ = errors(empty_out(scanned(join([room(), CHEST]), cameras), cameras), truth)
    assert (error > 20).sum() < 20
