"""`defurnish check`."""

import shutil

import bpy
import cv2
import numpy as np
import pytest
from capture_files import move_poses, read_scan, remove_mesh, write_ply
from test_formats_in_blender import frame_of, pixels, run

from defurnish.operators.scene import arrays, roles


def test_check_scores_each_picture_and_draws_the_mesh_on_it(sample, capture, tmp_path, capfd):
    move_poses(capture, lambda pose: pose @ frame_of((0, np.pi, 0)))
    assert run("check", capture, "-o", tmp_path / "fit") == 0
    lines = capfd.readouterr().out.splitlines()
    assert [line.split()[::2] for line in lines[1:4]] == [[camera.name, "fits"] for camera in sample.cameras]
    assert "180 degrees" in lines[4]
    drawn = pixels(tmp_path / "fit" / "000.fit.jpg")
    ink = cv2.resize((drawn[..., 1] - drawn[..., 0] > 90).astype("f4"), (512, 256), interpolation=cv2.INTER_AREA) > 0
    outline = cv2.Canny(pixels(sample.truth / "masks" / "000.png").astype("u1"), 50, 100) > 0
    assert ink.mean() < 0.1 and cv2.dilate(ink.astype("u1"), np.ones((3, 3)))[outline].mean() > 0.7


def test_check_and_run_stop_at_a_capture_that_does_not_fit(capture, tmp_path, capfd):
    move_poses(capture, lambda pose: frame_of(shift=(0.4, 0.3, 0)) @ pose)
    assert run("check", capture, "-o", tmp_path / "fit") == 2
    assert len(list((tmp_path / "fit").iterdir())) == 3
    assert run("run", capture, "-o", tmp_path / "out") == 2
    assert capfd.readouterr().err.count("pictures do not fit it") == 2
    assert not (tmp_path / "out").exists()


def test_check_exits_with_3_and_names_what_is_left_out(capture, capfd):
    (capture / "panos" / "001.jpg").unlink()
    assert run("check", capture) == 3
    assert "left out: the file 001.jpg is missing" in capfd.readouterr().out


def test_options_override_what_would_be_inferred(capture, capfd):
    assert run("check", capture, "--mesh-only", "--units", "0.9", "--up", "-Z") == 0
    said = capfd.readouterr().out
    assert "a mesh alone" in said and "units of 0.9 m" in said and "its up was -Z" in said
    assert run("check", capture, "--yaw", "-40") == 2
    assert run("check", capture, "--units", "yards") == 2


def test_whatever_is_not_used_is_named(capture, capfd):
    for name in ("more/IMG_1.jpg", "more/IMG_2.HEIC", "masks/000.png", "depth/000.png", "old/mesh.obj"):
        (capture / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(capture / "mesh.jpg", capture / name)
    (capture / "poses.csv").write_text("file,x,y,z,heading\n")
    assert run("check", capture) == 0
    assert capfd.readouterr().out.splitlines()[4:] == [
        "Note: other poses are not used: poses.csv",
        "Note: other models are not used: old/mesh.obj",
        "Note: unless --masks names their folder, masks are not used: masks",
        "Note: pictures with no pose, which are no texture either, are not used: more/IMG_1.jpg, more/IMG_2.HEIC",
    ]


def test_an_obj_that_was_cut_between_two_lines_is_refused(capture, capfd):
    lines = (capture / "mesh.obj").read_text().splitlines(keepends=True)
    (capture / "mesh.obj").write_text("".join(lines[: -sum(line[0] == "f" for line in lines) // 5]))
    assert run("check", capture) == 2
    said = capfd.readouterr().err
    assert "mesh.obj: was cut short" in said and "the mesh lacks what the pictures show" in said


@pytest.mark.parametrize("far", [30, 1e30])
def test_spikes_and_far_specks_are_left_out_and_counted(far, sample, capture, capfd):
    vertices, faces, _ = read_scan(sample)
    remove_mesh(capture)
    strays = np.vstack(
        [np.full(3, far), far * (np.eye(3) / 100 - 1), np.full(3, 2 * far)]
    )  # a tip, a speck, a loose one
    write_ply(capture / "m.ply", np.vstack([strays, vertices]), np.vstack([faces + 5, [0, 5, 6], [1, 2, 3]]))
    assert run("check", capture) == 0
    assert capfd.readouterr().out.splitlines()[4:] == [
        "Note: faces that reach far outside the building are left out: 2"
    ]
    mesh = arrays.triangles_of(roles.find(bpy.context.scene, roles.SCAN))
    assert len(mesh.faces) == len(faces) and np.allclose(mesh.vertices, vertices, atol=1e-4)
