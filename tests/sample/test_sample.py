"""The sample is the other tests' ground truth, so it is checked here from its files, as a reader finds them."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from defurnish.core.geometry.mesh import Mesh, components, dot, join, lengths
from defurnish.core.geometry.rays import Caster
from defurnish.core.sample import make_sample

WIDTH = 256
UP = np.array([0.0, 0, 1])


@pytest.fixture(scope="module", params=[0, 1, 2, 3])
def made(request, tmp_path_factory):
    return make_sample(tmp_path_factory.mktemp("sample"), request.param, WIDTH)


def read_scan(sample):
    """The mesh, and its (F, 3, 2) UVs."""
    rows = [line.split() for line in (sample.capture / "mesh.obj").read_text().splitlines()]
    vertices, uvs = (np.array([row[1:] for row in rows if row[0] == kind], float) for kind in ("v", "vt"))
    corners = np.array([[corner.split("/") for corner in row[1:]] for row in rows if row[0] == "f"], int) - 1
    return Mesh(vertices, corners[..., 0]), uvs[corners[..., 1]]


def read_picture(path):
    return np.asarray(Image.open(path), float)


def look(mesh, camera):
    return Caster(mesh).cast(camera.origin, camera.all_rays(WIDTH))


def test_transforms_hold_the_cameras(made):
    document = json.loads((made.capture / "transforms.json").read_text())
    assert (document["camera_model"], document["w"], document["h"]) == ("EQUIRECTANGULAR", WIDTH, WIDTH // 2)
    assert len(made.cameras) == 3 + len(made.doorways)
    for frame, camera in zip(document["frames"], made.cameras, strict=True):
        assert np.array_equal(frame["transform_matrix"], camera.pose)
        assert read_picture(made.capture / frame["file_path"]).shape == (WIDTH // 2, WIDTH, 3)


def test_cameras_stand_upright_in_the_open(made):
    for camera in made.cameras:
        assert camera.pose[:3, 1] == pytest.approx(UP)
        assert 1.4 < camera.origin[2] - made.empty.vertices[:, 2].min() < 1.6
        assert look(join([made.empty, made.furniture]), camera).distance.min() > 0.35


def test_the_building_is_closed_and_every_face_looks_into_the_room(made):
    for mesh in (made.empty, join([made.empty, made.furniture])):
        for camera in made.cameras:
            face = look(mesh, camera).face
            assert np.mean((face < 0) | (dot(mesh.normals[face], camera.all_rays(WIDTH)) > 0)) < 1e-3


def test_doorways_are_as_wide_and_high_as_they_say(made):
    caster = Caster(join([made.empty, made.furniture]))
    for door in made.doorways:
        across = np.cross(UP, door.normal)
        reach = caster.cast(door.centre, np.array([across, -across, UP, -UP, door.normal, -door.normal])).distance
        assert reach[:4] == pytest.approx(np.repeat([door.width, door.height], 2) / 2, abs=1e-3)
        assert reach[4:].min() > 0.9


def test_there_is_a_kitchen_worktop(made):
    height = made.builtins.centres[:, 2] - made.empty.vertices[:, 2].min()
    assert made.builtins.areas[np.isclose(height, 0.9) & (made.builtins.normals[:, 2] > 0.99)].sum() > 1.8 * 0.6 - 1e-6


def test_masks_cover_the_furniture_and_the_truth_differs_there(made):
    for camera in made.cameras:
        mask = read_picture(made.truth / "masks" / f"{camera.name}.png") > 127
        covered = look(made.furniture, camera).distance < look(made.empty, camera).distance
        assert (mask & covered).sum() / (mask | covered).sum() > 0.9
        change = np.abs(read_picture(camera.path) - read_picture(made.truth / "panos" / camera.path.name)).mean(-1)
        assert change[mask].mean() > 20
        assert np.median(change[~mask]) < 2


def test_furniture_casts_shadows(made):
    camera = made.cameras[0]
    mask = read_picture(made.truth / "masks" / f"{camera.name}.png")
    clear = cv2.dilate(mask, np.ones((3, 3))) == 0
    ratio = read_picture(camera.path).sum(-1) / read_picture(made.truth / "panos" / camera.path.name).sum(-1)
    assert np.mean(ratio[clear] < 0.93) > 0.003


def test_the_scan_is_a_fine_noisy_welded_copy_of_what_the_cameras_saw(made):
    scan, _ = read_scan(made)
    assert 0.055 < np.median(lengths(scan.corners - np.roll(scan.corners, 1, 1))) < 0.1
    assert np.bincount(components(len(scan.faces), scan.pairs), scan.areas).max() > 0.7 * scan.areas.sum()
    for camera in made.cameras:
        error = np.abs(look(scan, camera).distance - look(join([made.empty, made.furniture]), camera).distance)
        assert 0.0003 < np.median(error) < 0.004
        assert 0 < np.isinf(error).mean() < 0.03


def test_the_scan_lacks_the_floor_under_furniture(made):
    scan, _ = read_scan(made)
    floor = made.empty.vertices[:, 2].min()
    scanned, true = (mesh.areas[mesh.centres[:, 2] < floor + 0.006].sum() for mesh in (scan, made.empty))
    assert 3 < true - scanned < true / 2


def test_the_scans_texture_matches_the_panoramas(made):
    scan, uvs = read_scan(made)
    texture, camera = read_picture(made.capture / "mesh.jpg"), made.cameras[0]
    face = look(scan, camera).face
    u, v = uvs[face[face >= 0]].mean(1).T
    worn = texture[((1 - v) * texture.shape[0]).astype(int), (u * texture.shape[1]).astype(int)]
    assert np.percentile(np.abs(worn - read_picture(camera.path)[face >= 0]), 80) < 15


def test_the_seed_alone_decides_the_scene(tmp_path):
    first, again, wider, other = (
        make_sample(tmp_path / str(n), seed, width)
        for n, (seed, width) in enumerate([(4, 64), (4, 64), (4, 96), (5, 64)])
    )
    for name in ("mesh.obj", "mesh.jpg", "transforms.json", "panos/000.jpg"):
        assert (first.capture / name).read_bytes() == (again.capture / name).read_bytes()
        assert (first.capture / name).read_bytes() != (other.capture / name).read_bytes()
    assert np.array_equal(read_scan(first)[0].vertices, read_scan(wider)[0].vertices)
    assert (len(first.doorways), len(other.doorways)) == (1, 0)


@pytest.mark.parametrize(("width", "code"), [("64", 0), ("65", 2)])
def test_command(tmp_path, width, code):
    command = [sys.executable, "-m", "defurnish.core.sample", tmp_path, "--seed", "2", "--width", width]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == code, result.stderr
    assert (tmp_path / "capture" / "transforms.json").exists() == (code == 0)
