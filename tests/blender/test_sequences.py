"""Any sequence of flips, settings and Updates ends as a fresh run with the same decisions does."""

import random

import bpy
import numpy as np
import pytest
from looking import building_mesh, faces_of, largest, share_near, snapshot, things
from PIL import Image

ops = bpy.ops.defurnish
SETTINGS = {"remove": ["furniture", "clutter"], "seed": [0, 1]}


def place(thing):
    """What an object is known by from one detection to the next."""
    return (*np.round(thing.centre, 2), *np.round(thing.size, 2))


def flip(number, decisions):
    ops.flip(index=number)
    decisions[place(things()[number])] = things()[number].removed


def pictures(sample, out):
    ops.export(directory=str(out))
    return np.array([Image.open(out / "panos" / camera.path.name) for camera in sample.cameras], float)


def fresh_run(saved, settings, decisions):
    """Returns the list that it should have, from a detection that knows of no decision."""
    bpy.ops.wm.open_mainfile(filepath=str(saved / "imported.blend"))
    for name, value in settings.items():
        setattr(bpy.context.scene.defurnish, name, value)
    ops.project_masks()
    expected = {place(thing): thing.removed for thing in things()}
    undetected = decisions.keys() - expected.keys()
    for remove in SETTINGS["remove"] if undetected else [settings["remove"]]:  # as a rug is not, among clutter
        bpy.context.scene.defurnish.remove = remove
        ops.project_masks()
        for number, thing in enumerate(things()):
            if place(thing) in decisions:
                for _ in range(1 + (thing.removed == decisions[place(thing)])):
                    ops.flip(index=number)
    bpy.context.scene.defurnish.remove = settings["remove"]
    ops.scene()
    return expected | decisions


def assert_as_fresh(decisions, saved, sample, folder):
    settings = {name: getattr(bpy.context.scene.defurnish, name) for name in SETTINGS}
    ours = pictures(sample, folder / "ours")
    listed = sorted((place(thing), thing.removed) for thing in things())
    expected = fresh_run(saved, settings, decisions)
    assert listed == sorted((place(thing), thing.removed) for thing in things())
    assert dict(listed).items() >= decisions.items() and dict(listed).items() <= expected.items()
    assert len(dict(listed)) == len(listed)
    fresh = pictures(sample, folder / "fresh")
    # The truth is the empty room where either run removed something, and elsewhere the capture.
    empty, furnished, gone, gone_too = (
        np.array([Image.open(home / f"{camera.name}.{suffix}").convert("RGB") for camera in sample.cameras], float)
        for home, suffix in (
            (sample.truth / "panos", "jpg"),
            (sample.capture / "panos", "jpg"),
            (folder / "fresh" / "masks", "png"),
            (folder / "ours" / "masks", "png"),
        )
    )
    truth, scored = np.where(gone > 0, empty, furnished), (gone + gone_too) > 0
    errors = [np.square(result - truth)[scored].mean() if scored.any() else 1 for result in (ours, fresh)]
    assert 10 * np.log10(errors[0] / errors[1]) < 1


def test_pictures_and_rugs_that_are_kept_and_then_removed_again_are_gone(defurnished, saved, sample, tmp_path):
    decisions, flat = {}, [number for number, thing in enumerate(things()) if thing.patch and thing.removed]
    assert len(flat) > 1
    for _ in range(2):
        for number in flat:
            flip(number, decisions)
        ops.update()
    assert_as_fresh(decisions, saved, sample, tmp_path)


def test_update_follows_a_changed_setting_once(defurnished):
    defurnished.defurnish.remove = "clutter"
    ops.update()
    assert {thing.kind for thing in things() if thing.removed} == {"clutter"}
    before = snapshot()
    ops.update()
    assert snapshot() == before


def test_a_small_thing_that_is_kept_by_hand_outlasts_the_furniture_under_it(imported):
    ops.project_masks()
    number = largest(lambda thing: thing.kind == "clutter" and thing.removed)
    shape = faces_of(number)
    ops.flip(index=number)
    ops.remove_faces()
    ops.extend_planes()
    assert share_near(shape, building_mesh()) > 0.95


def test_what_is_flipped_after_find_furniture_is_listed_once(imported):
    ops.project_masks()
    expected = [(place(thing), not thing.removed) for thing in things()]
    for number in range(len(expected)):
        ops.flip(index=number)
    ops.project_masks()
    assert [(place(thing), thing.removed) for thing in things()] == expected


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_a_random_sequence_ends_as_a_fresh_run(seed, defurnished, saved, sample, tmp_path):
    chance, decisions = random.Random(seed), {}
    for action in chance.choices(["flip", "flip again", "update", "find", "setting"], [4, 2, 3, 0.5, 1], k=10):
        # Fixtures are left alone, since the true empty room has them.
        loose = [n for n, t in enumerate(things()) if t.removed or t.kind == "furniture" or place(t) in decisions]
        again = [n for n in loose if place(things()[n]) in decisions and action == "flip again"]
        if action.startswith("flip"):
            flip(chance.choice(again or loose), decisions)
        elif action == "setting":
            name = chance.choice(list(SETTINGS))
            others = [value for value in SETTINGS[name] if value != getattr(defurnished.defurnish, name)]
            setattr(defurnished.defurnish, name, chance.choice(others))
        else:
            {"update": ops.update, "find": ops.project_masks}[action]()
    assert_as_fresh(decisions, saved, sample, tmp_path)
