"""What goes and what stays by names, round a stand-in for the recogniser that knows the truth."""

import json

import numpy as np
import pytest
from PIL import Image
from scenes import box, delivered, empty_out, near, photograph, room, scanned, sheet

from defurnish.core.debug import record
from defurnish.core.geometry.mesh import join, sample_surface
from defurnish.core.geometry.rays import Caster
from defurnish.core.labels.recognise import Namer
from defurnish.core.segments.regions import MASK, Regions
from defurnish.core.segments.vocabulary import names_with

SPOTS = [(1.2, 1.3, 1.5), (3.7, 1.4, 1.5), (2.4, 2.4, 1.5)]
SURENESS = 9  # the logit of the true name
COUNTER, SOFA = box((1.2, 3.4, 0), (3.6, 4, 0.9)), box((1.5, 3.2, 0), (3.5, 4, 0.7))
RUG = sheet((1.6, 0.6, 0.002), (1.8, 0, 0), (0, 1.2, 0))


def shell(floor="wood floor", height=2.6):
    whole = room(high=(5, 4, height))
    up = whole.normals[:, 2].round()
    return [(name, whole.select(up == z)) for name, z in ((floor, 1), ("painted wall", 0), ("ceiling", -1))]


@pytest.fixture
def emptied(tmp_path):
    """`named` are pairs of a name and a mesh. The `unscanned` ones are only in the pictures."""

    def run(named, unscanned=(), words=None, spots=SPOTS):
        words, parts = words or {}, [*named, *unscanned]
        names, caster = names_with(words), Caster(join([mesh for _, mesh in parts]))
        owner = np.repeat(np.arange(len(parts)), [len(mesh.faces) for _, mesh in parts])
        palette = np.random.default_rng(1).permutation(np.linspace(50, 230, len(parts)))[:, None] * [1, 0.9, 0.8]

        def colour(points, normals):
            return palette[owner[caster.cast(points + 0.001 * normals, -normals).face]]

        def regions(camera, crop):
            shown = owner[caster.cast(camera.origin, crop.rays(MASK)).face]
            found = np.unique(shown)
            vectors = np.eye(len(names))[[names.index(parts[number][0]) for number in found]]
            return Regions(crop, np.packbits(shown == found[:, None, None], axis=2), np.full(len(found), 0.9), vectors)

        def ask(cameras, plans):
            yield 1
            return [[regions(camera, crop) for crop in plan] for camera, plan in zip(cameras, plans, strict=True)]

        def describe(_):
            yield 1
            return SURENESS * np.eye(len(names))

        cameras = photograph(tmp_path, caster.mesh, spots, colour, width=1024)
        scan = scanned(join([mesh for _, mesh in named]), cameras)
        return empty_out(scan, cameras, segmenter=Namer(words, ask, describe))

    return run


def gone(result):
    return sorted(thing.name for thing in result.labels.things if thing.removed)


def left_of(mesh, result):
    points = sample_surface(mesh, 0.04)[0]
    return near(points[~near(points, room(), 0.06)], result.sdm).mean()


def test_of_one_shape_a_sideboard_goes_and_a_worktop_stays(emptied):
    sideboard, worktop = (emptied([*shell(), (name, COUNTER)]) for name in ("sideboard", "kitchen cabinets"))
    assert gone(sideboard) == ["sideboard"] and left_of(COUNTER, sideboard) == 0
    assert gone(worktop) == [] and worktop.kept(COUNTER) > 0.99


def test_the_debug_page_has_an_objects_votes(emptied, tmp_path):
    with record.recording(tmp_path / "debug"):
        emptied([*shell(), ("sideboard", COUNTER)])
    facts = json.loads((tmp_path / "debug" / "recognised" / "0" / record.ENTRY).read_bytes())["facts"]
    assert facts["verdict"] == "sideboard, goes" and facts["votes"].startswith("sideboard 9")
    assert float(facts["log odds of removal by shape"]) < 0 < float(facts["log odds of removal in all"])


def test_what_stands_on_a_worktop_is_parted_from_it(emptied):
    toaster = box((2, 3.6, 0.9), (2.3, 3.8, 1.1))
    result = emptied([*shell(), ("kitchen cabinets", COUNTER), ("toaster", toaster)])
    assert gone(result) == ["toaster"] and result.kept(COUNTER) > 0.97
    assert not near(np.array([[2.15, 3.7, 1.1]]), result.sdm).any()


def test_a_radiator_between_two_pieces_of_furniture_stays(emptied):
    radiator = box((2, 3.88, 0.2), (3, 4, 0.8))
    chests = [("dresser", box((x, 3.5, 0), (x + 0.8, 4, 0.9))) for x in (1.2, 3)]
    result = emptied([*shell(), ("radiator", radiator), *chests])
    assert gone(result) == ["dresser"] * 2 and result.kept(radiator) > 0.95


def test_a_sofa_that_touches_shelves_which_reach_the_ceiling_goes_without_them(emptied):
    shelves = box((3.5, 3.6, 0), (4.5, 4, 2.6))
    result = emptied([*shell(), ("sofa", SOFA), ("built-in shelves", shelves)])
    assert gone(result) == ["sofa"] and result.kept(shelves) > 0.97


def test_a_rug_and_a_picture_go_though_the_scan_lacks_them(emptied):
    picture = sheet((2, 3.998, 1.3), (0.9, 0, 0), (0, 0, 0.6))
    result = emptied(shell(), [("rug", RUG), ("painting", picture)])
    assert gone(result) == ["painting", "rug"]
    rug = next(thing for thing in result.labels.things if thing.name == "rug")
    assert rug.size[:2] == pytest.approx([1.8, 1.2], abs=0.15)


def test_a_fitted_carpet_stays_even_if_it_is_called_a_rug(emptied):
    assert gone(emptied([*shell("rug"), ("sofa", SOFA)])) == ["sofa"]


def test_a_lamp_that_the_scan_lacks_is_placed_where_it_stands(emptied):
    result = emptied(shell(), [("floor lamp", box((4.4, 3.3, 0), (4.55, 3.45, 1.5)))])
    lamps = [thing for thing in result.labels.things if thing.removed]
    assert {lamp.name for lamp in lamps} == {"floor lamp"}
    assert all(lamp.centre[:2] == pytest.approx([4.47, 3.37], abs=0.3) for lamp in lamps)


def test_the_users_words_win_whether_or_not_they_are_usual_names(emptied):
    fridge, harp = box((0, 3.3, 0), (0.7, 4, 1.8)), box((4.2, 3.2, 0), (4.7, 3.7, 1.4))
    parts = [*shell(), ("refrigerator", fridge), ("sofa", SOFA), ("harp", harp)]
    result = emptied(parts, words={"refrigerator": 1, "harp": -1})
    assert gone(result) == ["refrigerator", "sofa"] and result.kept(harp) > 0.95


def test_walls_that_were_scanned_only_a_little_way_up_stay(emptied):
    low = [(name, mesh.select(mesh.centres[:, 2] < 1.7)) for name, mesh in shell()[:2]]
    result = emptied([*low, ("sofa", SOFA)], spots=[(x, y, 1.2) for x, y, _ in SPOTS])
    assert gone(result) == ["sofa"] and result.kept(low[1][1]) > 0.99


def test_a_remnant_that_only_furniture_holds_goes_by_any_name(emptied):
    result = emptied([*shell(), ("sofa", SOFA), ("fireplace", box((2.2, 3.3, 0.7), (2.7, 3.7, 0.9)))])
    assert not near(np.array([[2.45, 3.5, 0.9]]), result.sdm).any()


def test_a_door_and_a_window_that_lie_flush_are_listed_with_their_rectangles(emptied):
    door, window = sheet((0.5, 3.998, 0), (0.9, 0, 0), (0, 0, 2)), sheet((2.5, 3.998, 1), (1.4, 0, 0), (0, 0, 1.1))
    things = {thing.name: thing for thing in emptied(shell(), [("door", door), ("window", window)]).labels.things}
    assert sorted(things) == ["door", "window"] and not any(thing.removed for thing in things.values())
    assert things["door"].size[::2] == pytest.approx([0.9, 2], abs=0.1)
    assert things["window"].size[::2] == pytest.approx([1.4, 1.1], abs=0.1)


def shown_at(result, points):
    """The colours in the last picture, before and after."""
    stage, views = result.bake()
    camera = views[-1].camera
    at = camera.nearest_pixels(np.array(points, float), camera.width)
    return np.asarray(Image.open(camera.path), float)[at], delivered(stage, views[-1])[0][at]


def test_a_curtain_hangs_on_down_behind_a_sofa(emptied):
    sofa = box((1, 3, 0), (4, 3.8, 0.9))
    result = emptied([*shell(), ("curtains", box((2.2, 3.88, 0), (2.8, 4, 2.4))), ("sofa", sofa)])
    before, after = shown_at(result, [(2.5, 3.88, 1.8), (2.5, 3.88, 0.3), (1.7, 4, 1.8), (1.7, 4, 0.3)])
    assert abs(before[0] - before[1:3]).max(1).min() > 25
    assert after == pytest.approx(before[[0, 0, 2, 2]], abs=12)


def test_the_wall_under_a_window_is_not_made_of_the_window(emptied):
    window = sheet((0.4, 3.998, 1.1), (4.2, 0, 0), (0, 0, 1.4))
    result = emptied([*shell(), ("sofa", box((0.1, 3.2, 0), (4.9, 4, 0.9)))], [("window", window)])
    before, after = shown_at(result, [(2.5, 4, 1.8), (2.5, 4, 0.5), (0, 2, 1.8)])
    assert abs(before[0] - before[2]).max() > 25
    assert after[:2] == pytest.approx(before[[0, 2]], abs=12)
