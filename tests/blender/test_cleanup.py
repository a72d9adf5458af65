"""The operators on the building's faces, and mending its texture."""

import bpy
import numpy as np
import pytest
from looking import (
    building,
    building_mesh,
    colours_from,
    faces_of,
    largest,
    leaks,
    paint,
    select,
    share_near,
    snapshot,
    surface,
    things,
)
from PIL import Image

from defurnish.core.edit.near import distances
from defurnish.core.geometry.rays import Caster
from defurnish.operators.scene import arrays
from defurnish.operators.scene.atlas import stale_faces
from defurnish.operators.scene.editing import editing
from defurnish.operators.scene.labels import furniture_of, planes_of

ops = bpy.ops.defurnish


def on(shape, reach=0.04):
    return np.isfinite(distances(building_mesh().centres, shape, reach))


def selected():
    with editing(building()) as sdm:
        return sdm.mesh.select(sdm.selected)


def cabinet():
    """A piece of furniture, put back as if it had been missed."""
    number = largest(lambda thing: thing.removed and thing.size[2] < 1.2 and thing.size[1] < 0.6)
    ops.flip(index=number)
    ops.update()
    return number, faces_of(number)


def largest_wall():
    mesh, planes = building_mesh(), planes_of(building())
    return planes == np.bincount(planes + 1, mesh.areas * (abs(mesh.normals[:, 2]) < 0.1))[1:].argmax()


def open_floor(camera):
    """A point of the floor that is well away from any wall."""
    points, normals = surface(camera)
    floor = points[(normals[:, 2] > 0.99) & (points[:, 2] < camera.origin[2] - 1)]
    return floor[np.linalg.norm(floor - floor.mean(0), axis=1).argmin()]


@pytest.mark.parametrize("name", ["mark_furniture", "mark_keep", "flatten", "close_hole", "cut_opening", "restore"])
def test_they_need_edit_mode_and_a_selection(defurnished, name):
    with pytest.raises(RuntimeError, match="Edit Mode"):
        getattr(ops, name)()
    ops.edit(mode="EDIT")
    with pytest.raises(RuntimeError, match="Select some"):
        getattr(ops, name)()


def test_faces_marked_as_furniture_leave_the_mesh_and_the_panoramas(defurnished, sample):
    _, shape = cabinet()
    select(on(shape) & (planes_of(building()) < 0))
    assert ops.mark_furniture() == {"FINISHED"}
    ops.update()
    assert share_near(shape, building_mesh()) < 0.4
    assert share_near(shape, furniture_of(defurnished)) > 0.9
    assert max(map(leaks, sample.cameras)) < 0.005


def test_faces_marked_to_keep_stay_when_their_object_goes(defurnished):
    number, shape = cabinet()
    middle = shape.centres[:, 2].mean()
    top, foot = (shape.select(side * (shape.centres[:, 2] - middle) > 0.08) for side in (1, -1))
    select(on(shape) & (planes_of(building()) < 0) & (building_mesh().centres[:, 2] > middle))
    assert ops.mark_keep() == {"FINISHED"}
    ops.flip(index=number)
    ops.update()
    assert share_near(top, building_mesh()) > 0.95
    assert share_near(foot, building_mesh()) < 0.5
    assert not things()[-1].removed and "by hand" in things()[-1].reason


def test_flatten_puts_a_bump_back_on_its_wall(defurnished, sample):
    wall, mesh = largest_wall(), building_mesh()
    face = np.flatnonzero(wall)[mesh.areas[wall].argmax()]
    select(np.array([face]))
    bpy.ops.mesh.poke(offset=0.2)
    assert ops.flatten() == {"FINISHED"}
    flat = selected()
    assert flat.areas.sum() == pytest.approx(mesh.areas[face], rel=0.03)
    assert abs((flat.vertices - mesh.centres[face]) @ mesh.normals[face]).max() < 0.01
    ops.update()
    assert max(map(leaks, sample.cameras)) < 0.005


def test_extending_planes_closes_the_chosen_hole_and_no_other(defurnished, sample):
    camera, mesh = sample.cameras[0], building_mesh()
    spot, ceiling = open_floor(camera), (mesh.areas * -mesh.normals[:, 2]).argmax()
    (floor,) = Caster(mesh).cast(spot + np.array([0, 0, 1]), np.array([[0, 0, -1]])).face
    before = colours_from(camera.origin, [spot])
    select(np.array([floor, ceiling]))
    bpy.ops.mesh.delete(type="ONLY_FACE")
    assert ops.select_suspect(kind="holes") == {"FINISHED"}
    assert np.isfinite(distances(mesh.corners[floor], selected(), 0.05)).all()
    ops.edit(mode="OBJECT")
    select(building_mesh().centres[:, 2] < spot[2] + 0.02)
    assert ops.close_hole() == {"FINISHED"}
    ops.update()
    assert share_near(mesh.select([floor]), building_mesh()) > 0.99
    assert share_near(mesh.select([ceiling]), building_mesh()) < 0.5
    assert abs(colours_from(camera.origin, [spot]) - before).max() < 40


def test_an_opening_goes_through_both_sides_and_the_wall_keeps_its_texture(defurnished):
    wall, mesh = largest_wall(), building_mesh()
    normal, foot = mesh.normals[wall][mesh.areas[wall].argmax()], mesh.corners[wall][..., 2].min()
    middle = np.average(mesh.centres[wall], 0, mesh.areas[wall])
    with editing(building()) as sdm:  # the wall's other side
        sdm.add(type(mesh)(mesh.vertices - 0.2 * normal, mesh.faces[wall, ::-1]).select(slice(None)), 999)
    ops.update()
    defurnished.cursor.location = middle
    select(np.flatnonzero(wall)[[mesh.areas[wall].argmax()]])
    assert ops.cut_opening(width=0.4, height=0.3, sill=2.1) == {"FINISHED"}
    assert selected().areas.sum() == pytest.approx(2 * (0.4 + 0.3) * 0.2, rel=0.05)
    ops.edit(mode="OBJECT")
    assert stale_faces(building().data).sum() == 8
    ops.update()
    eyes = np.array([[*middle[:2], foot + height] for height in (2.25, 2.05)]) + 0.05 * normal
    assert (Caster(building_mesh()).cast(eyes, -normal).face >= 0).tolist() == [False, True]


def test_restore_brings_back_the_scan_and_the_furniture_within_reach(defurnished):
    number = largest(lambda thing: thing.removed and thing.size[2] < 1.2 and thing.size[1] < 0.6)
    shape, mesh = faces_of(number), building_mesh()
    below = Caster(mesh).cast(shape.centres, np.array([0, 0, -1])).face
    select(below[below >= 0])
    assert ops.restore(reach=1.3) == {"FINISHED"}
    ops.update()
    assert share_near(shape, building_mesh()) > 0.99
    assert not things()[number].removed
    centres = building_mesh().centres.round(5)
    assert len(np.unique(centres, axis=0)) == len(centres)


def test_leftovers_are_suspect(defurnished, sample):
    ops.edit(mode="EDIT")
    bpy.ops.mesh.primitive_cube_add(size=0.1, location=sample.cameras[0].origin)
    crumb = selected()
    assert ops.select_suspect(kind="leftovers") == {"FINISHED"}
    assert share_near(crumb, selected()) == 1
    assert selected().areas.sum() < 0.03 * sample.empty.areas.sum()


def test_invented_surface_is_suspect(defurnished):
    scanned = arrays.triangles_of(defurnished.objects["Scan"])
    ops.edit(mode="EDIT")
    assert ops.select_suspect(kind="invented") == {"FINISHED"}
    assert selected().areas.sum() > 0.5
    assert share_near(selected(), scanned) < 0.5


def test_mending_takes_a_stain_away_and_each_seed_fills_differently(defurnished, sample):
    camera = sample.cameras[0]
    spot, points = open_floor(camera), surface(camera, 512)[0]
    apart, clean = np.linalg.norm(points - spot, axis=1), colours_from(camera.origin, points)
    paint(camera.origin, spot, (0, 0, 255), 3)
    fills = []
    for seed in (0, 1):
        assert ops.mend(spot=[*spot, 0, 0, 1], radius=0.2, seed=seed) == {"FINISHED"}
        change = colours_from(camera.origin, points) - clean
        assert abs(change[apart < 0.05].mean(0)).max() < 25
        assert np.percentile(abs(change[apart > 0.5]), 99.9) <= 3
        fills.append(change[apart < 0.15])
    assert abs(fills[0] - fills[1]).mean() > 0.5


def test_mending_from_a_source_copies_it_into_the_panoramas(defurnished, sample, tmp_path):
    camera = sample.cameras[0]
    spot = open_floor(camera)
    source = spot + np.array([0.6, 0, 0])
    paint(camera.origin, source, (0, 0, 255), 4)
    assert ops.pick_source(spot=[*source, 0, 0, 1]) == {"FINISHED"}
    ops.mend(spot=[*spot, 0, 0, 1], source=bpy.context.window_manager.defurnish.source, radius=0.25)
    ops.export(directory=str(tmp_path))
    picture = np.asarray(Image.open(tmp_path / "panos" / camera.path.name), float)
    for red, _, blue in (*colours_from(camera.origin, [spot]), *picture[camera.nearest_pixels(spot[None], 512)]):
        assert blue > red + 80


def test_mending_in_mid_air_is_refused(defurnished, sample):
    before = snapshot()
    with pytest.raises(RuntimeError, match="not on the empty building"):
        ops.mend(spot=[*sample.cameras[0].origin, 0, 0, 1])
    assert snapshot() == before
