"""The models of light, floorings and fixtures, on small arrays. Cells are 2 cm."""

import numpy as np
import pytest

from defurnish.core.texture import notes
from defurnish.core.texture.inpaint.casings import casing
from defurnish.core.texture.inpaint.fixtures import extruded
from defurnish.core.texture.relight.fixtures import openings_in
from defurnish.core.texture.relight.light import empty_light
from defurnish.core.texture.relight.regions import continued, find_regions

STEP = 0.02
Y, X = np.mgrid[:150, :200].astype("f4") * STEP
EVERYWHERE = np.ones(X.shape, bool)


def grey(values):
    return np.dstack([values] * 3).astype("f4")


def test_light_under_furniture_follows_the_unshaded_floor_and_stays_in_its_range():
    away, ramp = np.hypot(X - 2, Y - 1.5), 4.8 + 0.1 * X
    shade = (0.5 * (1.1 - away)).clip(0).astype("f4")
    light = empty_light(grey(ramp - 0.8 * shade), away > 0.5, shade, EVERYWHERE, 3, (2, 2))
    assert abs(light.empty[..., 1] - ramp).max() < 0.05
    assert light.empty.max() <= ramp.max()
    assert not light.lift[away > 1.1].any()


def test_a_step_parts_two_floorings_and_a_ramp_of_light_does_not():
    def count(log):
        return len(np.unique(find_regions(grey(log), EVERYWHERE, EVERYWHERE, 0 * X, STEP)))

    assert count(4 + 0.35 * X) == 1
    assert count(4 + 0.1 * X + 0.5 * (X + 0.3 * Y > 2)) == 2


def test_a_slanted_border_runs_on_straight_under_a_bed():
    truth = 1 + (X + 0.5 * Y > 2.5)
    hidden = (Y > 1.2) & (X > 0.3) & (X < 2.2)
    assert (continued(truth * ~hidden, STEP) != truth)[hidden].mean() < 0.02


def test_a_windows_hidden_corner_gets_its_frame():
    window = grey(np.where((X < 0.1) | (X > 3.9) | (Y < 0.1) | (Y > 2.9), -0.6, 0))
    hole = (X > 3.3) & (Y < 0.8)
    made = extruded(window * ~hole[..., None], ~hole, hole, STEP)
    assert abs(made - window)[hole].mean() < 0.03


def test_a_sill_that_was_hidden_takes_the_casing_of_the_other_sides():
    away = np.maximum(abs(X - 2) - 0.6, abs(Y - 1.6) - 0.6)
    wall, truth = away > 0, grey(0.4 * (away < 0.09))
    (opening,) = openings_in(wall, STEP)
    detail, where = casing(truth * (Y > 1.2)[..., None], wall & (Y > 1.2), opening, STEP)
    assert detail[where & (abs(Y - 0.96) < 0.02) & (abs(X - 2) < 0.5)] == pytest.approx(0.4, abs=0.02)
    assert not where[Y < 0.85].any()


def test_notes_of_format_1_say_that_what_they_lifted_is_bare_and_shaded():
    old = np.array([[50, 50, 50, 255], [90, 90, 88, 255]], "u1")  # log gains of 0 and 0.2
    assert notes.shade_of(old) == pytest.approx([0, 0.2])
    assert notes.bare_of(old).tolist() == [False, True]
