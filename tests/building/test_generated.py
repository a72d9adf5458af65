"""What must hold on any generated home, with true masks, spoiled masks or none."""

import cv2
import numpy as np
import pytest
from capture_files import read_scan
from PIL import Image
from scenes import delivered, empty_out, near

from defurnish.core.composite.retouch import INVENTED, UNTOUCHED
from defurnish.core.geometry.mesh import Mesh, dot, sample_surface
from defurnish.core.geometry.rays import Caster
from defurnish.core.sample import make_sample


@pytest.fixture(scope="module", params=[1, 3, 5])
def home(request, tmp_path_factory):
    return make_sample(tmp_path_factory.mktemp("home"), request.param, 512)


def true_mask(home, camera):
    return np.asarray(Image.open(home.truth / "masks" / f"{camera.name}.png")) > 127


def spoiled(mask, random):
    """Shifted, with one piece missing at times, and a false blob."""
    count, pieces = cv2.connectedComponents(np.roll(mask, random.integers(-1, 2, 2), (0, 1)).astype("u1"))
    mask = ((pieces > 0) & (random.random(count) > 0.1)[pieces]).astype("u1")
    return cv2.circle(mask, (int(random.integers(512)), int(random.integers(60, 200))), 8, [1], -1) > 0


@pytest.fixture(scope="module", params=["true masks", "spoiled masks", "no masks"])
def result(request, home, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("masks"), np.random.default_rng(0)
    for camera in home.cameras:
        mask = true_mask(home, camera)
        mask = spoiled(mask, random) if request.param == "spoiled masks" else mask
        Image.fromarray(mask).save(folder / f"{camera.name}.png")
    return empty_out(Mesh(*read_scan(home)[:2]), home.cameras, None if request.param == "no masks" else folder)


def test_the_furniture_goes_and_the_building_stays(home, result):
    furniture = sample_surface(home.furniture, 0.05)[0]
    furniture = furniture[near(furniture, result.scan, 0.02) & ~near(furniture, home.empty, 0.06)]
    assert near(furniture, result.sdm).mean() < 0.02
    assert result.kept(home.builtins) > 0.97
    points, face = sample_surface(result.sdm, 0.06)
    # The walls go on behind the kitchen, where the truth has no surface.
    onward = Caster(home.builtins).cast(points, result.sdm.normals[face], 0.95).face
    covered = (onward >= 0) & (dot(home.builtins.normals[onward], result.sdm.normals[face]) > 0)
    assert near(points[~covered], home.empty).mean() > 0.97
    assert result.leaks() < 0.002
    assert len(result.sdm.faces) < 4000
    for door in home.doorways:
        across = np.cross(door.normal, [0, 0, 1]) * door.width
        spots = door.centre + np.random.default_rng(0).uniform(-0.4, 0.4, (100, 2)) @ [across, [0, 0, door.height]]
        assert Caster(result.sdm).sees(spots - 0.3 * door.normal, spots + 0.3 * door.normal).all()


def test_the_panoramas_show_the_empty_home(home, result):
    stage, views = result.bake()
    errors, overlap, union = [], 0, 0
    for view in views:
        (picture, edits), mask = delivered(stage, view), true_mask(home, view.camera)
        given, truth = (
            np.asarray(Image.open(p), float) for p in (view.camera.path, home.truth / "panos" / view.camera.path.name)
        )
        errors.append((picture * np.median(truth[~mask] / (picture[~mask] + 1), 0) - truth)[mask])
        overlap, union = overlap + (view.tight() & mask).sum(), union + (view.tight() | mask).sum()
        untouched = cv2.erode((edits == UNTOUCHED).view("u1"), np.ones((3, 3))) > 0
        assert untouched.mean() > 0.3
        assert (picture == given)[untouched].all()
        assert (edits[mask] == INVENTED).any()
    assert 20 * np.log10(255 / np.sqrt((np.concatenate(errors) ** 2).mean())) > 21
    assert overlap / union > 0.8
