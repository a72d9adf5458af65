"""What each operator in cleanup.py does. Each returns a line for the status bar, or raises before any change."""

import bmesh
import bpy
import numpy as np
from mathutils import Vector

from ...core.building.candidates import FURTHEST
from ...core.capture.camera import positions
from ...core.edit import suspects
from ...core.edit.near import in_box
from ...core.edit.opening import plan_opening
from ...core.edit.reshape import close_holes, flattened, scanned_at
from ...core.errors import InputError
from ...core.geometry.mesh import sample_surface, soup
from ...core.geometry.nearby import bounds
from ...core.labels.things import KEEP, REMOVE
from ...core.slices import finish
from . import arrays, roles
from .cameras import cameras_of
from .editing import Editing
from .labels import furniture_of
from .viewport import unit_of


def _selection(sdm: Editing) -> np.ndarray:
    if not sdm.selected.any():
        raise InputError("Select some faces first")
    return sdm.selected


def _mark(sdm: Editing, word: int) -> int:
    faces, layer = sdm.faces(_selection(sdm)), sdm.edit.faces.layers.int[arrays.OVERRIDE]
    for face in faces:
        face[layer] = word
    return len(faces)


def mark_furniture(scene: bpy.types.Scene, sdm: Editing) -> str:
    return f"Faces marked as furniture: {_mark(sdm, REMOVE)}. Update removes them"


def mark_keep(scene: bpy.types.Scene, sdm: Editing) -> str:
    return f"Faces marked to keep: {_mark(sdm, KEEP)}"


def flatten(scene: bpy.types.Scene, sdm: Editing) -> str:
    chosen = _selection(sdm)
    plane, label, flat = flattened(sdm.mesh, sdm.planes, chosen)
    # The rim comes along, so that no crack opens. What is on the plane already keeps its texture.
    rim = np.intersect1d(sdm.mesh.faces[chosen], sdm.mesh.faces[~chosen])
    heights = plane.height(sdm.mesh.vertices[rim])
    off = (abs(heights) > 0.002) & ~np.isin(rim, sdm.mesh.faces[~chosen & (sdm.planes >= 0)])
    sdm.move(rim[off], sdm.mesh.vertices[rim[off]] - heights[off, None] * plane.normal)
    sdm.delete(chosen)
    sdm.read()
    sdm.select(sdm.add(flat, label))
    return "Flattened. Update textures it"


def close_hole(scene: bpy.types.Scene, sdm: Editing) -> str:
    edges = sdm.mesh.edges[sdm.selected_vertices[sdm.mesh.edges].all(1)]
    if not sdm.selected_vertices.any():
        raise InputError("Select something on the rim of the hole first")
    along = sample_surface(soup(sdm.mesh.vertices[edges[:, [0, 1, 1]]]), 0.02)[0]
    beside = np.vstack([sdm.mesh.vertices[sdm.selected_vertices], along])
    origins = positions(cameras_of(scene))
    added, planes = finish(close_holes(sdm.mesh, sdm.planes, furniture_of(scene), origins, beside, FURTHEST))
    if not len(added.faces):
        raise InputError("No plane closes a hole here; Blender's own Fill (F) closes any")
    sdm.select(sdm.add(added, planes))
    return f"Closed {added.areas.sum():.2f} m². Update textures it"


def cut_opening(scene: bpy.types.Scene, sdm: Editing, **sizes: float) -> str:
    cursor = np.array(scene.cursor.location) * unit_of(scene)
    opening = plan_opening(sdm.mesh, sdm.planes, _selection(sdm), cursor, **sizes)
    stamps, cut = sdm.sound_stamps(), sdm.faces(opening.walls(sdm.mesh))
    if not cut:
        raise InputError("The opening misses the wall")
    geometry = [*cut, *{part for face in cut for part in (*face.edges, *face.verts)}]
    to_world = roles.to_metres(sdm.obj).to_3x3()
    for point, normal in opening.sides():
        place, facing = sdm.to_local @ Vector(point), to_world.transposed() @ Vector(normal)
        done = bmesh.ops.bisect_plane(sdm.edit, geom=geometry, dist=1e-5, plane_co=place, plane_no=facing.normalized())
        geometry = done["geom"]
    sdm.vouch_for(stamps)
    sdm.read()
    inside = opening.walls(sdm.mesh) & opening.holds(sdm.mesh.centres)
    jambs = opening.jambs(sdm.mesh.select(inside))
    added = sdm.add(jambs, sdm.planes.max() + 1 + np.arange(len(jambs.faces)) // 2)
    sdm.delete(inside)
    sdm.select(added)
    return "Cut through both sides of the wall" if added else "Cut; there is no other side within reach"


def restore(scene: bpy.types.Scene, sdm: Editing, reach: float) -> str:
    chosen, scan = _selection(sdm), roles.find(scene, roles.SCAN)
    mesh, emptied = arrays.triangles_of(scan), arrays.per_triangle(scan.data, arrays.EMPTIED) > 0
    rest = sdm.mesh.select(~chosen & in_box(sdm.mesh, bounds(sdm.mesh.corners[chosen], 2 * reach)))
    scanned = mesh.select(scanned_at(mesh, emptied, sdm.mesh.select(chosen), rest, reach))
    if not len(scanned.faces):
        raise InputError("The scan has nothing within reach of the selection")
    sdm.delete(chosen)
    sdm.select(sdm.add(scanned, mark=KEEP))
    return f"Faces restored: {len(scanned.faces)}. Update textures them"


def select_suspect(scene: bpy.types.Scene, sdm: Editing, kind: str) -> str:
    if kind == "leftovers":
        found = suspects.leftovers(sdm.mesh, sdm.planes, furniture_of(scene))
    elif kind == "holes":
        found = suspects.hole_rims(sdm.mesh)[0]
    else:
        found = suspects.invented(sdm.mesh, arrays.triangles_of(roles.find(scene, roles.SCAN)))
    sdm.select(faces := sdm.faces(found))
    return f"Faces selected: {len(faces)}"
