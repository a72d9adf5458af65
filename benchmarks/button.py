"""Time Defurnish Scene in Blender's window: `blender --python benchmarks/button.py -- CAPTURE`.

The longest time for which the window is not served is how long Esc may have to wait.
"""

import json
import os
import sys
import time
import traceback
from itertools import pairwise

import bpy


def press():
    for _ in range(10):  # let the window open
        yield
    window = bpy.context.window_manager.windows[0]
    # Without a GPU, drawing the meshes, and again for each step of anti-aliasing, would be much of what is timed.
    bpy.context.preferences.system.viewport_aa = "OFF"
    for area in window.screen.areas:
        if area.type == "VIEW_3D":
            area.spaces.active.show_object_viewport_mesh = False
    with bpy.context.temp_override(window=window):
        bpy.data.batch_remove(bpy.data.objects)
        bpy.context.scene.defurnish.segmenter = "none"
        assert bpy.ops.defurnish.import_capture(filepath=sys.argv[-1]) == {"FINISHED"}
    for _ in range(10):  # and settle
        yield
    served = [time.perf_counter()]
    with bpy.context.temp_override(window=window):
        assert bpy.ops.defurnish.scene("INVOKE_DEFAULT") == {"RUNNING_MODAL"}
    while window.modal_operators:
        served.append(time.perf_counter())
        yield
    assert "Empty building" in bpy.data.objects
    longest = max(after - before for before, after in pairwise(served))
    print(json.dumps({"seconds": served[-1] - served[0], "longest": longest}), flush=True)


def advance(steps=press()):  # noqa: B008
    try:
        next(steps)
    except StopIteration:
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    return 0.005


bpy.app.timers.register(advance)
