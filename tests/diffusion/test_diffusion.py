"""The control images and the two diffusion fills, round a stand-in for the network."""

import copy

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import box, empty_out, photograph, room, scanned
from stand_ins import Painter

from defurnish.core.capture.camera import Camera
from defurnish.core.diffusion import guard
from defurnish.core.diffusion.control import control_of, panorama_control
from defurnish.core.diffusion.panorama import MARGIN, Inpainted, blend, inpainted, upscaled
from defurnish.core.diffusion.repaint import TRIES, repaint_views, texture_from_panoramas
from defurnish.core.diffusion.surface import invented_spots
from defurnish.core.geometry.mesh import join
from defurnish.core.geometry.rays import Caster
from defurnish.core.imaging.morphology import grown, round_grown
from defurnish.core.slices import finish
from defurnish.core.texture import notes
from defurnish.core.views.crops import Crop

POSE = np.array([[1.0, 0, 0, 2], [0, 0, -1, 1.5], [0, 1, 0, 1.5], [0, 0, 0, 1]])


def test_edges_are_on_every_crease_and_nowhere_else():
    """So there is none between coplanar faces, none on a floor toward the horizon, and none at the seam."""
    camera, size = Camera(None, POSE, 512), np.array([30, 4, 2.6])
    depth, normals, edges = panorama_control(Caster(room(high=size)), camera, 512)
    side = (normals @ [1, 3, 9]).round()
    creases = (side != np.roll(side, 1, 1)) | (np.diff(side, axis=0, prepend=side[:1]) != 0)
    assert not (edges & ~round_grown(creases, 2)).any()
    assert round_grown(edges, 2)[creases].mean() > 0.98
    assert not edges[100:160, [0, -1]].any()
    assert depth[-1].mean() == pytest.approx(1.5, abs=0.01)


def test_a_surface_before_a_parallel_one_has_an_edge():
    building = Caster(join([room(), box((1.5, 3.9, 1), (2.5, 4, 2))]))
    control = control_of(building, np.array([2, 1.5, 1.5]), Crop(90, 0, 40).rays(128))
    assert np.ptp(control.normals, axis=(0, 1)).max() < 1e-3
    assert control.edges[64].sum() == control.edges[:, 64].sum() == 2


@pytest.fixture
def panorama():
    """Smooth, and continuous across its seam."""
    rows, columns = np.mgrid[:128, :256]
    wave = 120 + 40 * np.sin(columns * np.pi / 128) + rows / 4
    return np.dstack([wave, 0.9 * wave, 0.8 * wave]).astype("u1")


def paint_panorama(panorama, mask, paint, **options):
    painter = Painter(paint)
    return finish(inpainted(painter, panorama, mask, np.zeros_like(mask), 0, **options)), painter


def test_a_mask_across_the_seam_is_painted_in_one_piece(panorama):
    mask = np.zeros((128, 256), bool)
    mask[70:100, -20:] = mask[70:100, :20] = True
    _, painter = paint_panorama(panorama, mask, lambda picture, *_: picture)
    (hole,) = painter.asked[0]["masks"]
    assert hole.shape[1] > 256
    assert cv2.connectedComponents(hole.astype("u1"))[0] == 2
    assert abs(np.nonzero(hole)[1].mean() / hole.shape[1] - 0.5) < 0.4


def test_the_seam_is_closed_even_if_the_mask_goes_all_round(panorama):
    mask = np.zeros((128, 256), bool)
    mask[60:110] = True
    slope = lambda picture, hole, _: picture + hole[..., None] * np.linspace(-60, 60, picture.shape[1])[:, None]  # noqa: E731
    done, painter = paint_panorama(panorama, mask, slope)
    large = finish(upscaled(painter, done))
    for picture in (done.picture, large):
        assert abs(picture - np.roll(picture, 1, 1).astype(int)).max() < 12


def test_the_models_shift_of_colour_is_undone(panorama):
    mask = grown(np.arange(128 * 256).reshape(128, 256) == 80 * 256 + 100, 20)
    done, _ = paint_panorama(panorama, mask, lambda picture, *_: picture * [1.2, 1, 0.85])
    assert abs(done.picture - panorama.astype(int)).max() <= 3


@pytest.mark.parametrize("width", [1024, 1000])
def test_pixels_outside_the_blend_are_identical(panorama, width):
    mask = np.zeros((128, 256), bool)
    mask[70:100, 240:] = True
    done, painter = paint_panorama(panorama, mask, lambda picture, hole, _: np.where(hole[..., None], 250, picture + 9))
    original = np.random.default_rng(0).integers(0, 100, (width // 2, width, 3), "u1")
    image = Image.fromarray(original)
    blend(image, finish(upscaled(painter, done)), done.mask)

    def full(small):
        return cv2.resize(small.view("u1"), image.size, interpolation=cv2.INTER_NEAREST_EXACT) > 0

    assert (np.asarray(image) == original)[~full(round_grown(mask, MARGIN))].all()
    assert np.asarray(image)[full(mask)].min() > 200
    assert len(painter.asked[1]["tiles"]) == 2


@pytest.mark.parametrize("erases_shadows", [False, True])
def test_a_tuned_models_changes_count_near_the_mask_only(panorama, erases_shadows):
    mask, shaded = np.zeros((128, 256), bool), panorama.copy()
    mask[50:80, 100:150] = True
    shaded[80:96, 110:140] //= 2
    shaded[10:25, 10:40] //= 2
    painter = Painter(lambda picture, *_: np.where(picture[..., :1] < 90, 2 * picture, picture))
    done = finish(inpainted(painter, np.maximum(shaded, 45), mask, np.zeros_like(mask), 0, erases_shadows))
    assert done.mask[93, 125] == erases_shadows
    assert not done.mask[:30].any()


@pytest.fixture
def view():
    """A wall and a floor with some grain; the mask; the line between the two."""
    picture = np.full((256, 256, 3), 200.0) + np.random.default_rng(0).normal(0, 3, (256, 256, 1))
    picture[120:] -= 50
    mask, edges = np.zeros((2, 256, 256), bool)
    mask[60:220, 40:220], edges[120] = True, True
    return picture.astype("u1"), mask, edges


def with_chair(picture, x, y, colour):
    for left, top, right, bottom in ((0, 0, 40, 35), (0, 35, 50, 42), (0, 42, 4, 75), (46, 42, 50, 75)):
        cv2.rectangle(picture, (x + left, y + top), (x + right, y + bottom), colour, -1)
    return picture


def test_the_guard_lets_new_grain_pass(view):
    before, mask, edges = view
    after = before + np.random.default_rng(1).normal(0, 5, before.shape) * mask[..., None]
    assert guard.fault_of(before, after.astype("u1"), mask, edges) == ""


@pytest.mark.parametrize(("colour", "fault"), [((90, 50, 30), guard.FURNITURE), ((175, 175, 175), guard.LINES)])
def test_the_guard_rejects_a_planted_chair(view, colour, fault):
    before, mask, edges = view
    assert guard.fault_of(before, with_chair(before.copy(), 100, 130, colour), mask, edges) == fault


@pytest.mark.parametrize("size", [1, 3])
def test_the_guard_lets_a_coarse_material_be_drawn_anew_but_finds_a_chair_on_it(view, size):
    plain, mask, edges = view
    stones = [cv2.GaussianBlur(np.random.default_rng(n).normal(size=(256, 256)), (0, 0), size) for n in (1, 2)]
    before, after = ((plain + (15 * layer / layer.std())[..., None]).clip(0, 255).astype("u1") for layer in stones)
    after = np.where(mask[..., None], after, before)
    assert guard.fault_of(before, after, mask, edges) == ""
    assert guard.fault_of(before, with_chair(after, 100, 130, (90, 50, 30)), mask, edges) == guard.FURNITURE


def test_the_guard_rejects_noise(view):
    before, mask, edges = view
    noise = np.where(np.indices(before.shape).sum(0) % 2, 40, -40) * mask[..., None]
    assert guard.fault_of(before, (before + noise).astype("u1"), mask, edges) == guard.MATERIAL


def test_the_guard_rejects_a_line_that_has_faded(view):
    before, mask, edges = view
    after = np.where(mask[..., None], cv2.blur(before, (1, 61)), before)
    assert guard.fault_of(before, after, mask, edges) == guard.LINES


@pytest.fixture(scope="module")
def baked(tmp_path_factory):
    """A room whose wardrobe and chest hid parts of it from both cameras: the building, its atlas and the cameras."""
    mesh = join([room(), box((1, 3.4, 0), (2.5, 4, 1.9)), box((3, 0.5, 0), (4, 1.5, 0.6))])
    cameras = photograph(tmp_path_factory.mktemp("room"), mesh, [(2, 2, 1.5), (3.5, 2.5, 1.5)])
    building, atlas, _ = empty_out(scanned(mesh, cameras), cameras).atlas()
    return building, atlas, cameras


def repaint(baked, paint):
    building, atlas, cameras = baked[0], copy.deepcopy(baked[1]), baked[2]
    painter = Painter(paint)
    tally = finish(repaint_views(painter, building, atlas, invented_spots(building.mesh, atlas), cameras, 0))
    return atlas.pages[0] - baked[1].pages[0].astype(int), tally, painter


def invented(atlas):
    return (atlas.notes[0][..., 3] != notes.SEEN).repeat(4, 0).repeat(4, 1)


def test_each_invented_spot_is_painted_once_and_nothing_else_is(baked):
    def redder_inside(picture, hole, _):
        return picture + cv2.GaussianBlur(grown(hole, -MARGIN - 3).astype("f4"), (0, 0), 1)[..., None] * [8, 0, 0]

    change, tally, painter = repaint(baked, redder_inside)
    spots = invented_spots(baked[0].mesh, baked[1])
    assert not change[~invented(baked[1])].any()
    assert change[..., 0].max() == 8
    assert (change[4 * spots.cell[:, 1], 4 * spots.cell[:, 0], 0] > 4).mean() > 0.6
    assert 2 <= tally.views <= 5
    assert not tally.retried and not tally.rejected
    assert all(asked["strength"] < 1 and asked["edges"].any() for asked in painter.asked)


def planting(picture, hole, _):
    y, x = np.unravel_index(cv2.distanceTransform(hole.astype("u1"), cv2.DIST_L2, 3).argmax(), hole.shape)
    return with_chair(picture, int(x) - 20, int(y) - 20, (90, 50, 30))


def test_a_chair_that_keeps_coming_back_leaves_the_patch_fill(baked):
    change, tally, painter = repaint(baked, planting)
    seeds = [seed for asked in painter.asked for seed in asked["seeds"]]
    assert not change.any()
    assert tally.rejected == {guard.FURNITURE: tally.views}
    assert len(set(seeds)) == TRIES * tally.views


def test_another_seed_may_mend_it(baked):
    tried = set()

    def at_first(picture, hole, seed):
        again = hole.tobytes() in tried
        tried.add(hole.tobytes())
        return picture if again else planting(picture, hole, seed)

    _, tally, _ = repaint(baked, at_first)
    assert (tally.retried, tally.rejected) == (tally.views, {})


def test_the_atlas_takes_its_invented_colours_from_the_inpainted_panoramas(baked):
    building, atlas, cameras = baked[0], copy.deepcopy(baked[1]), baked[2]

    def with_red_under_the_chest(number):
        rays = cameras[number].all_rays(512)
        points = cameras[number].origin + rays * building.cast(cameras[number].origin, rays).distance[..., None]
        red = np.linalg.norm(points - [3.5, 1, 0], axis=-1) < 0.3
        return Inpainted(np.where(red[..., None], [250, 60, 60], 200).astype("u1"), np.ones_like(red), 0)

    spots = invented_spots(building.mesh, atlas)
    finish(texture_from_panoramas(building, atlas, spots, cameras, with_red_under_the_chest))
    colours = atlas.pages[0][4 * spots.cell[:, 1], 4 * spots.cell[:, 0]].astype(int)
    apart = np.linalg.norm(spots.points - [3.5, 1, 0], axis=1)
    assert (colours[apart < 0.22] @ [1, -1, 0]).min() > 120
    assert (colours[apart > 0.4] @ [1, -1, 0]).max() < 30
