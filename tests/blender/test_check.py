"""`defurnish check`."""

import cv2
import numpy as np
from capture_files import move_poses
from test_formats_in_blender import frame_of, pixels, run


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
