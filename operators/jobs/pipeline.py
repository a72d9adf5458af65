"""The one pipeline that the button, each operator and the command line run."""

from dataclasses import replace
from functools import partial

import bpy

from ...core.settings import fills_differ, labels_differ
from ..scene import arrays, roles
from ..scene.atlas import is_baked
from ..scene.properties import settings_of
from ..stages.adopt import adopt
from ..stages.deliver import check_output, deliver
from ..stages.diffusion import repainted
from ..stages.empty import extend_planes, remove_faces
from ..stages.label import label, settle
from ..stages.load import load
from ..stages.made_with import made_with, note_settings
from ..stages.rooms import choose_rooms
from ..stages.segment import check_models, segment, write_plan
from ..stages.texture import fill, relight, reveal
from ..stages.update import repaint_update, reshape, restore_kept, retexture
from .run import Stage

CHECK_MODELS = [Stage("load", check_models, 0.1)]
LOAD = [Stage("load", load, 6)]
ADOPT = [Stage("load", adopt, 4)]
LABEL = [Stage("label", partial(note_settings, roles.SCAN), 0), Stage("label", label, 14)]
LABEL += [Stage("label", choose_rooms, 0.1)]
PLAN_CROPS = [Stage("label", write_plan, 10)]
SEGMENT = [Stage("label", segment, 14)]
SETTLE = [Stage("empty", settle, 0.3)]
REMOVE = [*SETTLE, Stage("empty", remove_faces, 2)]
EXTEND = [Stage("empty", extend_planes, 8), Stage("empty", restore_kept, 0)]
BAKE = [Stage("reveal", partial(note_settings, roles.BUILDING), 0)]
BAKE += [Stage("reveal", reveal, 24), Stage("relight", relight, 10), Stage("fill", fill, 10)]
DEFURNISH = CHECK_MODELS + LABEL + REMOVE + EXTEND + BAKE
RESHAPE = [*SETTLE, Stage("empty", reshape, 2)]
RETEXTURE = [Stage("fill", retexture, 7), Stage("fill", repaint_update, 0.1)]
CHECK_OUTPUT = [Stage("load", check_output, 0.1)]
DELIVER = [Stage("deliver", deliver, 26)]


def adopting(scene: bpy.types.Scene) -> list[Stage]:
    return [] if roles.find_all(scene, roles.SCAN) else ADOPT


def remaining(scene: bpy.types.Scene, relabel: bool = False, rebake: bool = False) -> list[Stage]:
    """What brings the scene up to date, from wherever it stands."""
    if adopting(scene):
        return ADOPT + DEFURNISH
    scan, settings = roles.find(scene, roles.SCAN), settings_of(scene)
    relabel |= roles.THINGS not in scan or labels_differ(settings, made_with(scan, settings))
    stages = LABEL if relabel else []
    if not roles.find_all(scene, roles.BUILDING):
        return stages + REMOVE + EXTEND + BAKE
    building = roles.find(scene, roles.BUILDING)
    data, baked_with = building.data, made_with(building, settings)
    # Other label settings change things everywhere, so the whole is baked again.
    rebake |= relabel or labels_differ(settings, replace(baked_with, segmenter=settings.segmenter))
    rebake |= fills_differ(settings, baked_with) or repainted(building)["fill"] != settings.fill
    if arrays.REMOVED in data.attributes:  # it is still a copy of the scan
        return stages + RESHAPE + EXTEND + BAKE
    return stages + RESHAPE + (RETEXTURE if is_baked(data) and not rebake else BAKE)
