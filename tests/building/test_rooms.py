"""Rooms, their measurements and their names, on homes whose plans are known."""

import json
from functools import cache
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
import shapely
from scenes import box, room, sheet

from defurnish.core.building.chosen import only_in
from defurnish.core.building.describe import describe
from defurnish.core.building.layout import locate, rooms_in
from defurnish.core.building.parts import parts_of
from defurnish.core.building.sdm import rebuild
from defurnish.core.building.stairs import find_stairs
from defurnish.core.capture.camera import Camera
from defurnish.core.errors import InputError
from defurnish.core.geometry.mesh import Mesh, dot, join, lengths, soup, unit, weld
from defurnish.core.geometry.planes import find_regions, merge_coplanar
from defurnish.core.geometry.rays import Caster
from defurnish.core.labels.things import Thing
from defurnish.core.plans.drawing import length_text
from defurnish.core.plans.write import write_plans
from defurnish.core.sample.homes import make_home
from defurnish.core.slices import finish

SEEDS = [pytest.param(seed, marks=[pytest.mark.slow] * (seed > 3)) for seed in range(20)]


def built(scan, thing, removed, origins):
    scan = weld(scan)
    planes = merge_coplanar(scan, finish(find_regions(scan)))
    return finish(rebuild(scan.select(~removed), planes[~removed], thing[~removed] >= 0, scan.select(removed), origins))


@cache
def emptied(seed):
    home = make_home(seed)
    return home, built(home.scan, home.thing, home.thing >= 0, home.origins)


def storeys_of(seed, things=(), names=None):
    home, sdm = emptied(seed)
    return describe(sdm.mesh, sdm.fixture, home.scan, np.full(len(home.thing), -1), list(things), home.origins, names)


def leaks(mesh, origins):
    rays = unit(np.random.default_rng(0).normal(size=(3000, 3)))
    face = Caster(mesh).cast(origins[:, None], rays).face
    return ((face < 0) | (dot(mesh.normals[face], rays) > 0)).mean()


def wall_lengths(outline):
    return np.sort(lengths(np.diff(shapely.get_coordinates(shapely.simplify(outline, 1e-3)), axis=0)))


@pytest.mark.parametrize("seed", SEEDS)
def test_each_room_has_its_true_size_and_its_doors(seed):
    home, storeys = emptied(seed)[0], storeys_of(seed)
    assert [len(storey.rooms) for storey in storeys] == list(map(len, home.outlines))
    for storey, outlines in zip(storeys, home.outlines, strict=True):
        for outline in outlines:
            (found,) = (room for room in storey.rooms if outline.contains(shapely.Point(room.middle)))
            assert found.outline.area == pytest.approx(outline.area, rel=0.01)
            assert wall_lengths(found.outline) == pytest.approx(wall_lengths(outline), abs=0.02)
        assert [opening.kind for opening in storey.openings] == ["door"] * (len(outlines) - 1)
        assert np.allclose([(o.width, o.height) for o in storey.openings], (0.9, 2.05), atol=0.04)
    assert (locate(storeys, home.origins, 1e-3) >= 0).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_shell_is_closed_and_light_whatever_stays(seed):
    home = make_home(seed)
    goes = np.append(np.random.default_rng(seed).random(home.thing.max() + 1) < 0.5, False)
    sdm = built(home.scan, home.thing, goes[home.thing], home.origins)
    shell = sdm.mesh.select(~sdm.fixture)
    assert leaks(sdm.mesh, home.origins) < 1e-3
    assert leaks(shell, home.origins) == 0
    assert (np.unique(np.sort(shell.edges), axis=0, return_counts=True)[1] == 2).all()
    assert len(shell.faces) < 60 * sum(map(len, home.outlines))


def test_a_sagging_floor_is_one_surface_and_each_room_has_its_own_walls():
    home = make_home(2)
    x, y, z = home.scan.vertices.T
    scan = Mesh(np.stack([x, y, z + 0.025 * np.sin(x) * np.cos(y) * (z < z.min() + 0.02)], 1), home.scan.faces)
    mesh, planes, fixture = built(scan, home.thing, home.thing >= 0, home.origins)
    assert len(np.unique(planes[(mesh.normals[:, 2] > 0.9) & (mesh.areas > 0.01)])) == 1
    storeys = describe(mesh, fixture, scan, np.full(len(home.thing), -1), [], home.origins)
    walls = (abs(mesh.normals[:, 2]) < 0.1) & (mesh.areas > 0.5)
    rooms = locate(storeys, (mesh.centres + 0.1 * mesh.normals)[walls])
    assert len(set(zip(planes[walls], rooms, strict=True))) == len(set(planes[walls])) == 6 + 4 * rooms.max()


def holding(name, room):
    return Thing("furniture", True, 1, "", [*room.middle, room.level + 0.4], name=name)


def test_rooms_are_named_from_what_they_held_and_by_the_artist():
    rooms = rooms_in(storeys_of(1))
    assert [room.name for room in rooms[:2]] == ["Room 1", "Room 2"]
    things = [holding(name, room) for name, room in zip(["bed", "stove", "bed"], rooms, strict=False)]
    assert [room.name for room in rooms_in(storeys_of(1, things))][:4] == ["Bedroom", "Kitchen", "Bedroom 2", "Room 1"]
    renamed = rooms_in(storeys_of(1, things, {"Nursery": np.array(things[0].centre)}))
    assert [room.name for room in renamed][:3] == ["Nursery", "Kitchen", "Bedroom 2"]


def test_only_the_named_rooms_are_emptied():
    things = [holding("bed", room) for room in rooms_in(storeys_of(1))]
    storeys = storeys_of(1, things, {"Bed, small": np.array(things[2].centre)})
    chosen = only_in(" bedroom  2,Bed, small,", storeys, things)
    assert [number for number, thing in enumerate(chosen) if thing.removed] == [1, 2]
    with pytest.raises(InputError, match=r"no room named 'attic'; the rooms are: Bedroom, Bedroom 2, Bed, small"):
        only_in("Bedroom, Attic", storeys, things)


def test_the_parts_are_the_whole_and_a_floor_is_cut_at_its_doors():
    mesh, storeys = emptied(1)[1].mesh, storeys_of(1)
    parts = parts_of(mesh, np.full(len(mesh.faces), -1), [], storeys)
    pieces = {part.path: soup(part.weights @ mesh.corners[part.faces]) for part in parts}
    assert sum(piece.areas.sum() for piece in pieces.values()) == pytest.approx(mesh.areas.sum())
    for storey in storeys:
        for one in storey.rooms:
            floor = pieces[storey.name, one.name, f"{one.name} floor"]
            assert floor.areas @ floor.normals[:, 2] == pytest.approx(one.outline.area, abs=0.5)
            assert len([path for path in pieces if path[1] == one.name]) == 2 + len(one.walls)


@pytest.mark.parametrize(("units", "metres"), [("metres", 1), ("feet", 0.3048)])
def test_the_plans_are_to_scale_and_a_name_stays_text(tmp_path, units, metres):
    (home, sdm), name = emptied(1), "<b>Tom & Ünal's</b>"
    storeys = storeys_of(1, names={name: home.origins[0]})
    cameras = [
        Camera(tmp_path / f"{n}.jpg", np.eye(4) + np.outer([*at, 0], [0, 0, 0, 1]), 64)
        for n, at in enumerate(home.origins)
    ]
    write_plans(tmp_path, sdm.mesh, storeys, cameras, units)
    listed = json.loads((tmp_path / "building.json").read_text("utf-8"))["storeys"]
    (first,) = (room for room in listed[0]["rooms"] if room["name"] == name)
    assert first["pictures"] == ["0", "1", "2"]
    assert shapely.Polygon(first["outline"]).hausdorff_distance(home.outlines[0][0]) < 0.02
    words = {text.text for text in ElementTree.parse(tmp_path / "plans" / "Storey 1.svg").iterfind(".//{*}text")}
    assert {name, length_text(max(wall["length"] for wall in first["walls"]), units)} <= words
    for storey, outlines in zip(listed, home.outlines, strict=True):
        space = ezdxf.readfile(tmp_path / "plans" / f"{storey['name']}.dxf").modelspace()
        areas = [shapely.Polygon(ring.get_points("xy")).area * metres**2 for ring in space.query('*[layer=="ROOMS"]')]
        assert sorted(areas) == pytest.approx(sorted(shapely.area(outlines)), rel=0.01)
        assert len(space.query("DIMENSION")) > 4 * len(outlines)


def test_feet_carry_their_inches():
    assert [length_text(metres, "feet") for metres in (0.91, 3.2)] == ["3' 0\"", "10' 6\""]


def test_a_window_is_measured_and_stairs_are_found():
    lower, upper = room(), room((0, 0, 2.9), (5, 4, 5.5))
    x, y, z = lower.centres.T
    glass, well = (y > 3.99) & (abs(x - 2) < 0.6) & (abs(z - 1.5) < 0.6), (z > 2.59) & (y < 1)
    shell = join([lower.select(~glass & ~well), upper.select((upper.centres[:, 2] > 2.91) | (upper.centres[:, 1] > 1))])
    shell = join([shell, sheet((1.2, 4.15, 0.7), (1.6, 0, 0), (0, 0, 1.6))])
    steps = join([box((0.25 * n, 0, 0), (0.25 * n + 0.25, 0.9, 0.18 * n + 0.18)) for n in range(15)])
    whole, origins = join([shell, steps]), np.array([[2, 2, 1.5], [2, 2, 4.4]])
    storeys = describe(
        whole, np.arange(len(whole.faces)) >= len(shell.faces), whole, np.full(len(whole.faces), -1), [], origins
    )
    (window,) = storeys[0].openings
    assert window.kind == "window"
    assert (window.width, window.height, window.foot) == pytest.approx((1.2, 1.2, 0.9), abs=0.05)
    (flight,), none = find_stairs(whole, storeys)
    assert not none and flight.outline.area == pytest.approx(0.9 * 3.75, rel=0.2)
    assert flight.treads[0, 0, 0] < flight.treads[-1, 0, 0]
