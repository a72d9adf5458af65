"""Set up, try, test and package Defurnish. Needs only the standard library."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

if sys.version_info[:2] not in [(3, 11), (3, 13)]:
    sys.exit(f"Defurnish needs Python 3.11 or 3.13, the two that Blender runs on. This is {sys.version.split()[0]}.")

import tomllib  # not in the older Pythons that the check above turns away

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
FETCH = ROOT / "viewers" / "fetch.py"
PYPROJECT = (ROOT / "pyproject.toml").read_text("utf-8")
CONFIG = tomllib.loads(PYPROJECT)

PYTHONS = CONFIG["tool"]["defurnish"]["pythons"]
EXTRAS = [extra["file"] for extra in CONFIG["tool"]["setuptools"]["dynamic"]["optional-dependencies"].values()]
IN_BLENDER = {"bpy", "numpy"}
# Blender's name for each platform, and the wheel tags that it may have. pip widens a macOS tag to older ones itself.
PLATFORMS = {
    "linux-x64": ["manylinux_2_28_x86_64", "manylinux_2_17_x86_64", "manylinux2014_x86_64"],
    "windows-x64": ["win_amd64"],
    "macos-arm64": ["macosx_13_0_arm64"],
}


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    """Stop with the command's exit code if it fails."""
    print("+", *command, flush=True)
    if code := subprocess.run(command, cwd=cwd).returncode:
        sys.exit(code)


def pip(*arguments: str | Path) -> None:
    run(PYTHON, "-m", "pip", "--disable-pip-version-check", *arguments)


def make_venv() -> None:
    if not any(PYTHON.parent.glob("pip*")):  # an interrupted or failed venv has a Python but no pip
        run(sys.executable, "-m", "venv", VENV)


def install(target: str) -> None:
    """Install the checkout into .venv, unless that is done and its requirements have not changed since."""
    make_venv()
    subprocess.run([sys.executable, FETCH])  # without the viewers, all but publishing works
    stamp = VENV / "installed.json"
    installed = json.loads(stamp.read_text("utf-8")) if stamp.exists() else {}
    state = [str(ROOT), PYPROJECT, *((ROOT / name).read_text("utf-8") for name in EXTRAS)]
    if installed.get(target) == state:
        return
    pip("install", "--editable", target)
    if subprocess.run([PYTHON, "-c", "import bpy"]).returncode:
        sys.exit("Blender's Python module did not load. docs/development.md lists the libraries it needs on Linux.")
    stamp.write_text(json.dumps(installed | {target: state}), "utf-8")


def source_files() -> list[Path]:
    """What ships, by pyproject.toml's own rules."""
    rules = CONFIG["tool"]["setuptools"]
    modules = [ROOT / f"{name.removeprefix('defurnish.')}.py" for name in rules["py-modules"]]
    folders = [ROOT / name.removeprefix("defurnish.") for name in rules["packages"]]
    patterns = rules["package-data"]["*"]
    return modules + sorted(path for folder in folders for pattern in patterns for path in folder.glob(pattern))


def copy_source(destination: Path, *extra: str) -> Path:
    for path in source_files() + [ROOT / name for name in extra]:
        copy = destination / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
    return destination


def download_wheels(folder: Path, platform: str) -> list[Path]:
    """The dependencies that Blender lacks, for each Python that it runs on."""
    needed = [line for line in CONFIG["project"]["dependencies"] if re.split(r"[^\w-]", line)[0] not in IN_BLENDER]
    pure, tags = CONFIG["tool"]["defurnish"]["pure"], [f"--platform={tag}" for tag in PLATFORMS[platform]]
    options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={folder}"]
    pip("download", *options, "--platform=any", f"--python-version={min(PYTHONS)}", *pure)
    for python, limits in PYTHONS.items():
        pip("download", *options, *tags, f"--python-version={python}", *(n for n in needed if n not in pure), *limits)
    # Blender 4.3.0 skips a stable-ABI wheel, such as OpenCV's, unless its name has that very Python in it.
    python_tag = ".".join(f"cp{python.replace('.', '')}" for python in PYTHONS)
    for wheel in list(folder.glob("*-abi3-*.whl")):
        wheel.replace(folder / re.sub(r"cp\d+(?=-abi3-)", python_tag, wheel.name))
    return sorted(folder.glob("*.whl"))


def write_extension(path: Path, platform: str, wheels: list[Path]) -> None:
    names = [f"./wheels/{wheel.name}" for wheel in wheels]
    generated = f"platforms = {json.dumps([platform])}\nwheels = {json.dumps(names, indent=4)}\n"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("blender_manifest.toml", generated + (ROOT / "blender_manifest.toml").read_text("utf-8"))
        for file in [*source_files(), ROOT / "LICENSE"]:
            archive.write(file, file.relative_to(ROOT))
        for wheel in wheels:
            archive.write(wheel, f"wheels/{wheel.name}", zipfile.ZIP_STORED)


def demo() -> None:
    """set up .venv, make a sample capture, defurnish it, and publish its tour"""
    install(".")
    folder = ROOT / "demo"
    run(PYTHON, "-m", "defurnish.core.sample", folder, "--width", "1536")
    run(PYTHON, "-m", "defurnish", "run", folder / "capture", "-o", folder / "result")
    print(f"\nOpen {folder / 'result' / 'report.html'}", flush=True)
    if (ROOT / "core" / "result" / "bundle").exists():
        run(PYTHON, "-m", "defurnish", "publish", folder / "result", "-o", folder / "site", "--with-originals")
    else:
        print("For the tour, install Node.js with npm, and run this again.")


def test() -> None:
    """set up .venv, then lint, type-check and test"""
    setup()
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    with tempfile.TemporaryDirectory() as scratch:  # mypy names a package after its folder
        copy_source(Path(scratch, "defurnish"), "build.py")
        options = [f"--config-file={ROOT / 'pyproject.toml'}", f"--cache-dir={ROOT / '.mypy_cache'}"]
        run(PYTHON, "-m", "mypy", *options, "defurnish", cwd=Path(scratch))
    run(PYTHON, "-m", "pytest")


def setup() -> None:
    """only set up .venv, with the ML extra"""
    install(".[dev,ml]")


def package() -> None:
    """write an extension zip for each platform, and a wheel, to dist/"""
    make_venv()
    run(sys.executable, FETCH)
    dist = ROOT / "dist"
    dist.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        # From a copy, since setuptools would also pack whatever an earlier build left in build/.
        source = copy_source(Path(scratch, "source"), "pyproject.toml", "LICENSE", *EXTRAS)
        shutil.copytree(FETCH.parent, source / FETCH.parent.name)  # the build backend
        pip("wheel", "--quiet", "--no-deps", f"--wheel-dir={dist}", source)
        for platform in PLATFORMS:
            path = dist / f"defurnish-{CONFIG['project']['version']}-{platform}.zip"
            write_extension(path, platform, download_wheels(Path(scratch, platform), platform))
    for path in sorted(dist.iterdir()):
        print(f"{path.stat().st_size / 1e6:6.1f} MB  {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (demo, test, setup, package):
        commands.add_parser(command.__name__, help=command.__doc__).set_defaults(command=command)
    parser.parse_args().command()


if __name__ == "__main__":
    main()
