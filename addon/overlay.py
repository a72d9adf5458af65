"""Tint the objects in the viewport by what will become of them. The scene itself is not touched."""

from functools import lru_cache
from pathlib import Path

import bmesh
import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix

from ..operators import photo
from ..operators.jobs import running
from ..operators.scene import roles, viewport

COLOURS = {"remove": (1, 0.1, 0.08), "keep": (0.1, 0.45, 1), "unsure": (1, 0.8, 0)}
OPACITY, ACTIVE_OPACITY = 0.5, 0.8
Tint = tuple[gpu.types.GPUBatch, tuple[float, float, float, float]]
NEARER = 0.004  # of the way to the eye, so that the tint is not lost in the surface


def draw() -> None:
    context = bpy.context
    scans, view = roles.find_all(context.scene, roles.SCAN), context.window_manager.defurnish
    if len(scans) != 1 or running.current or not context.space_data.overlay.show_overlays:
        return
    scan, tints = scans[0], []
    _draw_photo(context)
    if context.mode == "EDIT_MESH":
        tints += _marks(context.edit_object)
    elif view.colours and roles.THINGS in scan:
        from ..core.edit.decisions import verdict
        from ..operators.scene.labels import things_of

        things = things_of(scan)
        places = tuple(tuple(thing.centre) for thing in things)  # a switch changes none of them
        for number, batch in _batches(
            scan.name, scan.data.session_uid, scan.matrix_world.copy().freeze(), places
        ).items():
            opacity = ACTIVE_OPACITY if number == view.active else OPACITY
            tints.append((batch, (*COLOURS[verdict(things[number])], opacity)))
    if view.use_source and any(view.source):
        tints.append((_ring(np.reshape(view.source, (2, 3)), view.radius), (0.2, 1, 0.3, 1)))
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    gpu.state.blend_set("ALPHA")
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.face_culling_set("BACK")
    with gpu.matrix.push_pop():
        eye = context.region_data
        shift = Matrix.Translation((0, 0, NEARER * eye.view_distance))
        gpu.matrix.load_matrix((Matrix.Scale(1 - NEARER, 4) if eye.is_perspective else shift) @ eye.view_matrix)
        gpu.matrix.scale_uniform(1 / scan.get(roles.UNIT, 1.0))
        for batch, colour in tints:
            shader.uniform_float("color", colour)
            batch.draw(shader)
    gpu.state.blend_set("NONE")
    gpu.state.depth_test_set("NONE")
    gpu.state.face_culling_set("NONE")


def _draw_photo(context: bpy.types.Context) -> None:
    """On a sphere round the camera, for as long as the eye stays there."""
    shown, unit = photo.current(context), viewport.unit_of(context.scene)
    eye = np.array(context.region_data.view_matrix.inverted().translation) * unit
    if shown and np.linalg.norm(eye - shown.pose[:3, 3]) < 0.05:
        shader = gpu.shader.from_builtin("IMAGE")
        with gpu.matrix.push_pop():
            gpu.matrix.multiply_matrix(Matrix.Scale(1 / unit, 4) @ Matrix(shown.pose.tolist()))
            shader.uniform_sampler("image", _texture(shown, viewport.shows_scan(context.scene)))
            gpu.state.depth_test_set("NONE")
            _sphere().draw(shader)


@lru_cache(2)
def _texture(shown: photo.Photo, before: bool) -> gpu.types.GPUTexture:
    pixels = np.pad(shown.before if before else shown.after, ((0, 0), (0, 0), (0, 1)), constant_values=255)
    values = gpu.types.Buffer("FLOAT", pixels.size, pixels.ravel() / np.float32(255))
    return gpu.types.GPUTexture(pixels.shape[1::-1], format="SRGB8_A8", data=values)


@lru_cache(1)
def _sphere() -> gpu.types.GPUBatch:
    from ..core.capture.camera import Camera

    width = 256
    row, column = np.indices((width // 2, width)).reshape(2, -1, 1)
    rows, columns = (row + np.array([0, 1, 1, 0, 1, 0])).ravel(), (column + np.array([0, 0, 1, 0, 1, 1])).ravel()
    points = 3 * Camera(Path(), np.eye(4), width).rays(columns - 0.5, rows - 0.5, width)
    uvs = np.column_stack([columns / width, 2 * rows / width]).astype("f4")
    return batch_for_shader(gpu.shader.from_builtin("IMAGE"), "TRIS", {"pos": points, "texCoord": uvs})


def forget() -> None:
    _batches.cache_clear()
    _texture.cache_clear()
    _marked.clear()


def forget_marks() -> None:
    _marked.clear()


def _batch(corners: np.ndarray) -> gpu.types.GPUBatch:
    points = np.ascontiguousarray(corners.reshape(-1, 3), "f4")
    return batch_for_shader(gpu.shader.from_builtin("UNIFORM_COLOR"), "TRIS", {"pos": points})


@lru_cache(1)
def _batches(name: str, *key: object) -> dict[int, gpu.types.GPUBatch]:
    from ..core.geometry.mesh import groups
    from ..operators.scene.labels import shapes_of

    mesh, thing = shapes_of(bpy.context.scene.objects[name])
    return {number: _batch(mesh.vertices[mesh.faces[faces]]) for number, faces in groups(thing).items()}


_marked: dict[str, list[Tint]] = {}  # by object, until the scene changes


def _marks(obj: bpy.types.Object) -> list[Tint]:
    """The faces that were marked in Edit Mode."""
    from ..core.labels.things import KEEP, REMOVE
    from ..operators.scene.arrays import OVERRIDE

    if obj.name not in _marked and roles.ROLE in obj:
        edit, matrix, tints = bmesh.from_edit_mesh(obj.data), roles.to_metres(obj), []
        if layer := edit.faces.layers.int.get(OVERRIDE):
            marked = [loops for loops in edit.calc_loop_triangles() if loops[0].face[layer]]
            for word, name in ((KEEP, "keep"), (REMOVE, "remove")):
                ours = [loop for loops in marked if loops[0].face[layer] == word for loop in loops]
                if points := [matrix @ loop.vert.co for loop in ours]:
                    tints.append((_batch(np.array(points)), (*COLOURS[name], OPACITY)))
        _marked[obj.name] = tints
    return _marked.get(obj.name, [])


def _ring(place: np.ndarray, radius: float) -> gpu.types.GPUBatch:
    from ..core.geometry.planes import Plane

    turns = np.linspace(0, 2 * np.pi, 49)
    rim = radius * np.column_stack([np.cos(turns), np.sin(turns)]) @ Plane(place[1], 0).axes
    a, b = rim[:-1], rim[1:]
    return _batch(np.stack([a, b, 0.9 * b, a, 0.9 * b, 0.9 * a], 1) + place[0])
