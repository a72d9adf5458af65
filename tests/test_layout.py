"""The rules that let one tree be a Blender extension, a wheel, and a library that works without Blender."""

import ast
import importlib.util
import re
import sys
import tomllib
from pathlib import Path

import pytest

import defurnish

ROOT = Path(__file__).resolve().parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))

BLENDER = {"bpy", "bpy_extras", "bmesh", "mathutils", "gpu", "gpu_extras", "blf", "addon_utils", "idprop", "pxr"}
BLENDER_SIDE = {"defurnish.addon", "defurnish.operators"}
IMPORT_NAMES = {"opencv-python-headless": "cv2", "pillow": "PIL", "PyMaxflow": "maxflow", "tomli-w": "tomli_w"}
CORE_ORDER = ["imaging", "geometry", "capture", "views", "debug", "backend", "segments", "labels", "building", "plans"]
CORE_ORDER += ["masks", "texture", "composite", "edit", "result", "publish", "diffusion"]
CORE_ORDER += ["farm", "sample", "staging", "training", "evaluation"]
OPERATORS_ORDER = ["scene", "stages", "jobs"]
SOURCE = [path for folder in ("addon", "core", "operators") for path in (ROOT / folder).rglob("*.py")]
SOURCE += ROOT.glob("__*__.py")


def imports(path):
    """(full name, whether it is written relatively) for everything that a file imports, at any depth."""
    package = ".".join(("defurnish", *path.relative_to(ROOT).parts[:-1]))
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", node.level > 0) for alias in node.names)


def within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def offenders(paths, is_wrong):
    assert paths
    return [f"{path}: {name}" for path in paths for name, relative in imports(path) if is_wrong(name, relative)]


def test_core_and_the_backend_work_without_blender():
    paths = [*(ROOT / "core").rglob("*.py"), *(ROOT / "ml_backend").rglob("*.py")]
    assert not offenders(paths, lambda name, _: within(name, BLENDER | BLENDER_SIDE))


@pytest.mark.parametrize("folder", CORE_ORDER)
def test_each_folder_of_core_imports_only_from_those_before_it(folder):
    later = {f"defurnish.core.{name}" for name in CORE_ORDER[CORE_ORDER.index(folder) + 1 :]}
    assert not offenders(list((ROOT / "core" / folder).rglob("*.py")), lambda name, _: within(name, later))


def test_every_folder_of_core_has_its_place_in_the_order():
    assert {path.parent.name for path in ROOT.glob("core/*/__init__.py")} == set(CORE_ORDER)


@pytest.mark.parametrize("folder", OPERATORS_ORDER)
def test_operators_use_jobs_which_use_stages_which_use_the_scene(folder):
    earlier = {f"defurnish.operators.{name}" for name in OPERATORS_ORDER[: OPERATORS_ORDER.index(folder) + 1]}
    paths = list((ROOT / "operators" / folder).rglob("*.py"))
    assert not offenders(paths, lambda name, _: within(name, BLENDER_SIDE) and not within(name, earlier))


def test_the_extension_imports_only_itself_blender_and_what_it_bundles():
    """So never torch, and never `defurnish` by name: inside Blender it is `bl_ext.REPOSITORY.defurnish`."""
    declared = [re.split(r"[^\w-]", line)[0] for line in PYPROJECT["project"]["dependencies"]]
    allowed = {IMPORT_NAMES.get(name, name) for name in declared} | BLENDER | sys.stdlib_module_names
    assert not offenders(SOURCE, lambda name, relative: not relative and not within(name, allowed))


def test_the_root_imports_nothing_until_it_is_registered():
    body = ast.parse((ROOT / "__init__.py").read_text("utf-8")).body
    outside_functions = [node for top in body if not isinstance(top, ast.FunctionDef) for node in ast.walk(top)]
    assert not [node.lineno for node in outside_functions if isinstance(node, ast.Import | ast.ImportFrom)]


def test_the_build_script_needs_only_the_standard_library():
    assert not offenders([ROOT / "build.py"], lambda name, _: not within(name, sys.stdlib_module_names))


def test_the_tests_run_against_this_checkout():
    assert Path(defurnish.__file__).resolve() == ROOT / "__init__.py"


@pytest.mark.parametrize(
    ("in_manifest", "in_project"), [("version", "version"), ("id", "name"), ("tagline", "description")]
)
def test_the_manifest_agrees_with_the_project(in_manifest, in_project):
    manifest = tomllib.loads((ROOT / "blender_manifest.toml").read_text("utf-8"))
    assert manifest[in_manifest] == PYPROJECT["project"][in_project]


def test_the_package_knows_its_version():
    assert defurnish.__version__ == PYPROJECT["project"]["version"]
