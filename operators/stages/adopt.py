"""Load from the scene itself: its visible meshes become one scan, and its panoramic cameras the pictures."""

import bpy
import numpy as np

from ...core.capture.settle import check_fit
from ...core.errors import InputError
from ...core.slices import Work, part
from ..scene import arrays, roles
from ..scene.cameras import cameras_of, picture_of
from ..scene.candidates import own_cameras, own_meshes
from ..scene.importers import flip_faces
from ..scene.job import Job
from ..scene.quiet import quietly

SMALLEST, LARGEST = 1.5, 300  # metres across


def adopt(job: Job) -> Work[None]:
    """The artist's meshes are copied as they look, with their modifiers, and then hidden."""
    units, meshes, cameras = job.scene.unit_settings, own_meshes(job.scene), own_cameras(job.scene)
    unit = 1.0 if units.system == "NONE" else units.scale_length
    depsgraph, parts = bpy.context.evaluated_depsgraph_get(), []
    for obj in meshes:
        data = bpy.data.meshes.new_from_object(obj.evaluated_get(depsgraph))
        data.transform(obj.matrix_world)
        if obj.matrix_world.is_negative:
            data.flip_normals()
        for layer in data.uv_layers[:1]:
            layer.name = "UVMap"  # joining goes by name
        parts.append(roles.add(job.scene, "Scan", data, roles.SCAN))
        yield 0.3 * len(parts) / len(meshes)
    if not any(part.data.polygons for part in parts):
        raise InputError("The scene's visible meshes have no faces")
    scan = parts[0]
    if len(parts) > 1:
        with quietly(), bpy.context.temp_override(active_object=scan, selected_editable_objects=parts):
            bpy.ops.object.join()
    scan[roles.UNIT], scan.data.name = unit, "Scan"
    for obj in meshes:
        job.hide(obj)
    for camera in cameras:
        job.tag(camera, roles.ROLE, roles.CAMERA)
        job.tag(camera, roles.UNIT, unit)
        job.tag(camera, roles.LEFT_OUT, None)
    yield 0.4
    mesh = arrays.triangles_of(scan)
    if not SMALLEST < (size := np.ptp(mesh.vertices, axis=0).max()) < LARGEST:
        raise InputError(f"The visible meshes are {size:.3g} m across; set the scene's Unit Scale, or hide some")
    fit = yield from part(check_fit(mesh, cameras_of(job.scene), "The scene's mesh"), 0.4, 1)
    flip_faces(scan.data, fit.backward)
    for camera in cameras:
        job.tag(camera, roles.LEFT_OUT, fit.misfits.get(picture_of(camera).stem))
