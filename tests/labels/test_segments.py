"""What becomes of a segmenter's answers. A stand-in draws them from the scene's own shapes."""

import numpy as np
import pytest
from scenes import box, delivered, empty_out, pale, photograph, room, scanned

from defurnish.core.errors import InputError
from defurnish.core.geometry.mesh import join
from defurnish.core.geometry.rays import Caster
from defurnish.core.labels.close_ups import ring
from defurnish.core.labels.label import Segmenter, label_scan
from defurnish.core.masks.people import masks_of_people
from defurnish.core.segments.answers import Answer
from defurnish.core.segments.classes import ADE20K, classes_of, words_of
from defurnish.core.settings import Settings
from defurnish.core.slices import finish
from defurnish.core.views.crops import Crop, cut, inset

SPOTS = [(2, 2, 1.5), (3.5, 2.2, 1.5), (1.2, 1.2, 1.5)]
COCO = ["person", "couch", "toilet", "tv", "bed"]
SCREEN, CHEST = box((2, 3.88, 1), (3, 4, 1.6)), box((4.4, 0.5, 0), (5, 1.5, 0.8))
FIGURE = box((3.4, 0.8, 0), (3.8, 1.1, 1.7))


def oracle(shapes, boxes, table=None, only_in=None, plans_seen=None):
    """`shapes` are pairs of a class and a mesh. Those in `only_in` show in that picture alone."""
    names = COCO if boxes else ADE20K

    def look(camera, crop):
        present = [(name, mesh) for name, mesh in shapes if (only_in or {}).get(name, camera.name) == camera.name]
        owner = np.repeat(np.arange(len(present) + 1), [len(m.faces) for m in (*(m for _, m in present), room())])
        shown = owner[Caster(join([*(mesh for _, mesh in present), room()])).cast(camera.origin, crop.rays(128)).face]
        if not boxes:
            label = np.array([*(names.index(name) for name, _ in present), 0])[shown]
            return np.dstack([label, np.full(label.shape, 0.95)])
        found = np.zeros((len(shapes), 6))
        for number, (name, _) in enumerate(present):
            if len(at := np.argwhere(shown == number)[:, ::-1]):
                found[number] = names.index(name), 0.97, *at.min(0) / 128, *(at.max(0) + 1) / 128
        return found

    def ask(cameras, plans):
        yield 1
        (plans_seen if plans_seen is not None else []).extend(plans)
        return [
            Answer(plan, np.array([look(c, crop) for crop in plan])) for c, plan in zip(cameras, plans, strict=True)
        ]

    return Segmenter(classes_of(names, words_of(Settings(classes=table), names)), ask)


@pytest.fixture(scope="module")
def lounge(tmp_path_factory):
    mesh = join([room(), SCREEN, CHEST])
    cameras = photograph(tmp_path_factory.mktemp("lounge"), mesh, SPOTS)
    return scanned(mesh, cameras), cameras


def label(scan, cameras, segmenter=None):
    return finish(label_scan(scan, cameras, None, np.zeros(len(scan.faces), int), segmenter=segmenter))


def removed_share(scan, labels, part):
    inside = ((scan.centres > part.vertices.min(0) - 0.01) & (scan.centres < part.vertices.max(0) + 0.01)).all(1)
    return labels.removed[inside & (labels.thing >= 0)].mean()


@pytest.mark.parametrize("boxes", [False, True])
def test_the_segmenter_overturns_what_geometry_alone_decides(lounge, boxes):
    alone = label(*lounge)
    assert (removed_share(lounge[0], alone, SCREEN), removed_share(lounge[0], alone, CHEST)) == (0, 1)
    labels = label(*lounge, oracle([("tv" if boxes else "television receiver", SCREEN), ("toilet", CHEST)], boxes))
    assert (removed_share(lounge[0], labels, SCREEN), removed_share(lounge[0], labels, CHEST)) == (1, 0)
    assert any("but looks like a toilet" in thing.reason for thing in labels.things)


def test_geometry_decides_on_a_cabinet_unless_the_users_table_does(lounge, tmp_path):
    shapes = [("cabinet", SCREEN), ("cabinet", CHEST)]
    assert (label(*lounge, oracle(shapes, False)).removed == label(*lounge).removed).all()
    (table := tmp_path / "classes.toml").write_text('keep = ["Cabinet "]\r\n', "utf-8-sig")
    assert not label(*lounge, oracle(shapes, False, table)).removed.any()


def test_the_users_word_on_a_class_wins_under_either_name(lounge, tmp_path):
    (table := tmp_path / "classes.toml").write_text('keep = ["sofa"]')
    labels = label(*lounge, oracle([("couch", CHEST)], True, table, only_in={"couch": "1"}))
    assert not labels.removed.any()
    assert "looks like a couch, which your table keeps" in [thing.reason for thing in labels.things]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('keep = ["sofas"]', "did you mean 'sofa'"),
        ('delete = ["sofa"]', "'delete' is not a list of class names under one of remove, keep, ask"),
        ('keep = "sofa"', "is not a list"),
        ('keep = ["sofa"]\nremove = ["sofa"]', "in two lists"),
        ("keep = [sofa]", "cannot be read as a TOML file"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "classes.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        words_of(Settings(classes=tmp_path / "classes.toml"), ADE20K)


def test_outlines_cut_a_seat_from_the_counter_that_it_touches(tmp_path):
    counter, seat = box((0.5, 3.4, 0), (4.5, 4, 0.9)), box((2, 2.85, 0), (2.6, 3.4, 0.9))
    cameras = photograph(tmp_path, mesh := join([room(), counter, seat]), [(1, 1.8, 1.5), (3.8, 2, 1.5), (2.3, 1, 1.5)])
    labels = label(scan := scanned(mesh, cameras), cameras, oracle([("counter", counter), ("stool", seat)], False))
    assert removed_share(scan, labels, box((2, 2.85, 0), (2.6, 3.3, 0.9))) > 0.9
    assert removed_share(scan, labels, box((0.5, 3.5, 0), (4.5, 4, 0.9))) < 0.05
    labels = label(scan, cameras, oracle([("table", counter)], False))
    assert removed_share(scan, labels, box((0.5, 3.5, 0), (4.5, 4, 0.9))) < 0.05


def test_a_rug_that_only_the_segmenter_sees_is_removed(lounge):
    labels = label(*lounge, oracle([("rug", box((1.5, 0.5, 0), (3.5, 1.7, 0.001)))], False))
    (rug,) = (thing for thing in labels.things if thing.kind == "rug")
    assert rug.removed
    assert rug.size[:2] == pytest.approx([2, 1.2], abs=0.15)


def test_a_fitted_carpet_stays_though_it_is_called_a_rug(lounge):
    labels = label(*lounge, oracle([("rug", box((0, 0, 0), (5, 4, 0.001)))], False))
    assert not [thing for thing in labels.things if thing.patch and thing.removed]


def test_the_ring_leaves_no_gap_and_close_ups_are_few(lounge):
    camera, plans = lounge[1][0], []
    rays = camera.all_rays(256)[52:100]  # from 17 degrees up to 50 down
    assert (np.max([inset(crop.places(rays)) for crop in ring(camera)], axis=0) > 0).all()
    label(*lounge, oracle([("sofa", CHEST)], False, plans_seen=plans))
    assert [len(plan) for plan in plans] == [4, 4, 4]


def test_a_crop_shows_what_its_rays_point_at(lounge):
    camera, crop = lounge[1][0], Crop(250, -30, 70)
    assert abs(cut(camera.all_rays(1024), camera, crop, 64) - crop.rays(64)).max() < 1e-3


def dark_figure(points, normals):
    inside = ((points > FIGURE.vertices.min(0) - 0.002) & (points < FIGURE.vertices.max(0) + 0.002)).all(1)
    return np.where(inside[:, None], [60, 30, 90], pale(points, normals))


@pytest.mark.parametrize("boxes", [False, True])
def test_a_person_in_one_picture_is_removed_from_it(tmp_path, boxes):
    cameras = photograph(tmp_path, room(), SPOTS)
    photograph(tmp_path, join([room(), FIGURE]), SPOTS[:1], dark_figure)
    scan = scanned(room(), cameras)
    result = empty_out(scan, cameras, segmenter=oracle([("person", FIGURE)], boxes, only_in={"person": "0"}))
    (person,) = (thing for thing in result.labels.things if thing.removed)
    assert (person.kind, person.picture) == ("person", "0")
    assert person.centre == pytest.approx([3.6, 0.95, 0.85], abs=0.35)
    stage, views = result.bake()
    picture, _ = delivered(stage, views[0])
    figure = views[0].gbuffer.picture[..., 1] < 50
    tight = masks_of_people([person], 512)[0]
    assert (tight & figure).sum() / (tight | figure).sum() > 0.8
    assert picture[figure].min() > 150
    assert delivered(stage, views[1])[1] is None


@pytest.mark.parametrize("shape", [box((1, 3.99, 0.9), (1.6, 4, 2)), box((1, 3.99, 0), (1.6, 4, 1.7))])
def test_a_person_on_a_poster_stays(lounge, shape):
    assert not [thing for thing in label(*lounge, oracle([("person", shape)], True)).things if thing.picture]
