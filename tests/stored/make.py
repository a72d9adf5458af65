"""Make a project as the Defurnish on the path stores it: `python make.py ARCHIVE.tar.xz`.

It holds a generated capture, a scene with the artist's work in it, that scene's result, and a settings file. The
archives beside this script are named after the commits that wrote them, and are never made again.
"""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import bpy
import numpy as np

import defurnish
from defurnish.core.sample import make_sample

PROJECT = Path("/tmp/project")  # the files remember where they were
MAGENTA = 1, 0, 1, 1

if __name__ == "__main__":
    import bmesh  # which bpy provides

    sample, ops = make_sample(PROJECT, seed=2, width=256), bpy.ops.defurnish
    shutil.rmtree(sample.truth)
    bpy.ops.wm.read_homefile(use_empty=True)
    axes = {"filepath": str(sample.capture / "mesh.obj"), "forward_axis": "Y", "up_axis": "Z"}
    bpy.ops.wm.obj_import(**axes)
    bpy.context.object.modifiers.new("", "DECIMATE").ratio = 0.07  # so that the archive is small
    bpy.ops.wm.obj_export(**axes, export_normals=False, path_mode="STRIP")
    defurnish.register()
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.defurnish.segmenter, bpy.context.scene.defurnish.seed = "none", 7
    ops.import_capture(filepath=str(sample.capture))
    ops.scene()
    things = json.loads(bpy.data.objects["Scan"]["defurnish_objects"])
    going = [number for number, thing in enumerate(things) if thing["removed"]]
    kept, waiting = sorted(going, key=lambda number: -np.prod(things[number]["size"]))[:2]
    ops.flip(index=kept)

    # A panel of the artist's own under the ceiling, painted.
    building, centre = bpy.data.objects["Empty building"], sample.cameras[0].origin + np.array([0.6, 0, 0.6])
    (edit := bmesh.new()).from_mesh(building.data)
    edit.faces.new(
        [edit.verts.new(centre + 0.25 * np.array([x, y, 0])) for x, y in ((-1, -1), (-1, 1), (1, 1), (1, -1))]
    )
    edit.to_mesh(building.data)
    ops.update()
    faces = [face for face in building.data.polygons if np.linalg.norm(np.array(face.center) - centre) < 0.2]
    uvs = np.array([building.data.uv_layers[0].uv[loop].vector for face in faces for loop in face.loop_indices])
    image = building.data.materials[faces[0].material_index].node_tree.nodes["Atlas"].image
    pixels = np.reshape(image.pixels[:], (*image.size[:][::-1], 4))
    (left, bottom), (right, top) = (np.array([uvs.min(0), uvs.max(0)]) * image.size[:]).astype(int)
    pixels[bottom : top + 1, left : right + 1] = MAGENTA
    image.pixels[:] = pixels.ravel()

    ops.export(directory=str(PROJECT / "result"))
    ops.flip(index=waiting)
    ops.save_settings(filepath=str(PROJECT / "settings.toml"))
    bpy.ops.wm.save_as_mainfile(filepath=str(PROJECT / "flat.blend"), compress=False)
    (PROJECT / "work.json").write_text(json.dumps({"kept": kept, "waiting": waiting, "panel": centre.tolist()}))
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        archive.add(PROJECT, ".")
    shutil.rmtree(PROJECT)
    defurnish.unregister()
