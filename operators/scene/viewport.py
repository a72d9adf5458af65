"""Point the 3D view at things, and find what is under the mouse."""

import math

import bpy
import numpy as np
from bpy_extras import view3d_utils
from mathutils import Euler, Vector

from . import roles

OVERVIEW_LENS, STANDING_LENS = 50, 30  # the viewport's sensor is 72 mm wide


def spaces(context: bpy.types.Context) -> list[bpy.types.SpaceView3D]:
    """The view that was clicked in, or else all of them."""
    areas = [context.area] if context.area and context.area.type == "VIEW_3D" else getattr(context.screen, "areas", [])
    return [area.spaces.active for area in areas if area.type == "VIEW_3D"]


def unit_of(scene: bpy.types.Scene) -> float:
    return roles.find(scene, roles.SCAN).get(roles.UNIT, 1.0)


def look(context: bpy.types.Context, target: Vector, distance: float, turn: Euler | None, lens: float) -> None:
    """In the scene's units. The texture is a finished photograph, so it is shown unlit, and from inside only."""
    for space in spaces(context):
        shading, view = space.shading, space.region_3d
        if shading.type == "SOLID":
            scan = roles.find(context.scene, roles.SCAN)
            painted = scan.visible_get() and not scan.data.uv_layers and scan.data.color_attributes
            shading.light, shading.color_type = "FLAT", "VERTEX" if painted else "TEXTURE"
            shading.show_backface_culling = True
        view.view_perspective, view.view_location, view.view_distance, space.lens = "PERSP", target, distance, lens
        space.overlay.show_floor = space.overlay.show_axis_x = space.overlay.show_axis_y = False
        space.overlay.show_extras = lens != STANDING_LENS  # or one would stand inside the camera's own outline
        if turn:
            view.view_rotation = turn.to_quaternion()


def overview(context: bpy.types.Context) -> None:
    scan = roles.find(context.scene, roles.SCAN)
    context.view_layer.update()
    corners = np.array([scan.matrix_world @ Vector(corner) for corner in scan.bound_box])
    size = float(np.linalg.norm(np.ptp(corners, axis=0)))
    look(context, Vector(corners.mean(0)), 1.15 * size, Euler((math.radians(35), 0, math.radians(20))), OVERVIEW_LENS)


def stand_at(context: bpy.types.Context, camera: bpy.types.Object, turn: bool) -> None:
    """With next to no distance to its pivot, orbiting the view is looking around."""
    eye = camera.matrix_world.translation
    ahead = camera.matrix_world.to_3x3() @ Vector((0, 0, -1))
    heading = ahead.to_track_quat("-Z", "Y").to_euler() if turn else None
    look(context, eye, 0.001 / unit_of(context.scene), heading, STANDING_LENS)


def ray_under(context: bpy.types.Context, event: bpy.types.Event) -> tuple[np.ndarray, np.ndarray]:
    """Origin and direction, in the working frame."""
    place = context.region, context.region_data, (event.mouse_region_x, event.mouse_region_y)
    origin, direction = view3d_utils.region_2d_to_origin_3d(*place), view3d_utils.region_2d_to_vector_3d(*place)
    return np.array(origin) * unit_of(context.scene), np.array(direction)


def shows_scan(scene: bpy.types.Scene) -> bool:
    return any(obj.visible_get() for obj in roles.find_all(scene, roles.SCAN))


def show(scene: bpy.types.Scene, role: str) -> None:
    """The scan or the building, and not the other."""
    for obj in roles.find_all(scene, roles.SCAN) + roles.find_all(scene, roles.BUILDING):
        obj.hide_render = obj[roles.ROLE] != role
        obj.hide_set(obj.hide_render)
