"""Captures in other formats, frames and kinds of file, through Blender's importers and the whole pipeline."""

import functools
import json
import os
import shutil

import bpy
import cv2
import format_files
import numpy as np
import pytest
from capture_files import (
    cut_short,
    edit_poses,
    move_poses,
    read_scan,
    remove_mesh,
    write_glb,
    write_obj,
    write_ply,
    y_up,
)
from format_files import WRITERS, laser_scans, panoramas, write_e57
from PIL import Image, ImageCms, PngImagePlugin
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from defurnish.addon.cli import main
from defurnish.core.capture import files
from defurnish.core.capture.pictures import read_panorama
from defurnish.core.capture.read import read_capture
from defurnish.core.geometry.mesh import dot, sample_surface
from defurnish.core.geometry.rays import Caster
from defurnish.core.slices import finish
from defurnish.operators.scene import arrays, roles
from defurnish.operators.scene.cameras import cameras_of, left_out_of
from defurnish.operators.scene.labels import to_source_of

MAP = np.array([512_345.678, 5_412_345.678, 312.5])
QUICK = ("matterport", "scannet sens")  # cube faces from zips, and photos from a file of many


def run(*arguments):
    return main(list(map(str, arguments)))


def pixels(path):
    return cv2.imread(str(path))[..., ::-1].astype(float)


def load(path):
    assert bpy.ops.defurnish.import_capture(filepath=str(path)) == {"FINISHED"}
    return roles.find(bpy.context.scene, roles.SCAN)


def moved(points, by):
    return points @ by[:3, :3].T + by[:3, 3]


def frame_of(turn=(0, 0, 0), scale=1, shift=(0, 0, 0)):
    return np.vstack([np.column_stack([Rotation.from_rotvec(turn).as_matrix() * scale, shift]), [0, 0, 0, 1]])


def to_sample(scan, frame):
    """From the working frame to the sample's own, for a capture that was written in `frame`."""
    return np.linalg.inv(frame) @ (np.eye(4) if to_source_of(scan) is None else to_source_of(scan))


def forget_scratch():
    """As when a saved file is opened on another day."""
    files.scratch().cleanup()
    for cached in (files.scratch, files.unzipped):
        cached.cache_clear()


def as_obj(path, vertices, faces):
    write_obj(path / "Scan é.OBJ", vertices, faces)


def from_notepad(path, vertices, faces):
    as_obj(path, vertices, faces)
    (file,) = path.glob("*.OBJ")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))


def half_flipped(path, vertices, faces):
    as_obj(path, vertices, np.where(vertices[faces[:, :1], 0] > np.median(vertices[:, 0]), faces[:, ::-1], faces))


def far_glb(path, vertices, faces):
    write_glb(path / "m.glb", y_up(vertices - MAP), faces, pieces=4, translation=y_up(MAP))


VARIATIONS = {
    "millimetres": (frame_of(scale=1000), as_obj),
    "feet, Y up": (frame_of((-np.pi / 2, 0, 0), 1 / 0.3048), as_obj),
    "centimetres, tilted": (frame_of((0.1, 0.2, 0), 100), lambda path, *mesh: write_ply(path / "m.ply", *mesh)),
    "on the map, OBJ": (frame_of(shift=MAP), as_obj),
    "on the map, PLY": (frame_of(shift=MAP), lambda path, *mesh: write_ply(path / "m.ply", *mesh)),
    "on the map, text PLY": (frame_of(shift=MAP), lambda path, *mesh: write_ply(path / "m.ply", *mesh, text=True)),
    "on the map, GLB in pieces": (frame_of(shift=MAP), far_glb),
    "byte-order mark": (frame_of(), from_notepad),
    "inside out": (frame_of(), lambda path, vertices, faces: as_obj(path, vertices, faces[:, ::-1])),
    "half flipped": (frame_of(), half_flipped),
}


def vary(name, sample, capture):
    (frame, write), (vertices, faces, _) = VARIATIONS[name], read_scan(sample)
    remove_mesh(capture)
    write(capture, moved(vertices, frame), faces)
    move_poses(capture, lambda pose: frame @ pose)
    return frame


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_capture_in_another_frame_loads_as_the_clean_one_and_knows_its_way_back(name, sample, capture, empty):
    frame = vary(name, sample, capture)
    scan = load(capture)
    back, mesh, (vertices, faces, _) = to_sample(scan, frame), arrays.triangles_of(scan), read_scan(sample)
    assert np.allclose(back[2, :3], [0, 0, 1], atol=1e-3) and abs(mesh.vertices).max() < 20
    distance, nearest = KDTree(vertices[faces].mean(1)).query(moved(mesh.centres, back))
    assert len(mesh.faces) == len(faces) and distance.max() < 1e-3
    a, b, c = vertices[faces[nearest]].transpose(1, 0, 2)
    assert (dot(mesh.normals @ back[:3, :3].T, np.cross(b - a, c - a)) > 0).mean() > 0.99
    assert np.allclose([back @ c.pose for c in cameras_of(empty)], [c.pose for c in sample.cameras], atol=1e-3)


def masked_error(out, names, truths, masks):
    """Of the delivered pictures against the empty room, where the furniture was; and the masks' overlap."""
    errors, both, either = [], 0, 0
    for name, truth, mask in zip(names, truths, masks, strict=True):
        size, true = truth.pixels.shape[1::-1], mask.pixels[..., 0] > 127
        (path,) = (out / "panos").glob(f"{name}.*")
        ours, marked = (cv2.resize(pixels(file), size) for file in (path, out / "masks" / f"{name}.png"))
        errors.append(abs(ours - truth.pixels)[true])
        both, either = both + (true & (marked[..., 0] > 127)).sum(), either + (true | (marked[..., 0] > 127)).sum()
    return np.concatenate(errors).mean(), both / either


def defurnish_by_true_masks(sample, capture, out, views, shoot=panoramas):
    """With the same evidence of what goes, so that results differ only by how the capture was read."""
    cameras = finish(read_capture(capture)).cameras
    names = sorted((camera.name for camera in cameras), key=lambda name: name.zfill(20))
    masks = shoot(sample, lambda camera: sample.truth / "masks" / f"{camera.name}.png")
    (folder := out.with_name("masks")).mkdir()
    for name, mask in zip(names, masks, strict=True):
        Image.fromarray(mask.pixels).save(folder / f"{name}.png")
    assert len(names) == len(views)
    assert run("run", capture, "-o", out, "--masks", folder) == 0
    return masked_error(out, names, shoot(sample, lambda camera: sample.truth / "panos" / camera.path.name), masks)


@pytest.fixture(scope="module")
def clean(sample, tmp_path_factory):
    return defurnish_by_true_masks(sample, sample.capture, tmp_path_factory.mktemp("clean") / "out", sample.cameras)


def assert_as_clean(figures, clean):
    assert figures[0] < clean[0] + 5 and figures[1] > clean[1] - 0.06


@pytest.mark.parametrize("name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in WRITERS])
def test_a_format_gives_the_clean_result_which_is_a_capture_and_whose_scene_lasts(name, sample, clean, tmp_path):
    (capture := tmp_path / "capture").mkdir()
    views, out = WRITERS[name](sample, capture), tmp_path / "out"
    shoot = functools.partial(format_files.photos, **views[0].lens) if views[0].lens else panoramas
    before = sorted(capture.rglob("*"))
    assert_as_clean(defurnish_by_true_masks(sample, capture, out, views, shoot), clean)
    assert sorted(capture.rglob("*")) == before
    loaded, again = cameras_of(bpy.context.scene), {c.name: c for c in finish(read_capture(out)).cameras}
    edited = {entry["name"] for entry in json.loads((out / "report.json").read_text())["pictures"] if entry["edited"]}
    assert len(edited) > 0.8 * len(loaded)  # a photo may show nothing but a bare wall
    for camera in loaded:
        assert np.allclose(again[camera.name].pose, camera.pose, atol=1e-5) and again[camera.name].width == camera.width
    for name in edited:
        assert b'/composite"' in Image.open(again[name].path).info["xmp"]
    picture = read_panorama(loaded[0], 256)
    forget_scratch()
    bpy.ops.wm.open_mainfile(filepath=str(out / "scene.blend"))
    assert np.array_equal(read_panorama(cameras_of(bpy.context.scene)[0], 256), picture)


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIATIONS)
def test_a_capture_in_another_frame_gives_the_clean_result(name, sample, capture, clean, tmp_path):
    frame = vary(name, sample, capture)
    assert_as_clean(defurnish_by_true_masks(sample, capture, tmp_path / "out", sample.cameras), clean)
    poses = json.loads((tmp_path / "out" / "transforms.json").read_text())
    places = moved(
        np.array([f["transform_matrix"] for f in poses["frames"]])[:, :3, 3],
        np.array(poses.get("to_source", np.eye(4))),
    )
    assert np.allclose(moved(places, np.linalg.inv(frame)), [camera.origin for camera in sample.cameras], atol=1e-3)


def test_the_result_goes_back_to_the_captures_own_frame_and_units(sample, capture, tmp_path):
    frame, (vertices, faces, _) = frame_of((-np.pi / 2, 0, 0), 1000, 1000 * MAP), read_scan(sample)
    remove_mesh(capture)
    as_obj(capture, moved(vertices, frame), faces)
    move_poses(capture, lambda pose: frame @ pose)
    assert run("run", capture, "-o", tmp_path / "out", "--mesh-format", "obj", "--own-frame") == 0
    lines = (tmp_path / "out" / "export" / "mesh.obj").read_text().splitlines()
    exported = moved(np.array([line.split()[1:4] for line in lines if line[:2] == "v "], float), np.linalg.inv(frame))
    assert np.median(KDTree(sample_surface(sample.empty, 0.02)[0]).query(exported)[0]) < 0.02


@pytest.mark.slow
def test_an_e57_without_a_mesh_gives_the_clean_result(sample, clean, tmp_path):
    write_e57(tmp_path / "scan.e57", panoramas(sample), "sphere", laser_scans(sample))
    assert_as_clean(defurnish_by_true_masks(sample, tmp_path / "scan.e57", tmp_path / "out", sample.cameras), clean)


def export_alone(kind, sample, folder):
    """The sample's mesh and colours as a phone app would export them."""
    folder.mkdir()
    path = folder / f"room.{kind}"
    if kind == "ply":
        write_ply(path, *read_scan(sample))
    elif kind == "e57":
        write_e57(path, panoramas(sample), "none", laser_scans(sample))
    else:
        bpy.ops.wm.obj_import(filepath=str(sample.capture / "mesh.obj"), forward_axis="Y", up_axis="Z")
        if kind == "obj":
            bpy.ops.wm.obj_export(filepath=str(path), path_mode="COPY")  # Y up
        elif kind == "glb":
            bpy.ops.export_scene.gltf(filepath=str(path))
        elif kind == "fbx":
            bpy.ops.export_scene.fbx(filepath=str(path), path_mode="COPY", embed_textures=True)
        else:
            bpy.ops.wm.usd_export(filepath=str(path))
        bpy.ops.wm.read_homefile(use_empty=True)
    return path


@pytest.mark.parametrize("kind", ["obj", "glb", "ply", "fbx", "usdz", "e57"])
def test_a_mesh_alone_is_seen_in_its_own_colours_also_after_saving(kind, sample, empty, tmp_path):
    scan = load(export_alone(kind, sample, tmp_path / "capture"))
    back = to_sample(scan, frame_of((-np.pi / 2 * (kind == "obj"), 0, 0)))
    assert np.allclose(back, np.eye(4), atol=1e-4)
    rays = Caster(arrays.triangles_of(scan))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    shutil.rmtree(tmp_path / "capture")
    forget_scratch()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
    # What the first real camera saw, most views together must show too, and alike.
    real = sample.cameras[0]
    distance = rays.cast(real.origin, real.all_rays(128)).distance
    points = (real.origin + real.all_rays(128) * np.minimum(distance, 50)[..., None]).reshape(-1, 3)
    errors = np.full(len(points), np.inf)
    for view in cameras_of(bpy.context.scene):
        colours = read_panorama(view, 512)[view.nearest_pixels(points, 512)].astype(float)
        error = abs(colours - read_panorama(real, 128).reshape(-1, 3)).max(1)
        errors = np.where(rays.sees(view.origin, points), np.minimum(errors, error), errors)
    assert (errors < 20).mean() > 0.9


def test_a_mesh_alone_is_emptied(sample, empty, tmp_path):
    assert run("run", export_alone("glb", sample, tmp_path / "capture"), "-o", tmp_path / "out") == 0
    building = arrays.triangles_of(roles.find(bpy.context.scene, roles.BUILDING))
    furniture, room = (sample_surface(mesh, 0.04)[0] for mesh in (sample.furniture, sample.empty))
    standing = furniture[KDTree(room).query(furniture)[0] > 0.1]
    assert (KDTree(sample_surface(building, 0.04)[0]).query(standing)[0] < 0.04).mean() < 0.1
    assert (tmp_path / "out" / "panos" / "view_000.jpg").exists()


@pytest.mark.parametrize("kind", ["fbx", "usdz"])
def test_a_broken_export_is_named(kind, sample, empty, tmp_path, capfd):
    cut_short(path := export_alone(kind, sample, tmp_path / "capture"))
    assert run("run", path, "-o", tmp_path / "out") == 2
    assert capfd.readouterr().err.splitlines()[-1].startswith(f"defurnish: error: {path}: ")


def test_textures_are_found_under_windows_names_or_else_reported(capture, empty):
    (capture / "mesh.mtl").write_text("newmtl scan\nmap_Kd C:\\Scans\\Room 1\\MESH.JPG\n")
    scan = load(capture)
    assert not scan[roles.WARNINGS] and scan.data.materials[0].node_tree.nodes["Image Texture"].image.packed_file
    (capture / "mesh.jpg").unlink()
    bpy.ops.wm.read_homefile(use_empty=True)
    assert "MESH.JPG is missing" in load(capture)[roles.WARNINGS]


def test_pictures_without_a_camera_are_listed_as_left_out(capture, empty):
    shutil.copyfile(capture / "panos" / "000.jpg", capture / "panos" / "extra.jpg")
    (capture / "panos" / "001.jpg").unlink()
    load(capture)
    assert left_out_of(empty) == {"001": "the file 001.jpg is missing", "extra": "it has no pose"}


def test_a_picture_from_outside_the_capture_enters_the_scene_only_if_it_fits(capture, empty, tmp_path):
    (capture / "panos" / "000.jpg").rename(tmp_path / "moved.jpg")
    Image.open(tmp_path / "moved.jpg").rotate(180).save(tmp_path / "private.jpg")
    edit_poses(capture, lambda frames: frames.append(frames[0] | {"file_path": "../private.jpg"}))
    edit_poses(capture, lambda frames: frames[0].update(file_path="../moved.jpg"))
    load(capture)
    assert [camera.name for camera in cameras_of(empty)] == ["001", "002", "moved"]
    assert list(left_out_of(empty)) == ["private"] and not [i for i in bpy.data.images if "private" in i.name]


def test_a_picture_whose_name_is_in_an_old_encoding_is_read(capture, empty):
    (capture / "panos" / "000.jpg").rename(capture / "panos" / os.fsdecode(b"K\xfcche.jpg"))
    edit_poses(capture, lambda frames: frames[0].update(file_path="panos/Küche.jpg"))
    load(capture)
    assert not left_out_of(empty) and read_panorama(cameras_of(empty)[2], 64).any()


def replace_pictures(capture, savers):
    """Each saver takes a path without a suffix and RGB pixels, and returns the file that it wrote."""
    paths = []
    for old, save in zip(sorted((capture / "panos").iterdir()), savers, strict=True):
        picture = np.array(Image.open(old))
        old.unlink()
        paths.append(save(old.with_suffix(""), picture))
    edit_poses(capture, lambda frames: [f.update(file_path=str(p)) for f, p in zip(frames, paths, strict=True)])
    return paths


def deep(suffix, channels):
    def save(path, picture):
        low = np.random.default_rng(0).integers(0, 256, picture.shape, "u2")
        wide = np.dstack([picture[..., ::-1] * np.uint16(256) + low, np.full(picture.shape[:2], 50_000, "u2")])
        cv2.imwrite(str(path := path.with_suffix(suffix)), wide[..., 1] if channels == 1 else wide[..., :channels])
        return path

    return save


def plain(suffix, mode):
    def save(path, picture):
        image = Image.fromarray(picture).convert(mode)
        if "A" in mode:
            image.putalpha(Image.linear_gradient("L").resize(image.size))
        image.save(path := path.with_suffix(suffix))
        return path

    return save


@pytest.mark.parametrize(
    "savers",
    [
        (deep(".png", 3), deep(".tif", 3), deep(".png", 4)),
        (deep(".tif", 1), plain(".jpg", "L"), plain(".png", "RGBA")),
    ],
)
def test_deep_grey_and_transparent_pictures_come_back_as_such(savers, sample, capture, tmp_path):
    paths = replace_pictures(capture, savers)
    assert run("run", capture, "-o", tmp_path / "out", "--masks", sample.truth / "masks") == 0
    for path in paths:
        result = tmp_path / "out" / "panos" / path.name
        before, after = (np.atleast_3d(cv2.imread(str(file), cv2.IMREAD_UNCHANGED)) for file in (path, result))
        assert (after.shape, after.dtype) == (before.shape, before.dtype)
        assert np.array_equal(after[..., 3:], before[..., 3:])
        assert b'/composite"' in Image.open(result).info["xmp"]
        edits = np.asarray(Image.open(tmp_path / "out" / "edits" / f"{path.stem}.png"))
        untouched = cv2.erode((edits == 0).astype("u1"), np.ones((17, 17))) > 0
        assert untouched.any() and (path.suffix == ".jpg" or (after == before)[untouched].mean() > 0.99)
        mask = pixels(sample.truth / "masks" / f"{path.stem}.png")[..., 1] > 127
        truth = pixels(sample.truth / "panos" / f"{path.stem}.jpg")[..., 1]
        errors = [abs(pixels(file)[..., 1] - truth)[mask].mean() for file in (result, path)]
        assert errors[0] < errors[1] / 2


def test_a_partial_panorama_comes_back_emptied_with_its_crop(sample, capture, tmp_path):
    fields = "CroppedAreaImageWidth 400 CroppedAreaImageHeight 150 FullPanoWidth 512 FullPanoHeight 256"
    words = f"{fields} CroppedAreaLeft 60 CroppedAreaTop 70".split()
    crop = [f'GPano:{name}Pixels="{value}"' for name, value in zip(words[::2], words[1::2], strict=True)]
    box, profile = np.s_[70:220, 60:460], ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()

    def partial(path, picture):
        text = PngImagePlugin.PngInfo()
        text.add_itxt(
            "XML:com.adobe.xmp", f'<d xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" {" ".join(crop)}/>'
        )
        Image.fromarray(picture[box]).save(path := path.with_suffix(".png"), pnginfo=text, icc_profile=profile)
        return path

    path, *_ = replace_pictures(capture, (partial, plain(".jpg", "RGB"), plain(".jpg", "RGB")))
    masks = shutil.copytree(sample.truth / "masks", tmp_path / "masks")
    mask = pixels(masks / "000.png")[box].astype("u1")
    Image.fromarray(mask).save(masks / "000.png")
    assert run("run", capture, "-o", tmp_path / "out", "--masks", masks) == 0
    result, truth = tmp_path / "out" / "panos" / "000.png", pixels(sample.truth / "panos" / "000.jpg")[box]
    info = Image.open(result).info
    assert all(field in info["xmp"].decode() for field in crop) and info["icc_profile"] == profile
    assert abs(pixels(result) - truth)[mask > 127].mean() < abs(pixels(path) - truth)[mask > 127].mean() / 2
    assert ((pixels(tmp_path / "out" / "masks" / "000.png") > 127) == (mask > 127)).mean() > 0.97
