"""The building's rooms in the scene. Each has an empty, which the artist renames to name the room."""

import bpy
import numpy as np
from scipy.spatial import KDTree

from ...core.building.describe import describe
from ...core.building.layout import Storey
from ...core.building.parts import Part, parts_of
from ...core.capture.camera import positions
from ...core.geometry.mesh import Mesh, sample_surface
from . import arrays, roles
from .cameras import cameras_of
from .job import Job
from .labels import thing_of_triangle, things_of

COLLECTION = "Rooms"
ABOVE_FLOOR = 1.0  # metres


def storeys_in(scene: bpy.types.Scene, sdm: Mesh, fixture: np.ndarray) -> list[Storey]:
    scan = roles.find(scene, roles.SCAN)
    given = {
        " ".join("".join(filter(str.isprintable, obj.name)).split()): np.array(roles.to_metres(obj).translation)
        for obj in roles.find_all(scene, roles.ROOM)
        if obj.name != obj.get(roles.FIRST_NAME)
    }
    given.pop("", None)
    origins = positions(cameras_of(scene))
    return describe(sdm, fixture, arrays.triangles_of(scan), thing_of_triangle(scan), things_of(scan), origins, given)


def divided(scene: bpy.types.Scene) -> tuple[list[Storey], list[Part]]:
    """The building as it now is."""
    scan, building = roles.find(scene, roles.SCAN), roles.find(scene, roles.BUILDING)
    sdm, kept = arrays.triangles_of(building), arrays.per_triangle(scan.data, arrays.REMOVED) == 0
    fixture = arrays.per_triangle(building.data, arrays.FIXTURE) > 0
    points, face = sample_surface(arrays.triangles_of(scan).select(kept), 0.1)
    away, nearest = KDTree(points, balanced_tree=False).query(sdm.centres)
    thing = thing_of_triangle(scan)[kept][face[nearest]]
    if arrays.FIXTURE not in building.data.attributes:  # an earlier version made it, with no shell behind its fixtures
        fixture = (thing >= 0) & (away < 0.1)
    loose = arrays.per_triangle(building.data, arrays.PLANE) == 0
    storeys = storeys_in(scene, sdm, fixture)
    return storeys, parts_of(sdm, np.where(fixture | (loose & (away < 0.1)), thing, -1), things_of(scan), storeys)


def mark_rooms(job: Job, storeys: list[Storey]) -> None:
    """Give each room an empty, but for those that the artist has named."""
    markers = roles.find_all(job.scene, roles.ROOM)
    theirs = {obj.name for obj in markers if obj.name != obj.get(roles.FIRST_NAME)}
    collection = next((c for obj in markers for c in obj.users_collection), None)
    if not collection:
        job.scene.collection.children.link(collection := bpy.data.collections.new(COLLECTION))
    for obj in markers:
        if obj.name not in theirs:
            job.tag(obj, roles.ROLE, None)
            job.change(obj, "name", "Earlier room")
            job.replaced.append((obj, None))
    for room in (room for storey in storeys for room in storey.rooms if room.name not in theirs):
        obj = roles.add_in_metres(job.scene, room.name, None, roles.ROOM, collection)
        obj.location = np.append(room.middle, room.level + ABOVE_FLOOR) / obj[roles.UNIT]
        obj[roles.FIRST_NAME], obj.show_name, obj.empty_display_size = obj.name, True, 0.1
