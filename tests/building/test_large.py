"""What keeps a large building as cheap, room for room, as a small one."""

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

from defurnish.core.capture.camera import Camera
from defurnish.core.capture.pictures import read_panorama, remembering
from defurnish.core.composite.tiles import zoomed
from defurnish.core.geometry.grid import grid_around
from defurnish.core.geometry.mesh import groups, soup
from defurnish.core.geometry.nearby import Nearby
from defurnish.core.geometry.planes import Plane, fit_planes
from defurnish.core.geometry.wings import LONGEST_WING, wall_points, wings_of
from defurnish.core.texture.atlas import lay_out

ROOM = 6  # metres


def rectangle(corner, along, across):
    a, b, c, d = np.array(corner, float) + np.array([[0, 0, 0], along, np.add(along, across), across])
    return [[a, b, c], [a, c, d]]


def row_of_rooms(count):
    """One floor that runs through them all, by a doorway in each wall. The floor is plane 0."""
    faces, planes = [], []
    for number in range(count):
        x = number * (ROOM + 0.2)
        faces += rectangle([x, 0, 0], [ROOM, 0, 0], [0, ROOM, 0]) + rectangle([x + ROOM, 2, 0], [0.2, 0, 0], [0, 1, 0])
        faces += rectangle([x, 0, 0], [0, ROOM, 0], [0, 0, 2.6]) + rectangle(
            [x + ROOM, 0, 0], [0, 0, 2.6], [0, ROOM, 0]
        )
        planes += [0] * 4 + [2 * number + 1] * 2 + [2 * number + 2] * 2
    return soup(np.array(faces)), np.array(planes)


def test_a_floor_through_many_rooms_is_parted_between_them():
    mesh, labels = row_of_rooms(9)
    planes = fit_planes(mesh, labels)
    wings = wings_of(mesh, groups(labels), planes, wall_points(mesh, labels, planes))
    assert sorted(np.concatenate([wing.faces for wing in wings])) == list(range(len(labels)))
    floors = [wing for wing in wings if wing.label == 0]
    assert 3 < len(floors) < 9
    assert all(np.ptp(mesh.corners[wing.faces, :, 0]) <= LONGEST_WING for wing in floors)
    assert all(
        np.isin(8 * room, wing.faces) == np.isin(8 * room + 1, wing.faces) for wing in floors for room in range(9)
    )


def test_a_long_floor_keeps_the_texels_of_a_short_one():
    def step(count):
        mesh, labels = row_of_rooms(count)
        poses = [np.eye(4) + np.outer([x, 3, 1.5, 0], [0, 0, 0, 1]) for x in np.arange(count * 8) * (ROOM + 0.2) / 8]
        layout = lay_out(mesh, labels, mesh, [Camera(None, pose, 2048) for pose in poses])
        return max(chart.texels.step for chart in layout.charts if chart.texels.plane.normal[2] > 0.9)

    assert step(25) < 1.1 * step(2)


@pytest.mark.parametrize("count", [0, 50, 20_000])
def test_the_points_in_a_box_are_those_that_a_plain_search_finds(count):
    random = np.random.default_rng(0)
    points = random.uniform(-20, 30, (count, 3)).round(1)
    spread = Nearby(points)
    for box in np.sort(random.uniform(-30, 40, (100, 2, 3)).round(1), axis=1):
        assert spread.indices(box).tolist() == np.flatnonzero(((points >= box[0]) & (points <= box[1])).all(1)).tolist()


def test_an_outline_encloses_the_same_cells_as_its_polygon():
    area = shapely.orient_polygons(shapely.Point(1, 2).buffer(3) - shapely.box(0.111, 0.222, 2.333, 2.777))
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(area)]
    edges = np.concatenate([np.stack([ring[:-1], ring[1:]], 1) for ring in rings])
    grid = grid_around(Plane(np.array([0, 0, 1.0]), 0), np.array([[-1.013, -2], [5, 4]]), 0.05, 0)
    flat = grid.flat(np.argwhere(np.ones(grid.shape))[:, ::-1])
    inside = shapely.contains_xy(area, *flat.T)
    assert np.array_equal(grid.enclosed(edges).ravel(), inside)


@pytest.mark.parametrize("width", [512, 384, 420])
def test_a_tile_of_a_small_map_is_that_part_of_the_whole_enlarged(width):
    layer = np.random.default_rng(0).random((32, 64), "f4")
    whole = cv2.resize(layer, (width, width // 2))
    for left, top, right, bottom in ((0, 0, 100, 70), (133, 51, 134, 52), (300, 100, width, width // 2)):
        assert zoomed(layer, (left, top, right, bottom), width) == pytest.approx(
            whole[top:bottom, left:right], abs=0.04
        )


def test_a_remembered_panorama_has_the_pixels_of_a_fresh_one(tmp_path):
    Image.effect_noise((4096, 2048), 40).convert("RGB").save(path := tmp_path / "a.jpg")
    camera = Camera(path, np.eye(4), 4096)
    fresh = read_panorama(camera, 1024)
    with remembering():
        read_panorama(camera, 256)
        path.unlink()
        assert np.array_equal(read_panorama(camera, 1024), fresh)
