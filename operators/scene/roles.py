"""Which objects of a scene are ours. Each carries its role as a custom property, so it may be renamed."""

import bpy
from mathutils import Matrix

from ...core.errors import InputError

FORMAT_VERSION = 1
ROLE, VERSION = "defurnish_role", "defurnish_format"
SCAN, CAMERA, BUILDING, FURNITURE, ROOM = "scan", "camera", "building", "furniture", "room"
THINGS = "defurnish_objects"  # on the scan: JSON
SEGMENTER = "defurnish_segmenter"  # on the scan: the one that it was labelled with
MADE_WITH = "defurnish_made_with"  # on the scan and the building: JSON, the settings of the labels and of the atlas
REPAINTED = "defurnish_repainted"  # on the building: JSON, what a diffusion fill did
WARNINGS = "defurnish_warnings"  # on the scan: a line each
TO_SOURCE = "defurnish_to_source"  # on the scan, unless it kept its own frame: 16 floats, row by row
UNIT = "defurnish_unit"  # on any of them: metres in a unit of the scene, if not 1
DECIDED = "defurnish_decided"  # on the building: the scan's THINGS when it was last brought up to date
SAVED_IN = "defurnish_saved_in"  # on the scene: the folder of the file
FIRST_NAME = "defurnish_first_name"  # on a room's empty: its name until the artist changed it
LEFT_OUT = "defurnish_left_out"  # on a camera: why
NOTES = "defurnish_notes"  # on an atlas material: an image
BAKED = "defurnish_baked"  # on an atlas material: its page before anyone painted on it
MISSING = {
    SCAN: "The scene has no scan; import a capture first",
    BUILDING: "The scene has no empty building; run Defurnish Scene first",
}


def find_all(scene: bpy.types.Scene, role: str) -> list[bpy.types.Object]:
    return [obj for obj in scene.objects if obj.get(ROLE) == role]


def find(scene: bpy.types.Scene, role: str) -> bpy.types.Object:
    found = find_all(scene, role)
    if not found:
        raise InputError(MISSING[role])
    if len(found) > 1:
        raise InputError(f"{found[0].name!r} and {found[1].name!r} are both marked as the {role}; delete one")
    if found[0].get(VERSION, 0) > FORMAT_VERSION:
        raise InputError(f"{found[0].name!r} was made by a newer Defurnish; update the extension")
    return found[0]


def add(
    scene: bpy.types.Scene, name: str, data: bpy.types.ID, role: str, collection: bpy.types.Collection | None = None
) -> bpy.types.Object:
    obj = bpy.data.objects.new(name, data)
    obj[ROLE], obj[VERSION] = role, FORMAT_VERSION
    (collection or scene.collection).objects.link(obj)
    return obj


def add_in_metres(
    scene: bpy.types.Scene, name: str, data: bpy.types.ID, role: str, collection: bpy.types.Collection | None = None
) -> bpy.types.Object:
    """Scaled so that it lies on the scan, whatever the scene's unit."""
    obj, unit = add(scene, name, data, role, collection), find(scene, SCAN).get(UNIT, 1.0)
    obj[UNIT], obj.matrix_world = unit, Matrix.Scale(1 / unit, 4)
    return obj


def to_metres(obj: bpy.types.Object) -> Matrix:
    """From the object's own space to the working frame."""
    return Matrix.Scale(obj.get(UNIT, 1.0), 4) @ obj.matrix_world
