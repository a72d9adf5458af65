"""The meshes and cameras of a scene that was not imported by Defurnish."""

import bpy

from . import roles


def own_meshes(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    return [obj for obj in scene.objects if obj.type == "MESH" and obj.visible_get() and roles.ROLE not in obj]


def own_cameras(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """Those that are panoramic, with their picture as the first background image."""
    cameras = [obj for obj in scene.objects if obj.type == "CAMERA" and obj.data.type == "PANO"]
    return [obj for obj in cameras if obj.data.background_images and obj.data.background_images[0].image]
