"""What is delivered shows no removed thing, however the scene came about, and names no folder of this machine."""

import io
import re
import zipfile

import bpy
import numpy as np
import pytest
from looking import building, largest, scan, things
from PIL import Image
from scenes import box, pale, photograph, room, scanned, scene_of
from sites import needs_viewers, pictures_in

from defurnish.addon.cli import main
from defurnish.core.geometry.mesh import join
from defurnish.operators.scene import arrays
from defurnish.operators.scene.editing import editing

ops = bpy.ops.defurnish
CHEST, BLUE = box((1.6, 3.1, 0), (3.4, 4, 0.65)), (30, 50, 200)


def blue_things(points, normals):
    x, y, z = points.T
    chest = ((points > CHEST.vertices.min(0) - 0.002) & (points < CHEST.vertices.max(0) + 0.002)).all(1)
    rug = (z < 0.01) & (abs(x - 2.5) < 0.8) & (abs(y - 1.2) < 0.5)
    return np.where((chest | rug)[:, None], BLUE, pale(points, normals))


@pytest.fixture
def furnished(empty, tmp_path):
    """A pale room with a blue chest and a blue rug."""
    mesh = join([room(), CHEST])
    cameras = photograph(tmp_path, mesh, [(1.2, 1.9, 1.5), (3.9, 1.9, 1.5), (2.4, 2.4, 1.5)], blue_things)
    scene = scene_of(scanned(mesh, cameras), cameras)
    scene.defurnish.segmenter = "none"
    return scene


def contents(out):
    """Of each file of the meshes."""
    for path in (out / "mesh.glb", *out.glob("export/*")):
        yield path.read_bytes()
        if zipfile.is_zipfile(path):
            yield from map(zipfile.ZipFile(path).read, zipfile.ZipFile(path).namelist())


def blue_texels(out):
    """The most in any picture that the meshes' files hold."""
    starts = re.compile(rb"\xff\xd8\xff\xe0..JFIF|\x89PNG\r\n", re.DOTALL)
    pages = [Image.open(io.BytesIO(data[found.start() :])) for data in contents(out) for found in starts.finditer(data)]
    colours = [np.asarray(page.convert("RGB"), int) for page in pages]
    return max((pixels[..., 2] - pixels[..., 0] > 60).sum() for pixels in colours)


def test_furniture_that_goes_after_the_clutter_leaves_the_atlas(furnished, tmp_path):
    start, first = tmp_path / "start.blend", tmp_path / "first"
    bpy.ops.wm.save_as_mainfile(filepath=str(start))
    assert main(["run", str(start), "-o", str(first), "--remove", "clutter"]) == 0
    assert blue_texels(first) > 1000
    again = ["run", str(first / "scene.blend"), "-o", str(tmp_path / "out"), "--mesh-format", "obj"]
    assert main([*again, "--remove", "furniture"]) == 0
    assert blue_texels(tmp_path / "out") == 0


def test_what_is_flipped_to_go_leaves_every_format_and_no_folder_is_named(furnished, tmp_path):
    ops.project_masks()
    for number in [number for number, thing in enumerate(things()) if thing.removed]:
        ops.flip(index=number)
    ops.scene()
    for number in [number for number, thing in enumerate(things()) if "by hand" in thing.reason]:
        ops.flip(index=number)
    ops.update()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "the-owners-name.blend"))
    for mesh_format in ("fbx", "usd") if bpy.app.build_options.usd else ("fbx",):
        ops.export(directory=str(out := tmp_path / mesh_format), mesh_format=mesh_format)
        assert blue_texels(out) == 0
        assert not [data for data in contents(out) if tmp_path.name.encode() in data]


def test_faces_that_were_deleted_by_hand_leave_the_atlas(furnished, tmp_path):
    ops.project_masks()
    ops.flip(index=largest(lambda thing: thing.removed and not thing.patch))
    ops.scene()
    ops.export(directory=str(tmp_path / "kept"))
    with editing(building()) as sdm:
        sdm.delete((abs(sdm.mesh.centres - [2.5, 3.55, 0.35]) < [1.5, 1, 0.5]).all(1))
    ops.export(directory=str(tmp_path / "out"))
    assert blue_texels(tmp_path / "out") < 0.05 * blue_texels(tmp_path / "kept")  # its outline on the faces that stay


@needs_viewers
def test_the_publish_button_shows_no_furniture_unless_it_is_asked_to(furnished, tmp_path):
    def showing_blue():
        colours = ((name, np.asarray(image.convert("RGB"), int)) for name, image in pictures_in(site))
        return [name for name, pixels in colours if (pixels[..., 2] - pixels[..., :2].max(2) > 60).any()]

    ops.scene()
    site = tmp_path / "site"
    assert ops.publish(directory=str(site), title="A flat", with_originals=True) == {"FINISHED"}
    assert {name.partition("/")[0] for name in showing_blue()} == {"views", "stills", "stills.zip"}
    assert ops.publish(directory=str(site)) == {"FINISHED"}
    assert showing_blue() == []
    with pytest.raises(RuntimeError, match="holds other files"):
        ops.publish(directory=str(tmp_path))


def test_a_face_with_the_scans_material_takes_along_only_its_own_texels(defurnished, tmp_path):
    data = building().data
    data.materials.append(scan().data.materials[0])
    data.polygons[int(arrays.triangles_of(building()).areas.argmin())].material_index = len(data.materials) - 1
    ops.export(directory=str(tmp_path))
    size = next(node.image.size[:] for node in data.materials[-1].node_tree.nodes if node.type == "TEX_IMAGE")
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "mesh.glb"))
    (texture,) = (image for image in bpy.data.images if image.size[:] == size)
    pixels = np.asarray(Image.open(io.BytesIO(texture.packed_file.data)), float)
    assert abs(np.diff(pixels, axis=1)).mean() < 0.1


def test_the_user_is_told_what_shows_the_furnished_rooms(saved, tmp_path, capfd):
    assert main(["run", str(saved / "defurnished.blend"), "-o", str(tmp_path)]) == 0
    for said in (capfd.readouterr().out, (tmp_path / "report.html").read_text("utf-8")):
        assert "previews/, the report and scene.blend show the furnished rooms" in said
