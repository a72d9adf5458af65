"""Steps and stills, in buildings of boxes."""

from pathlib import Path

import numpy as np
import shapely
from scenes import box, room
from scipy.spatial.transform import Rotation

from defurnish.core.capture.camera import Camera
from defurnish.core.geometry.mesh import join
from defurnish.core.geometry.rays import Caster
from defurnish.core.publish import framing
from defurnish.core.publish.pictures import cut_still
from defurnish.core.publish.source import Room
from defurnish.core.publish.steps import find_steps


def camera_at(x, y, turn=(90, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xyz", turn, degrees=True).as_matrix(), (x, y, 1.5)
    return Camera(Path(f"{x}-{y}.jpg"), pose, 2048)


def steps_among(places, *obstacles):
    eyes = np.array([(x, y, 1.5) for x, y in places])
    return find_steps(Caster(join([room(), *obstacles])), eyes)


def test_no_step_leads_through_a_wall():
    steps = steps_among([(1, 1), (2, 1), (3, 1)], box((2.4, 0, 0), (2.5, 4, 2.6)))
    assert [list(found) for found in steps] == [[1], [0], []]
    assert np.allclose(steps[0][1], (2, 1, 0), atol=1e-4)


def test_a_step_round_a_corner_has_its_spot_in_the_doorway():
    steps = steps_among([(1, 2), (4, 2)], box((2.4, 0, 0), (2.5, 3, 2.6)))
    assert abs(steps[0][1][0] - 2.45) < 0.4 and steps[0][1][1] > 3 and list(steps[1]) == [0]


def test_steps_go_round_a_counter_and_skip_no_panorama():
    steps = steps_among([(1.5, 1), (3.5, 1), (2.5, 3.5), (4.5, 1)], box((2.3, 0, 0), (2.7, 2, 1)))
    assert set(steps[0]) == {2} and set(steps[3]) == {1, 2}
    assert [set(found) for found in steps_among([(1, 1), (2, 1), (3, 1.1)])] == [{1}, {0, 2}, {1}]


def test_the_best_still_faces_into_the_room_from_where_least_was_invented():
    cameras, building = [camera_at(0.6, 0.6), camera_at(4.4, 3.4)], Caster(room())
    rooms = [Room("Room", 0, shapely.box(0, 0, 5, 4), 0, 2.6, [camera.name for camera in cameras], [])]
    for clean, heading in ((0, 50), (1, 230)):
        edits = np.zeros((2, framing.WIDTH // 2, framing.WIDTH), "u1")
        edits[1 - clean, framing.WIDTH // 4 :] = 3
        sights = [framing.look_round(building, *both) for both in zip(cameras, edits, strict=True)]
        best = framing.choose_frames(sights, rooms[0].pictures, rooms)[0]
        assert best.camera == clean and abs(np.degrees(best.heading) - heading) < 20


def test_a_still_from_a_tilted_camera_is_level_and_upright():
    camera = camera_at(0, 0, (80, 12, 30))
    x, y, z = np.moveaxis(camera.all_rays(camera.width), -1, 0)
    quadrants = np.dstack([z > 0, x > 0.5 * y, y > 0]) * np.uint8(255)
    still = np.asarray(cut_still(quadrants, camera, framing.Frame(0, 0, np.pi / 2, 1, None), "."))[:-60] > 127
    horizon, upright = still[..., 2].sum(0), (~still[..., 1]).sum(1)
    assert abs(horizon - framing.HORIZON * still.shape[1] / framing.ASPECT).max() <= 2
    assert abs(upright - 0.75 * still.shape[1]).max() <= 2
