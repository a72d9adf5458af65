"""Matching the atlas to one panorama."""

import cv2
import numpy as np
import pytest

from defurnish.core.composite.align import find_flow
from defurnish.core.composite.occluders import spared
from defurnish.core.composite.tone import below_white, match_tone
from defurnish.core.imaging.colour import gained

Y, X = np.mgrid[:128, :256]
HOLE = np.hypot(X - 128, Y - 64) < 25


def test_a_pose_error_is_carried_into_the_hole():
    render = np.dstack([cv2.GaussianBlur(np.where((X % 40 < 4) | (Y % 40 < 4), 90.0, 190), (0, 0), 1)] * 3).astype("f4")
    flow = find_flow(np.roll(render, (1, -2), (0, 1)), render, ~HOLE)
    assert flow[HOLE].mean(0) == pytest.approx([2, -1], abs=0.3)


def test_each_surface_has_its_own_tone_which_a_scrap_does_not_pull():
    chart = (Y >= 64).astype(int)
    difference = np.dstack([np.where(chart, 0.3, -0.1)] * 3).astype("f4")
    difference[70:76, 152:158] = -1.5
    tone, lift = match_tone(chart, difference, ~HOLE, chart >= 0, chart < 0, np.zeros(X.shape, "f4"), HOLE)
    assert tone[HOLE & (Y > 66)] == pytest.approx(0.3, abs=0.03)
    assert tone[HOLE & (Y < 62)] == pytest.approx(-0.1, abs=0.03)
    assert not lift.any()


def test_no_gain_burns_a_floor_out():
    floor = np.full((8, 8, 3), (230, 180, 90), "u1")
    lifted = gained(floor, np.exp(below_white(floor, np.full(floor.shape, 0.5, "f4"))))
    assert 245 <= lifted.max() <= 250


def test_a_door_frame_is_spared_where_the_scan_makes_it_too_narrow():
    pixels = np.dstack([np.where(X < 100, 240, 60)] * 3).astype("u1")
    frame = np.dstack([np.full((*X.shape, 3), 238), 255 * (abs(X - 95) < 12)]).astype("u1")
    alpha = spared(((X > 95) * 255).astype("u1"), pixels, frame)
    assert not alpha[:, :99].any()
    assert alpha[:, 101:].min() == 255
