"""Runs inside Blender for test_window.py: it clicks and types as an artist would, and checks the scene each time."""

# ruff: noqa: E402
import os
import sys
import traceback
from pathlib import Path

import bpy
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from PIL import Image

sys.modules["defurnish"] = sys.modules["bl_ext.user_default.defurnish"]
sys.path.append(str(Path(__file__).parents[1] / "blender"))

import looking
from looking import building, building_mesh, colours_from, faces_of, share_near, snapshot, things

from defurnish.core.edit.near import distances
from defurnish.core.geometry.rays import Caster
from defurnish.operators.scene.cameras import cameras_of

CAPTURE, FOLDER = map(Path, sys.argv[sys.argv.index("--") + 1 :])
ops = bpy.ops.defurnish
# Pixels from the sidebar's top to the middle of each button.
IMPORT, DEFURNISH, UPDATE, EXPORT = 43, 100, 75, 107


def window(number=0):
    return bpy.context.window_manager.windows[number]


def region(kind="WINDOW"):
    return next(region for region in area().regions if region.type == kind)


def area():
    return next(area for area in window().screen.areas if area.type == "VIEW_3D")


def call(operator, **properties):
    """With an undo step, as from a button."""
    with bpy.context.temp_override(window=window(), area=area(), region=region()):
        assert operator("EXEC_DEFAULT", True, **properties) == {"FINISHED"}
    yield


def press(key, at=None, where=0, **held):
    target = window(where)
    x, y = map(int, at or (target.width // 3, target.height // 2))
    for nudge in (2, 0):
        target.event_simulate("MOUSEMOVE", "NOTHING", x=x - nudge, y=y)
        yield
    for value in ("PRESS", "RELEASE"):
        target.event_simulate(key, value, x=x, y=y, **held)
    yield
    yield


def click_button(depth):
    sidebar = region("UI")
    yield from press("LEFTMOUSE", (sidebar.x + sidebar.width // 2, sidebar.y + sidebar.height - depth))


def click_on(point):
    x, y = location_3d_to_region_2d(region(), area().spaces.active.region_3d, point)
    yield from press("LEFTMOUSE", (region().x + x, region().y + y))


def progress():
    return sys.modules["bl_ext.user_default.defurnish.operators.jobs.running"].current


def until(condition):
    while not condition():
        yield


def job_ends():
    yield from until(lambda: not progress())
    yield


def choose_in_browser(folder):
    yield from until(lambda: len(bpy.context.window_manager.windows) == 2)
    window(1).screen.areas[0].spaces.active.params.directory = os.fsencode(folder) + b"/"
    yield
    yield from press("LEFTMOUSE", (window(1).width - 60, 20), where=1)
    yield from until(lambda: len(bpy.context.window_manager.windows) == 1)
    yield from job_ends()


def assert_state(expected):
    state = snapshot()
    assert state == expected, {key: (state.get(key), old) for key, old in expected.items() if state.get(key) != old}


def undo():
    yield from press("Z", ctrl=True)


def redo():
    yield from press("Z", ctrl=True, shift=True)


def workflow():
    yield from press("ESC")  # the splash screen
    for key in ("A", "DEL", "N"):
        yield from press(key)
    bpy.data.orphans_purge(do_recursive=True)  # the default cube's
    region("UI").active_panel_category = "Defurnish"
    region("UI").tag_redraw()

    print("STEP import")
    yield from click_button(IMPORT)
    yield from choose_in_browser(CAPTURE)
    imported, cameras = snapshot(), cameras_of(bpy.context.scene)
    assert len(cameras) == 3 and looking.scan().visible_get()

    print("STEP cancel")
    yield from click_button(DEFURNISH)
    yield from until(lambda: "Empty building" in bpy.data.objects)
    assert "left" in progress()[0][1]
    for key in ("DEL", "ESC"):
        window().event_simulate(key, "PRESS")
    yield from job_ends()
    assert_state(imported)

    print("STEP the button, and one undo")
    yield from click_button(DEFURNISH)
    yield from job_ends()
    defurnished = snapshot()
    assert max(map(looking.leaks, cameras)) < 0.005 and not looking.scan().visible_get()
    yield from undo()
    assert_state(imported)
    yield from redo()
    assert_state(defurnished)

    print("STEP flip")
    number = looking.largest(lambda thing: thing.removed and thing.size[2] < 1.2)
    shape = faces_of(number)
    eye = min((camera.origin for camera in cameras), key=lambda origin: np.linalg.norm(origin - shape.centres.mean(0)))
    on_it = shape.centres[Caster(looking.arrays.triangles_of(looking.scan())).sees(eye, shape.centres)]
    empty_colours = colours_from(eye, on_it)
    yield from call(ops.use_tool, tool="defurnish.flip_tool")
    yield from call(ops.overview)
    view = area().spaces.active.region_3d
    view.view_rotation, view.view_location = (1, 0, 0, 0), shape.centres.mean(0)
    yield
    top = shape.centres[shape.normals[:, 2] > 0.9]
    yield from click_on(top[np.linalg.norm(top - top.mean(0), axis=1).argmin()])
    assert not things()[number].removed

    print("STEP update, and undo")
    flipped = snapshot()
    yield from click_button(UPDATE)
    yield from job_ends()
    restored, restored_colours = snapshot(), colours_from(eye, on_it)
    assert share_near(shape, building_mesh()) > 0.99
    assert abs(restored_colours - empty_colours).mean() > 10
    yield from undo()
    assert_state(flipped)
    assert np.array_equal(colours_from(eye, on_it), empty_colours)
    yield from redo()
    assert_state(restored)
    assert np.array_equal(colours_from(eye, on_it), restored_colours)

    print("STEP clean up faces")
    yield from call(ops.edit, mode="EDIT")
    with looking.editing(building()) as sdm:
        sdm.select(sdm.faces(np.isfinite(distances(sdm.mesh.centres, shape, 0.03)) & (sdm.planes < 0)))
    yield from call(ops.mark_furniture)
    yield from click_button(UPDATE)
    yield from job_ends()
    assert share_near(shape, building_mesh()) < 0.3 and max(map(looking.leaks, cameras)) < 0.005
    assert abs(colours_from(eye, on_it) - empty_colours).mean() < 0.6 * abs(restored_colours - empty_colours).mean()
    cleaned = snapshot()
    yield from undo()
    assert share_near(shape, building_mesh()) > 0.99 and np.array_equal(colours_from(eye, on_it), restored_colours)
    yield from redo()
    assert_state(cleaned)

    print("STEP mend, and undo")
    floor = building_mesh().select(building_mesh().normals[:, 2] > 0.99)
    spot = np.average(floor.centres[floor.areas > 0.3], 0, floor.areas[floor.areas > 0.3])
    around = spot + np.random.default_rng(0).uniform(-0.08, 0.08, (200, 3)) * [1, 1, 0]
    unmended = colours_from(eye, around)
    yield from call(ops.use_tool, tool="defurnish.mend_tool")
    yield from click_on(spot)
    mended = colours_from(eye, around)
    yield from click_on(spot)
    assert abs(mended - unmended).mean() > 0.5
    assert abs(colours_from(eye, around) - mended).mean() > 0.5
    yield from undo()
    assert np.array_equal(colours_from(eye, around), mended)

    print("STEP paint")
    yield from call(ops.edit, mode="TEXTURE_PAINT")
    bpy.data.brushes.new("Black", mode="TEXTURE_PAINT").asset_mark()  # Debian's build comes without brushes
    yield
    yield from call(bpy.ops.brush.asset_activate, asset_library_type="LOCAL", relative_asset_identifier="Brush/Black")
    yield from click_on(spot)
    unpainted, mended = mended, colours_from(eye, around)
    assert mended.mean() < unpainted.mean() / 2
    yield from call(ops.edit, mode="OBJECT")

    print("STEP save, open another file mid-run, and reopen")
    path = str(FOLDER / "flat.blend")
    yield from call(bpy.ops.wm.save_as_mainfile, filepath=path)
    saved = snapshot()
    with bpy.context.temp_override(window=window(), area=area(), region=region()):
        ops.scene("INVOKE_DEFAULT")
    yield from until(lambda: "Empty building (earlier)" in bpy.data.objects)
    bpy.ops.wm.open_mainfile(filepath=path)
    yield
    assert not progress()
    assert_state(saved)
    assert np.array_equal(colours_from(eye, around), mended)

    print("STEP export")
    region("UI").active_panel_category = "Defurnish"
    yield from click_button(EXPORT)
    (FOLDER / "out").mkdir()
    yield from choose_in_browser(FOLDER / "out")
    assert_state(saved)
    for camera in cameras:
        panorama = np.asarray(Image.open(FOLDER / "out" / "panos" / camera.path.name))
        assert panorama[camera.nearest_pixels(around, camera.width)].mean() < unpainted.mean() / 2

    print("STEP drag and drop")
    first = looking.scan().name
    with bpy.context.temp_override(window=window(), area=area(), region=region()):
        bpy.ops.wm.drop_import_file("INVOKE_DEFAULT", directory=f"{CAPTURE}/", files=[{"name": "transforms.json"}])
    yield from job_ends()
    assert looking.scan().name != first
    print("EVERY STEP PASSED")


def advance(steps=workflow()):  # noqa: B008
    try:
        next(steps)
        return 0.1
    except StopIteration:
        code = 0
    except BaseException:
        traceback.print_exc()
        code = 1
    sys.stdout.flush()
    os._exit(code)


bpy.app.timers.register(advance, first_interval=1, persistent=True)
