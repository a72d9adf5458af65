"""Put a result into its folder without ever replacing someone's work, or leaving half a result.

Files are made in a hidden folder and moved into place at the end, report.json last. A ledger of
their hashes tells our own untouched files from all others.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..capture.camera import Camera
from ..errors import InputError
from . import STAGING

FORMAT_VERSION = 1
LEDGER = ".defurnish.json"
REPORT = "report.json"
FOLDERS = ("panos", "masks", "edits", "previews")
EXPORTS = "export"  # a folder apart, since a capture has one mesh


def result_files(cameras: list[Camera]) -> list[str]:
    names = ["mesh.glb", "transforms.json", "scene.blend", "report.html", REPORT]
    for camera in cameras:
        names += [f"panos/{camera.path.name}", f"masks/{camera.name}.png", f"edits/{camera.name}.png"]
        names += [f"previews/{camera.name}.{when}.jpg" for when in ("before", "after")]
    return names


def require_free(out: Path, names: list[str], inputs: list[Path]) -> None:
    """Refuse if writing `names` would replace an input, or any file but our own unchanged one."""
    for folder in (out, *(out / name for name in (*FOLDERS, EXPORTS))):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: is a file, where the result needs a folder")
    ledger, protected = _read_ledger(out), {path.resolve() for path in inputs}
    for name in names:
        path = out / name
        if path.resolve() in protected:
            raise InputError(f"{path}: is an input of this run; choose another output folder")
        if (path.exists() or path.is_symlink()) and not _is_ours(path, ledger.get(name, [])):
            cause = "has been changed since Defurnish wrote it" if name in ledger else "was not written by Defurnish"
            raise InputError(f"{path}: {cause}; move it away, or choose another output folder")


@contextmanager
def staged(out: Path, inputs: list[Path]) -> Iterator[Path]:
    """A folder to write the result in. It is moved into `out` if the block ends well, and else discarded."""
    made = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=STAGING, dir=out))
    try:
        for name in FOLDERS:
            (stage / name).mkdir()
        yield stage
        _move_in(stage, out, inputs)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        if made:
            with suppress(OSError):
                out.rmdir()  # only if it is empty


def _move_in(stage: Path, out: Path, inputs: list[Path]) -> None:
    new = {path.relative_to(stage).as_posix(): [_digest(path)] for path in sorted(stage.rglob("*")) if path.is_file()}
    require_free(out, list(new), inputs)  # again, since the run took time
    old, protected = _read_ledger(out), {path.resolve() for path in inputs}
    # Both versions are ours while files move, so a run that is killed here can be repeated.
    _write_ledger(stage, out, {name: old.get(name, []) + new.get(name, []) for name in old | new})
    (out / REPORT).unlink(missing_ok=True)
    for name in old.keys() - new.keys():
        path = (out / name).resolve()
        if path.is_relative_to(out.resolve()) and path not in protected and _is_ours(out / name, old[name]):
            path.unlink()
    for name in sorted(new, key=lambda name: name == REPORT):
        (out / name).parent.mkdir(exist_ok=True)
        (stage / name).replace(out / name)
    _write_ledger(stage, out, new)


def _is_ours(path: Path, digests: list[str]) -> bool:
    return bool(digests) and path.is_file() and not path.is_symlink() and _digest(path) in digests


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_ledger(out: Path) -> dict[str, list[str]]:
    path = out / LEDGER
    if not path.exists():
        return {}
    try:
        ledger = json.loads(path.read_bytes())
        if ledger["format_version"] > FORMAT_VERSION:
            raise InputError(f"{out}: was written by a newer Defurnish; choose another output folder")
        return dict(ledger["sha256"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: is damaged, so the files beside it are not known; choose another output folder"
        ) from error


def _write_ledger(stage: Path, out: Path, digests: dict[str, list[str]]) -> None:
    (stage / LEDGER).write_text(json.dumps({"format_version": FORMAT_VERSION, "sha256": digests}, indent=1))
    (stage / LEDGER).replace(out / LEDGER)
