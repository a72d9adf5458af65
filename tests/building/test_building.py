"""Labels and the SDM on rooms of each awkward shape, by geometry alone."""

import numpy as np
import pytest
from scenes import box, empty_out, near, photograph, pillar, room, scanned, sheet

from defurnish.core.geometry.mesh import Mesh, components, join, sample_surface

SPOTS = [(1.2, 1.3, 1.5), (3.7, 1.4, 1.5), (2.4, 2.5, 1.5)]
SOFA = join([box((1.5, 3.1, 0), (3.5, 3.7, 0.4)), box((1.5, 3.7, 0), (3.5, 4, 0.8))])


@pytest.fixture
def emptied(tmp_path):
    def run(*parts, spots=SPOTS, only_clutter=False, **looks):
        cameras = photograph(tmp_path, join(list(parts)), spots, **looks)
        return empty_out(scanned(join(list(parts)), cameras), cameras, only_clutter=only_clutter)

    return run


def left_of(furniture, result, building):
    points = sample_surface(furniture, 0.04)[0]
    return near(points[~near(points, building, 0.06)], result.sdm).mean()


def shaped(mesh, change):
    return Mesh(np.stack(change(*mesh.vertices.T), 1), mesh.faces)


SHELLS = {
    "plain": room(),
    "sloped ceiling": shaped(room(), lambda x, y, z: (x, y, z * (0.85 + 0.12 * x))),
    "skewed walls": shaped(room(), lambda x, y, z: (x * (1 + 0.07 * y), y, z)),
    "bowed wall": shaped(room(), lambda x, y, z: (x, y - (1 - y / 4) * 0.8 * np.sin(np.pi * x / 5), z)),
}


@pytest.mark.parametrize("name", SHELLS)
def test_the_room_comes_back_whole_and_in_its_place(name, emptied):
    result = emptied(SHELLS[name], SOFA)
    assert left_of(SOFA, result, SHELLS[name]) == 0
    assert near(sample_surface(SHELLS[name], 0.05)[0], result.sdm).mean() > 0.99
    assert near(sample_surface(result.sdm, 0.05)[0], SHELLS[name]).mean() > 0.99
    assert result.leaks() < 0.002


def test_a_plain_room_is_one_light_closed_piece(emptied):
    sdm = emptied(room(), SOFA).sdm
    assert len(sdm.faces) < 100
    assert components(len(sdm.faces), sdm.pairs).max() == 0
    assert sdm.areas.sum() == pytest.approx(room().areas.sum(), rel=0.01)


def test_a_scan_without_a_ceiling_keeps_its_walls(emptied):
    shell = room().select(room().normals[:, 2] > -0.5)
    result = emptied(shell, SOFA)
    assert left_of(SOFA, result, shell) == 0
    assert near(sample_surface(shell, 0.05)[0], result.sdm).mean() > 0.98


def test_each_storey_is_emptied(emptied):
    lift = np.array([0, 0, 2.9])
    shell, sofas = (join([part, Mesh(part.vertices + lift, part.faces)]) for part in (room(), SOFA))
    result = emptied(shell, sofas, spots=[*SPOTS, *(SPOTS + lift)])
    assert left_of(sofas, result, shell) == 0
    assert result.leaks() < 0.002


def test_a_wall_comes_back_from_behind_a_wardrobe_that_nearly_fills_it(emptied):
    wardrobe = box((0.2, 3.4, 0), (4.8, 4, 2.2))
    result = emptied(room(), wardrobe)
    assert left_of(wardrobe, result, room()) == 0
    assert near(sample_surface(sheet((0, 4, 0), (5, 0, 0), (0, 0, 2.6)), 0.05)[0], result.sdm).mean() > 0.99


FIXTURES = {
    "counter": box((0, 0.5, 0), (0.6, 3, 0.9)),
    "island": box((1.6, 0.3, 0), (3.4, 1.1, 0.9)),
    "column": pillar(4.2, 2.4, 0.15, 0, 2.6),
    "radiator": box((2, 0.02, 0.15), (3, 0.12, 0.75)),
    "open door": box((4.1, 2.2, 0), (5, 2.24, 2.05)),
    "stairs": join([box((0.1 + 0.3 * n, 0, 0), (0.4 + 0.3 * n, 0.9, 0.18 * (7 - n))) for n in range(7)]),
    "step": box((3.9, 0, 0), (5, 4, 0.16)),
    "duct": box((0, 2, 2.3), (5, 2.3, 2.6)),
    "pendant lamp": join([pillar(3, 2, 0.03, 2.1, 2.6), pillar(3, 2, 0.2, 1.9, 2.1)]),
    "toilet": join([pillar(4.6, 2.5, 0.2, 0, 0.4), pillar(4.85, 2.5, 0.15, 0, 0.8)]),
    "square toilet": join([box((4.35, 2.3, 0), (4.8, 2.7, 0.4)), box((4.8, 2.3, 0), (5, 2.7, 0.8))]),
    "fireplace": join([box((4.8, 1.9, 0), (5, 3.1, 1.1)), box((4.5, 1.9, 0), (4.8, 3.1, 0.04))]),
}


@pytest.mark.parametrize("name", FIXTURES)
def test_a_fixture_stays_while_the_sofa_goes(name, emptied):
    result = emptied(room(), FIXTURES[name], SOFA)
    assert result.kept(FIXTURES[name]) > 0.95
    assert left_of(SOFA, result, room()) == 0


def test_only_clutter_goes_from_floors_desks_and_counters(emptied):
    desk = join([box((3.6, 3.2, 0.7), (4.9, 3.9, 0.75)), box((3.6, 3.2, 0), (3.7, 3.9, 0.7))])
    clutter = join([pillar(4.3, 3.5, 0.1, 0.75, 1), pillar(0.3, 2, 0.1, 0.9, 1.2), pillar(2.5, 0.7, 0.15, 0, 0.3)])
    stays = join([room(), desk, FIXTURES["counter"]])
    result = emptied(stays, clutter, only_clutter=True)
    assert [thing.kind for thing in result.labels.things if thing.removed] == ["clutter"] * 3
    assert result.kept(desk) > 0.95
    assert near(np.array([[4.3, 3.5, 0.75], [0.3, 2, 0.9], [2.5, 0.7, 0]]), result.sdm).all()


def floor_with(inside):
    def colour(points, normals):
        marked = (points[:, 2] < 0.01) & inside(*points.T[:2])
        return np.where(marked[:, None], [150, 40, 40], np.where(normals[:, 2:] > 0.5, [170, 150, 120], 200))

    return colour


@pytest.mark.parametrize(
    ("inside", "rugs"),
    [
        pytest.param(lambda x, y: (abs(x - 2.5) < 1) & (abs(y - 1.8) < 0.7), 1, id="rug"),
        pytest.param(lambda x, y: np.hypot(x - 2.5, y - 1.8) < 0.8, 1, id="round rug"),
        pytest.param(lambda x, y: x > 3, 0, id="change of flooring"),
        pytest.param(lambda x, y: (x > 4.4) & (abs(y - 2) < 0.7), 0, id="hearth"),
    ],
)
def test_only_an_island_in_the_floor_is_a_rug(inside, rugs, emptied):
    things = emptied(room(), colour=floor_with(inside)).labels.things
    assert [thing.kind for thing in things if thing.removed] == ["rug"] * rugs


def test_a_mirror_stays_and_is_listed_if_it_shows_furniture(emptied):
    def chequered(points, normals):
        cells = np.floor(points / [0.37, 0.43, 0.31] + 0.123).astype(int) @ [7, 13, 29]
        return np.random.default_rng(0).uniform(40, 230, (64, 3))[cells % 64]

    def glass(points):
        return (points[:, 1] < 0.01) & (abs(points[:, 0] - 2.5) < 0.6) & (abs(points[:, 2] - 1.3) < 0.6)

    things = emptied(room(), SOFA, colour=chequered, mirror=glass, width=1024).labels.things
    (mirror,) = [thing for thing in things if thing.kind == "mirror"]
    assert not mirror.removed
    assert mirror.centre == pytest.approx([2.5, 0, 1.3], abs=0.25)


def test_a_pit_in_the_floor_is_flattened(emptied):
    dented = shaped(
        room(), lambda x, y, z: (x, y, z - (z == 0) * 0.25 * np.exp(-((x - 2.5) ** 2 + (y - 1) ** 2) / 0.03))
    )
    assert emptied(dented).sdm.vertices[:, 2].min() > -0.02
