"""Bringing a capture into the working frame, and never accepting one that does not line up."""

from dataclasses import replace

import format_files
import numpy as np
import pytest
from capture_files import read_scan
from PIL import Image
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from defurnish.core.capture import seams
from defurnish.core.capture.hints import Hints
from defurnish.core.capture.pictures import read_coverage, read_panorama
from defurnish.core.capture.read import read_capture
from defurnish.core.capture.settle import settle
from defurnish.core.capture.viewpoints import choose_viewpoints
from defurnish.core.errors import InputError
from defurnish.core.geometry.mesh import Mesh
from defurnish.core.geometry.rays import Caster
from defurnish.core.slices import finish


def matrix(turn=(0, 0, 0), scale=1, shift=(0, 0, 0)):
    """`turn` is a rotation vector in degrees."""
    linear = Rotation.from_rotvec(turn, degrees=True).as_matrix() * scale
    return np.vstack([np.column_stack([linear, shift]), [0, 0, 0, 1]])


def moved(points, by):
    return points @ by[:3, :3].T + by[:3, 3]


def rigid(pose):
    return np.column_stack([pose[:, :3] / np.linalg.norm(pose[:, 0]), pose[:, 3]])


@pytest.fixture(scope="module")
def scan(sample):
    return Mesh(*read_scan(sample)[:2])


@pytest.fixture(scope="module")
def clean(sample):
    return finish(read_capture(sample.capture))


@pytest.fixture(scope="module")
def photos(sample, tmp_path_factory):
    format_files.nerfstudio(sample, folder := tmp_path_factory.mktemp("photos"))
    return finish(read_capture(folder))


def settled(mesh, capture, change=lambda pose: pose, **hints):
    cameras = [replace(camera, pose=rigid(change(camera.pose))) for camera in capture.cameras]
    return finish(settle(mesh, np.zeros(3), replace(capture, cameras=cameras), Hints(**hints)))


def assert_restored(result, frame, capture, scale=1e-6, turn=0.003):
    """The working frame is the sample's own, but for a turn about Z and a shift; and the cameras are right in it."""
    assert not result.problem and not any(verdict.problem for verdict in result.verdicts)
    whole = result.to_working @ frame
    assert np.linalg.norm(whole[:, 2]) == pytest.approx(1, abs=scale)
    assert np.allclose(rigid(whole)[:3, 2], [0, 0, 1], atol=0.002)
    assert np.allclose((np.eye(4) if result.to_source is None else result.to_source) @ result.to_working, np.eye(4))
    for ours, true in zip(result.cameras, capture.cameras, strict=True):
        assert np.allclose(ours.pose, rigid(whole @ true.pose), atol=turn)


def test_a_clean_capture_keeps_its_frame_and_has_nothing_to_say(scan, clean):
    result = settled(scan, clean)
    assert (result.to_source, result.notes, result.backward.any()) == (None, [], False)
    assert all(np.allclose(a.pose, b.pose) for a, b in zip(result.cameras, clean.cameras, strict=True))


@pytest.mark.parametrize("pictures", ["panoramas", "photos", "none"])
@pytest.mark.parametrize("seed", range(5))
def test_any_unit_and_tilt_is_undone(seed, pictures, scan, clean, photos):
    random = np.random.default_rng(seed)
    frame = matrix(random.uniform(-120, 120, 3), [1000, 100, 1 / 0.3048, 1 / 0.0254, 1][seed], random.normal(size=3))
    capture = {"panoramas": clean, "photos": photos, "none": replace(clean, cameras=[])}[pictures]
    result = settled(Mesh(moved(scan.vertices, frame), scan.faces), capture, lambda pose: frame @ pose)
    assert_restored(result, frame, capture)
    assert any("stood upright" in note for note in result.notes)


def test_a_scale_from_photogrammetry_is_guessed_and_said_to_be_and_can_be_set(scan, clean):
    frame, capture = matrix((170, 20, 0), 0.37), replace(clean, to_scale=False)
    mesh = Mesh(moved(scan.vertices, frame), scan.faces)
    guessed = settled(mesh, capture, lambda pose: frame @ pose)
    assert_restored(guessed, frame, clean, scale=0.12)
    assert "the scale is a guess" in guessed.notes[0]
    assert_restored(settled(mesh, capture, lambda pose: frame @ pose, units=1 / 0.37), frame, clean)


def test_the_users_up_wins(scan, clean):
    assert np.allclose(settled(scan, replace(clean, cameras=[]), up="-z").to_working[2, :3], [0, 0, -1])


@pytest.mark.parametrize(
    ("frame", "change", "said"),
    [
        (matrix(), lambda pose: pose @ matrix((0, 90, 0)), "faces 90 degrees further right"),
        (matrix(), lambda pose: pose @ matrix((0, -37.4, 0)), "degrees further left"),
        (matrix(), lambda pose: pose @ matrix((0, 3, 0)), "degrees further right"),
        (matrix(), lambda pose: pose @ matrix((180, 0, 0)), "axes are swapped"),
        (matrix(), lambda pose: pose @ matrix(np.full(3, 120 / 3**0.5)), "axes are swapped"),
        (matrix(), np.linalg.inv, "world-to-camera"),
        (matrix(), lambda pose: matrix((-90, 0, 0)) @ pose, "poses are Y-up"),
        (matrix((-90, 0, 0)), lambda pose: pose, "mesh is Y-up"),
        (matrix(scale=1000), lambda pose: pose, "1000 of the mesh's"),
    ],
)
def test_a_mistake_that_all_poses_share_is_corrected_and_reported(frame, change, said, scan, clean):
    result = settled(Mesh(moved(scan.vertices, frame), scan.faces), clean, change)
    assert_restored(result, frame, clean, turn=0.006)
    (note,) = [note for note in result.notes if note.startswith("corrected")]
    assert said in note


def test_photos_in_opencvs_axes_are_corrected(scan, photos):
    assert_restored(settled(scan, photos, lambda pose: pose @ matrix((180, 0, 0))), np.eye(4), photos)


def test_the_users_yaw_wins(scan, clean):
    assert_restored(settled(scan, clean, lambda pose: pose @ matrix((0, 25, 0)), yaw=25), np.eye(4), clean)
    assert "do not fit" in settled(scan, clean, lambda pose: pose @ matrix((0, 25, 0)), yaw=0).problem


@pytest.mark.parametrize("with_pictures", [True, False])
@pytest.mark.parametrize("which", ["all", "half", "scattered"])
def test_flipped_faces_are_found_in_a_mesh_that_is_split_at_every_edge(which, with_pictures, scan, clean):
    x = scan.centres[:, 0]
    flipped = {"all": x == x, "half": x > np.median(x), "scattered": np.random.default_rng(0).random(len(x)) < 0.3}[
        which
    ]
    corners = np.where(flipped[:, None, None], scan.corners[:, ::-1], scan.corners).reshape(-1, 3)
    soup = Mesh(corners, np.arange(len(corners)).reshape(-1, 3))
    result = settled(soup, clean if with_pictures else replace(clean, cameras=[]))
    assert np.average(result.backward != flipped, weights=scan.areas) < 0.012
    assert result.to_source is None and "faced away" in result.notes[0]


@pytest.mark.parametrize("wrong", [matrix((0, 20, 0)), matrix((12, 0, 0)), matrix(shift=(0.25, 0, 0))])
def test_one_picture_that_is_off_is_left_out(wrong, scan, clean):
    result = settled(scan, clean, lambda pose: pose @ wrong if pose is clean.cameras[1].pose else pose)
    assert [bool(verdict.problem) for verdict in result.verdicts] == [False, True, False]
    assert not result.problem and not result.notes


@pytest.mark.parametrize("pictures", ["panoramas", "photos"])
@pytest.mark.parametrize("fault", ["shifted", "shuffled", "mirrored"])
def test_a_capture_that_does_not_line_up_is_stopped(fault, pictures, scan, clean, photos):
    capture = clean if pictures == "panoramas" else photos
    others = iter(np.roll([camera.pose for camera in capture.cameras], 7, axis=0))
    mirror = np.diag([-1, 1, 1, 1])
    mesh = Mesh(moved(scan.vertices, mirror), scan.faces) if fault == "mirrored" else scan
    change = {
        "shifted": lambda pose: matrix(shift=(0.3, -0.2, 0)) @ pose,
        "shuffled": lambda _: next(others),
        "mirrored": lambda pose: mirror @ pose @ mirror,
    }[fault]
    assert "pictures do not fit it" in settled(mesh, capture, change).problem


def test_a_scan_of_an_object_has_no_room_in_it(scan, clean):
    rays = scan.vertices - scan.vertices.mean(0)
    ball = Mesh(1.4 * rays / np.linalg.norm(rays, axis=1, keepdims=True), scan.faces)
    with pytest.raises(InputError, match=r"mesh\.obj: has no room in it"):
        settled(ball, replace(clean, cameras=[]))


def in_a_corner(scan):
    """With its walls along the axes, and its floor at 0."""
    walls = abs(scan.normals[:, 2]) < 0.1
    angle = np.angle(scan.areas[walls] @ np.exp(4j * np.arctan2(*scan.normals[walls, 1::-1].T)), deg=True) / 4
    vertices = moved(scan.vertices, matrix((0, 0, -angle)))
    return Mesh(vertices - vertices.min(0), scan.faces)


@pytest.mark.parametrize("unit", [1, 100, 1000])
def test_a_small_room_whose_walls_end_low_keeps_its_size_and_has_room_to_stand(unit, scan, clean):
    room = in_a_corner(scan)
    low = Mesh(room.vertices * [0.5, 0.5, 1], room.faces).select(room.centres[:, 2] < 1.25)
    result = settled(Mesh(low.vertices * unit, low.faces), replace(clean, cameras=[]))
    assert np.allclose(result.to_working, matrix(scale=1 / unit)) and "guess" not in str(result.notes)
    assert (finish(choose_viewpoints(Caster(low), clean.path))[:, 2] < 1.25).all()


@pytest.mark.parametrize("hints", [{}, {"up": "+z"}, {"up": "-y"}, {"units": 1}])
def test_a_narrow_tilted_room_stands_on_its_floor_whatever_hint_is_given(hints, scan, clean):
    room, frame, alone = in_a_corner(scan), matrix((40, 0, 0)), replace(clean, cameras=[])
    narrow = room.vertices * [*([1.8, 3.5] / room.vertices.max(0)[:2]), 1]
    result = settled(Mesh(moved(narrow, frame), room.faces), alone, **hints)
    assert np.allclose((result.to_working @ frame)[:3, 2], [0, 0, 1], atol=0.005)


def test_the_users_yaw_leaves_the_other_axes_to_be_worked_out(scan, clean):
    assert_restored(settled(scan, clean, lambda pose: pose @ matrix((180, 0, 0)), yaw=0), np.eye(4), clean)


def test_a_correction_after_which_pictures_still_do_not_fit_is_not_called_one(scan, clean):
    def change(pose):
        return pose @ matrix((0, 90 + 30 * (pose is clean.cameras[1].pose), 0))

    (note,) = settled(scan, clean, change).notes
    assert note.startswith("assumed: every panorama") and note.endswith("1 of the 3 pictures still do not fit")


@pytest.mark.parametrize("axes", ["gl", "cv", "x forward"])
def test_cube_faces_in_other_axes_are_each_corrected(axes, sample, scan, clean, tmp_path):
    format_files.copy_mesh(sample, tmp_path)
    format_files.write_e57(tmp_path / "scan.e57", format_files.panoramas(sample), face_axes=axes)
    result = settled(scan, finish(read_capture(tmp_path)))
    assert_restored(result, np.eye(4), clean)
    assert result.notes == [f"corrected: {seams.SWAPPED_FACES}"] * (axes != "gl")
    assert abs(read_panorama(result.cameras[0], 256) - read_panorama(clean.cameras[0], 256).astype(int)).mean() < 2


def test_a_sweep_whose_faces_are_mixed_up_is_left_out(sample, scan, tmp_path):
    format_files.matterport3d(sample, tmp_path)
    right, left = (tmp_path / "matterport_skybox_images" / f"001_skybox{face}_sami.jpg" for face in (2, 4))
    right.write_bytes(left.read_bytes())
    assert [v.problem for v in settled(scan, finish(read_capture(tmp_path))).verdicts] == ["", seams.TORN_FACES, ""]


def test_a_photos_black_border_is_no_part_of_its_panorama(sample, scan, tmp_path):
    format_files.polycam(sample, tmp_path)
    clean = settled(scan, capture := finish(read_capture(tmp_path))).cameras[0]
    before, covered = read_panorama(clean, 512).astype(int), read_coverage(clean, 512)
    pixels = np.array(Image.open(clean.path))
    pixels[:, :5] = pixels[-3:] = pixels[:4, 60:] = 0
    Image.fromarray(pixels).save(clean.path, quality=90)
    bordered = settled(scan, capture).cameras[0]
    real, after = read_coverage(bordered, 512), read_panorama(bordered, 512)
    assert not any(clean.photos[0].border) and 0.9 < real.sum() / covered.sum() < 0.98
    assert abs(after - before)[real].max() < 40 and abs(after - before)[covered & ~real].mean() < 10


def test_a_hole_where_the_pictures_show_furniture_is_named(sample, scan, clean):
    holed = scan.select(np.linalg.norm(scan.centres - sample.cameras[1].origin + [1, 0, 1.5], axis=1) > 1.5)
    (note,) = settled(holed, clean).notes
    assert note.startswith("the mesh lacks what the pictures show") and "001" in note


def test_a_hall_past_the_limit_is_refused(clean):
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * [200.0, 200, 8]
    with pytest.raises(InputError, match="has 86,400 m² of surface; the limit is 25,000 m²"):
        settled(Mesh(corners, ConvexHull(corners).simplices), replace(clean, cameras=[]), units=1)
