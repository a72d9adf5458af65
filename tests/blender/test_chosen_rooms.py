"""Emptying only some rooms, by the names that their empties have."""

import bpy
import numpy as np
import pytest
from looking import things

from defurnish.core.sample import make_sample

ops = bpy.ops.defurnish


def test_only_the_named_room_is_emptied_and_a_wrong_name_lists_the_right_ones(empty, tmp_path):
    home = make_sample(tmp_path, 1, 256)
    ops.import_capture(filepath=str(home.capture))
    for stage in (ops.project_masks, ops.remove_faces, ops.extend_planes):
        stage()
    marker, (door,) = bpy.data.objects["Room 2"], home.doorways
    marker.name = "Nursery"
    sides = [np.sign((thing.centre - door.centre) @ door.normal) for thing in things() if thing.removed]

    empty.defurnish.rooms = "Attic"
    with pytest.raises(RuntimeError, match="the rooms are: Room 1, Nursery"):
        ops.project_masks()
    empty.defurnish.rooms = "nursery"
    ops.project_masks()
    now = [np.sign((thing.centre - door.centre) @ door.normal) for thing in things() if thing.removed]
    assert now == [side for side in sides if side > 0] != sides

    ops.remove_faces()
    ops.extend_planes()
    assert sorted(obj.name for obj in bpy.data.collections["Rooms"].objects) == ["Nursery", "Room 1"]
