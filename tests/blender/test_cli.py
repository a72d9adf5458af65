"""`defurnish run`, from the files that go in to the files, lines and exit code that come out."""

import io
import json
import shutil
import struct
import subprocess
import sys

import cv2
import numpy as np
import pytest
from capture_files import cut_short, move_poses, read_scan, remove_mesh, write_glb, write_ply, y_up
from PIL import ExifTags, Image, ImageCms

from defurnish.addon.cli import main

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def run(capture, out, *options):
    return main(["run", str(capture), "-o", str(out), *map(str, options)])


def report_of(out):
    return json.loads((out / "report.json").read_text())


def pixels(path):
    return cv2.imread(str(path)).astype(float)


def overlap(out, sample):
    """Of the result's masks with the true ones."""
    ours, true = (
        np.array([pixels(f / "masks" / f"{c.name}.png") > 127 for c in sample.cameras]) for f in (out, sample.truth)
    )
    return (ours & true).sum() / (ours | true).sum()


def test_the_command_empties_an_obj_capture_and_leaves_it_unchanged(sample, capture, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in capture.rglob("*") if path.is_file()}

    before, out = contents(), tmp_path / "out"
    command = [sys.executable, "-m", "defurnish", "run", capture, "-o", out]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("defurnish:") == 1 and "the recogniser was not installed" in done.stderr
    assert str(out / "report.html") in done.stdout
    assert contents() == before
    assert overlap(out, sample) > 0.8
    for camera in sample.cameras:
        empty = pixels(sample.truth / "panos" / camera.path.name)
        mask = pixels(sample.truth / "masks" / f"{camera.name}.png") > 127
        errors = [abs(pixels(path) - empty)[mask].mean() for path in (out / "panos" / camera.path.name, camera.path)]
        assert errors[0] < errors[1] / 2
    poses = json.loads((out / "transforms.json").read_text())
    assert "to_source" not in poses
    assert np.allclose([f["transform_matrix"] for f in poses["frames"]], [c.pose for c in sample.cameras], atol=1e-5)


def as_mesh(suffix, sample, capture):
    vertices, faces, _ = read_scan(sample)
    remove_mesh(capture)
    if suffix == "glb":
        write_glb(capture / "mesh.glb", y_up(vertices), faces, pieces=3)
    else:
        write_ply(capture / "mesh.ply", vertices, faces)


@pytest.mark.parametrize("suffix", ["glb", "ply"])
def test_other_meshes_are_emptied_too(suffix, sample, capture, tmp_path):
    as_mesh(suffix, sample, capture)
    assert run(capture, tmp_path / "out") == 0
    assert overlap(tmp_path / "out", sample) > 0.8


def cut_within_a_face(path):
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"\nf ", len(data) * 3 // 4) + 8])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("", shutil.rmtree),
        ("transforms.json", cut_short),
        ("transforms.json", lambda path: path.write_text("[]")),
        ("mesh.obj", cut_within_a_face),
        ("mesh.obj", lambda path: path.write_text("<html>Sign in</html>")),
        ("mesh.glb", cut_short),
        ("mesh.glb", lambda path: path.write_bytes(b"")),
        ("mesh.ply", lambda path: cut_short(path, 0.9)),
        ("mesh.ply", lambda path: path.write_text("hello")),
    ],
)
def test_a_broken_file_is_named_in_one_line_and_nothing_is_written(name, damage, sample, capture, tmp_path, capfd):
    if not (capture / name).exists():
        as_mesh(name[-3:], sample, capture)
    damage(capture / name)
    assert run(capture, tmp_path / "out") == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith(f"defurnish: error: {capture / name}: ")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("arguments", [[], ["run", "x"], ["run", "x", "-o", "y", "--fill", "paint"], ["paint"]])
def test_a_bad_call_exits_with_2(arguments, capfd):
    assert main(arguments) == 2
    assert "usage: defurnish" in capfd.readouterr().err


def test_the_capture_is_refused_as_the_output(capture, capfd):
    assert run(capture, capture) == 2
    assert "is the capture itself" in capfd.readouterr().err


def test_a_picture_that_does_not_fit_is_left_out_with_exit_3(sample, capture, tmp_path, capfd):
    stray = sample.cameras[1]
    move_poses(capture, lambda pose: pose + np.allclose(pose, stray.pose) * 40 * np.eye(4, k=3))
    assert run(capture, tmp_path / "out") == 3
    assert f"{stray.name} is left out" in capfd.readouterr().err
    assert report_of(tmp_path / "out")["left_out"] == [stray.name]
    assert sorted(path.stem for path in (tmp_path / "out" / "panos").iterdir()) == ["000", "002"]


def test_masks_of_any_size_decide_what_goes(sample, capture, tmp_path):
    masks = tmp_path / "masks"
    masks.mkdir()
    for path in (sample.truth / "masks").iterdir():
        Image.open(path).resize((700, 350)).save(masks / path.name.upper())
    assert run(capture, tmp_path / "out", "--masks", masks) == 0
    assert overlap(tmp_path / "out", sample) > 0.85


def test_black_masks_remove_nothing(sample, capture, tmp_path):
    Image.new("L", (64, 32)).save(tmp_path / "000.png")
    assert run(capture, tmp_path / "out", "--masks", tmp_path) == 0
    for camera in sample.cameras:
        assert (tmp_path / "out" / "panos" / camera.path.name).read_bytes() == camera.path.read_bytes()


def test_a_folder_without_masks_is_refused(capture, tmp_path, capfd):
    assert run(capture, tmp_path / "out", "--masks", tmp_path) == 2
    assert "such as 000.png" in capfd.readouterr().err


def exif_with_thumbnail(thumbnail):
    """By the TIFF layout: the maker; a second directory that points to the thumbnail; it again as a maker's note."""
    first = struct.pack("<HHHI4sHHIII", 2, 0x010F, 2, 4, b"Lab\0", 0x8769, 4, 1, 68, 38)
    second = struct.pack("<HHHIIHHIII", 2, 0x0201, 4, 1, 98, 0x0202, 4, 1, len(thumbnail), 0)
    camera = struct.pack("<HHHIIHHIII", 2, 0x8827, 3, 1, 400, 0x927C, 7, len(thumbnail), 98, 0)
    return b"Exif\0\0II*\0\x08\0\0\0" + first + second + camera + thumbnail


@pytest.mark.parametrize("suffixes", [("JPG", "png", "tif"), ("webp", "jpeg", "tiff")])
def test_panoramas_keep_their_format_and_metadata_and_say_that_they_were_edited(suffixes, sample, capture, tmp_path):
    thumbnail, paths = io.BytesIO(), []
    Image.open(sample.cameras[0].path).resize((64, 32)).save(thumbnail, "JPEG")
    xmp = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    <rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" GPano:PoseHeadingDegrees="41.5"/>
    </rdf:RDF></x:xmpmeta>"""
    poses = (capture / "transforms.json").read_text()
    shutil.rmtree(capture / "panos")
    (capture / "panos").mkdir()
    for camera, suffix, width in zip(sample.cameras, suffixes, (512, 640, 400), strict=True):
        paths.append(capture / "panos" / f"{camera.name}.{suffix}")
        options = {"exif": exif_with_thumbnail(thumbnail.getvalue()), "icc_profile": PROFILE, "xmp": xmp}
        image = Image.open(camera.path).resize((width, width // 2))
        if suffix == "tiff":  # with 16 bits, which Pillow writes only as grey
            image = Image.fromarray(np.asarray(image.convert("L")) * np.uint16(257))
        image.save(paths[-1], **options)
        poses = poses.replace(camera.path.name, paths[-1].name)
    (capture / "transforms.json").write_text(poses)

    assert run(capture, tmp_path / "out") == 0
    for path in paths:
        result = tmp_path / "out" / "panos" / path.name
        before, after = Image.open(path), Image.open(result)
        assert (after.format, after.size, after.info["icc_profile"]) == (before.format, before.size, PROFILE)
        assert after.getexif()[ExifTags.Base.Make] == "Lab"
        assert after.getexif().get_ifd(ExifTags.IFD.Exif) == {ExifTags.Base.ISOSpeedRatings: 400}
        assert thumbnail.getvalue() not in result.read_bytes()
        packet = after.info["xmp"].decode()
        assert 'GPano:ProjectionType="equirectangular"' in packet
        assert f'GPano:FullPanoWidthPixels="{before.width}"' in packet
        assert 'digitalsourcetype/composite"' in packet
        assert ("41.5" in packet) == ("xmp" in before.info)
        assert np.percentile(abs(pixels(result) - pixels(path)), 10) <= 2  # where nothing was relit


def test_the_panel_saves_its_settings_for_the_command(empty, tmp_path):
    import bpy

    from defurnish.core.settings import Settings
    from defurnish.core.settings_file import read_settings

    empty.defurnish.seed, empty.defurnish.remove, empty.defurnish.masks = 7, "clutter", str(tmp_path / "masks")
    assert bpy.ops.defurnish.save_settings(filepath=str(tmp_path / "s.toml")) == {"FINISHED"}
    assert Settings(**read_settings(tmp_path / "s.toml")) == Settings(
        seed=7, remove="clutter", masks=tmp_path / "masks"
    )
    with pytest.raises(RuntimeError, match="No such file"):
        bpy.ops.defurnish.save_settings(filepath=str(tmp_path / "nowhere" / "s.toml"))
