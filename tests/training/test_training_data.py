"""Masks, splits, recipes' settings and staging: what training and evaluation need, short of torch and Blender."""

from collections import Counter

import numpy as np
import pytest

from defurnish.core.capture.camera import positions
from defurnish.core.capture.viewpoints import Paint
from defurnish.core.errors import InputError
from defurnish.core.evaluation.scores import Row, new_folder, summary
from defurnish.core.geometry.mesh import sample_surface, soup
from defurnish.core.geometry.rays import Caster
from defurnish.core.sample import make_sample
from defurnish.core.sample.shapes import mesh_of
from defurnish.core.slices import finish
from defurnish.core.staging.rescan import write_mesh
from defurnish.core.staging.scene import furnish
from defurnish.core.training.circles import circle_mask
from defurnish.core.training.config import CHECKPOINT, RECIPES, prepare_run, read_config
from defurnish.core.training.dataset import split_buildings


def test_a_mask_is_a_union_of_circles_that_wrap_round():
    single = [circle_mask(np.random.default_rng(seed), (200, 400), 1, 0.1, 0.1) for seed in range(60)]
    whole = [mask for mask in single if not mask[[0, -1]].any()]
    assert [mask.sum() for mask in whole] == pytest.approx([np.pi * 20**2] * len(whole), rel=0.01)
    assert any(mask[:, 0].any() and mask[:, -1].any() for mask in whole)
    shares = [circle_mask(np.random.default_rng(seed), (64, 128)).mean() for seed in range(50)]
    assert min(shares) < 0.08 and max(shares) > 0.45


@pytest.mark.parametrize(("count", "sizes"), [(1, [1, 0, 0]), (2, [1, 1, 0]), (3, [1, 1, 1]), (50, [40, 5, 5])])
def test_buildings_are_split_80_10_10(count, sizes):
    splits = Counter(split_buildings({str(n): {"empty"} for n in range(count)}, {}, 0).values())
    assert [splits[name] for name in ("train", "validation", "test")] == sizes


def test_a_split_lasts_and_serves_each_kind_of_example():
    kinds = {str(n): {"empty"} for n in range(20)}
    first = split_buildings(kinds, {}, 0)
    later = split_buildings(kinds | {name: {"labelled"} for name in "abc"} | {"nothing": set()}, first, 7)
    assert later.items() >= first.items() and first != split_buildings(kinds, {}, 1)
    assert sorted(later[name] for name in "abc") == ["test", "train", "validation"] and "nothing" not in later


@pytest.fixture
def start(tmp_path):
    (tmp_path / "weights.safetensors").touch()

    def prepare(text, encoding="utf-8", **given):
        (tmp_path / "mine.toml").write_text(f"upscaler = 'weights.safetensors'\n{text}", encoding, newline="\r\n")
        return prepare_run("upscaler", tmp_path / "run", tmp_path / "mine.toml", given)

    return prepare


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_options_win_over_the_file_and_the_file_over_the_defaults(start, tmp_path, encoding):
    config = start("steps = 5\nseed = 3\nlog_weight = 2", encoding, steps=9)
    changed = {"steps": 9, "seed": 3, "log_weight": 2, "upscaler": str(tmp_path / "weights.safetensors")}
    assert config == read_config("upscaler") | changed == read_config("upscaler", tmp_path / "run/config.toml")
    assert all({"seed", "steps", "format_version"} <= read_config(name).keys() for name in RECIPES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learningrate = 1", "did you mean learning_rate"),
        ("steps = 1.5", "steps must be a whole number"),
        ("batch = 0", "batch must be above 0"),
        ("learning_rate = nan", "learning_rate must be above 0"),
        ("size = 100", "multiple of 8"),
        ("format_version = 2", "this version knows 1"),
        ("steps = = 2", "cannot be read"),
        ("vgg = 'lost.pth'", "no such model"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_written(start, tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        start(text)
    assert not (tmp_path / "run").exists()


def test_a_run_goes_on_with_its_own_settings_and_no_other_folder_is_touched(start, tmp_path):
    start("seed = 3")
    (tmp_path / "run" / CHECKPOINT).touch()
    assert prepare_run("upscaler", tmp_path / "run", None, {"steps": 50_000})["seed"] == 3
    with pytest.raises(InputError, match="was started with seed = 3"):
        start("seed = 4")
    with pytest.raises(InputError, match="is not a run of the segmenter recipe"):
        prepare_run("segmenter", tmp_path / "run", None, {})
    with pytest.raises(InputError, match="neither empty nor"):
        prepare_run("upscaler", tmp_path, None, {})
    with pytest.raises(InputError, match="is not empty"), new_folder(tmp_path):
        pass
    assert (tmp_path / "mine.toml").exists()


def test_a_summary_weighs_masks_by_size_and_is_not_lifted_by_a_perfect_picture():
    def picture(share, mse):
        return {"masked_share": share, "whole": {"mse": mse}, "masked": {"mse": mse} if share else {}}

    row = Row({"a": picture(0.3, 0.01), "b": picture(0.1, 0.05), "c": picture(0, 0)})
    assert summary(row, "masked") == summary(row, "whole") == pytest.approx({"mse": 0.02, "psnr": 16.99}, abs=0.001)


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    home = make_sample(tmp_path_factory.mktemp("bare"), seed=1, width=256, furnished=False)
    return home, finish(furnish(Caster(home.empty), home.cameras, 0))


def test_staged_furniture_stands_on_the_floor_within_the_rooms_and_out_of_the_way(staged):
    home, staging = staged
    assert len(staging.groups) >= 4
    builtins, floor = sample_surface(home.builtins, 0.05)[0], home.empty.vertices[:, 2].min()
    for group in staging.groups:
        points = mesh_of(group.patches).vertices
        assert points[:, 2].min() == pytest.approx(floor, abs=0.01)
        assert staging.empty.sees(group.middle, np.add(points, (0, 0, 0.01))).mean() > 0.99
        assert not group.holds(np.vstack([builtins, positions(home.cameras), home.doorways[0].centre])).any()
        assert not any(other.holds(points).any() for other in staging.groups if other is not group)


def test_a_staged_panorama_has_shadows_outside_its_mask_and_is_else_unchanged(staged):
    home, staging = staged
    picture, mask, empty = staging.photograph(home.cameras[0], 256)
    change = picture.astype(int).mean(2) - empty.mean(2)
    assert 0.02 < mask.mean() < 0.4 and abs(change[mask]).mean() > 15
    assert (change[~mask] < -8).mean() > 0.01 and (change[~mask] > 8).mean() < 0.002
    assert not change[:20].any()


def test_the_staged_mesh_has_the_furniture_its_shadows_and_holes_beneath_it(staged, tmp_path):
    home, staging = staged
    grey = Paint([], np.full(len(home.empty.faces), -1), np.full((len(home.empty.faces), 3, 3), 204.0))
    write_mesh(tmp_path / "mesh.obj", staging, grey, positions(home.cameras), 0)
    rows = [line.replace("/", " ").split() for line in (tmp_path / "mesh.obj").read_text().splitlines()]
    vertices, faces = (np.array([row[1:] for row in rows if row[0] == key], float) for key in "vf")
    scan = Caster(soup(vertices[faces[:, ::2].astype(int) - 1, :3]))
    largest = max(staging.groups, key=lambda group: np.ptp(group.extent, axis=0).prod())
    down = np.array([0, 0, -1.0])
    assert (scan.cast(largest.lattice([2.3]), down).distance < 2).mean() > 0.15
    assert (scan.cast(largest.lattice([0.005]), down).face < 0).mean() > 0.1
    greys = vertices[vertices[:, 3] < 1, 3]  # the building's; the furniture's vertices are white
    assert greys.max() == 0.8 and (greys < 0.65).mean() > 0.02
