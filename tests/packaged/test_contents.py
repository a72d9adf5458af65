"""What is in the packages, for the platforms that cannot be run here too."""

import email
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

ROOT = Path(__file__).resolve().parents[2]
PLATFORMS = {"linux-x64": "manylinux", "windows-x64": "win_amd64", "macos-arm64": "arm64"}
# The oldest and newest NumPy in Blender's builds for each Python.
NUMPYS = {"3.11": ["1.24.3", "1.26.4"], "3.13": ["2.2.4", "2.3.0"]}


def source_names():
    inside = [path for folder in ("addon", "core", "ml_backend", "operators") for path in (ROOT / folder).rglob("*")]
    files = [path for path in inside if path.is_file() and "__pycache__" not in path.parts]
    return {"__init__.py", "__main__.py"} | {path.relative_to(ROOT).as_posix() for path in files}


@pytest.fixture(params=PLATFORMS)
def platform(request):
    return request.param


@pytest.fixture
def extension(built, platform):
    with zipfile.ZipFile(built(f"{platform}.zip")) as archive:
        yield archive


def manifest_of(extension):
    return tomllib.loads(extension.read("blender_manifest.toml").decode())


def test_the_wheel_holds_the_source_and_nothing_else(built):
    with zipfile.ZipFile(built("py3-none-any.whl")) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert names == {f"defurnish/{name}" for name in source_names()}
    assert {f"defurnish/core/result/bundle/{name}" for name in ("viewers.js", "viewers.css", "licences.txt")} <= names


def test_a_zip_holds_the_source_and_its_manifests_wheels(extension, platform):
    manifest = manifest_of(extension)
    wheels = {name.removeprefix("./") for name in manifest["wheels"]}
    assert set(extension.namelist()) == source_names() | wheels | {"blender_manifest.toml", "LICENSE"}
    assert manifest["platforms"] == [platform]
    assert all(PLATFORMS[platform] in name or name.endswith("-any.whl") for name in wheels)
    assert Path(extension.filename).stat().st_size < 200e6


@pytest.mark.parametrize("python", NUMPYS)
def test_a_zip_has_one_wheel_of_each_dependency_and_they_accept_blenders_numpy(extension, python):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    needed = {canonicalize_name(Requirement(line).name) for line in declared} - {"bpy", "numpy"}
    found = []
    for path in manifest_of(extension)["wheels"]:
        name, _, _, tags = parse_wheel_filename(Path(path).name)
        if not any(tag.abi in ("none", "abi3", f"cp{python.replace('.', '')}") for tag in tags):
            continue
        found.append(name)
        with zipfile.ZipFile(extension.open(path.removeprefix("./"))) as wheel:
            metadata = wheel.read(next(n for n in wheel.namelist() if n.endswith(".dist-info/METADATA")))
        for wanted in map(Requirement, email.message_from_bytes(metadata).get_all("Requires-Dist", [])):
            if wanted.marker and not wanted.marker.evaluate({"python_version": python, "extra": ""}):
                continue
            # tqdm asks for colorama on Windows, and works without it.
            assert canonicalize_name(wanted.name) in needed | {"numpy", "colorama"}, f"{path} needs {wanted}"
            # PyMaxflow's only release for Apple silicon asks for 1.26, but CI runs it on 1.24.
            if wanted.name == "numpy" and name != "pymaxflow":
                assert all(version in wanted.specifier for version in NUMPYS[python]), f"{path} needs {wanted}"
    assert sorted(found) == sorted(needed)
