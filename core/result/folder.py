"""Put a result into its folder without ever replacing someone's work, or leaving half a result.

Files are made in a hidden folder (see draft.py) and moved into place at the end, report.json last. A ledger of
their hashes tells our own untouched files from all others.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..capture.camera import Camera
from ..errors import InputError
from ..files import write_whole

FORMAT_VERSION = 1
LEDGER = ".defurnish.json"
REPORT, PAGE = "report.json", "report.html"
FOLDERS = ("panos", "masks", "edits", "previews")
EXPORTS = "export"  # a folder apart, since a capture has one mesh


def result_files(cameras: list[Camera]) -> list[str]:
    names = ["mesh.glb", "building.json", "transforms.json", "scene.blend", PAGE, REPORT]
    for camera in cameras:
        names += [f"panos/{camera.path.name}", f"masks/{camera.name}.png", f"edits/{camera.name}.png"]
        names += [f"previews/{camera.name}.{when}.{kind}" for when in ("before", "after") for kind in ("jpg", "js")]
    return names


def require_free(out: Path, names: list[str], inputs: list[Path]) -> None:
    """Refuse if writing `names` would replace an input, or any file but our own unchanged one."""
    for folder in sorted({out, *((out / name).parent for name in names)}):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: is a file, where the result needs a folder")
    ledger, protected = read_ledger(out)[0], {path.resolve() for path in inputs}
    for name in names:
        path = out / name
        if path.resolve() in protected:
            raise InputError(f"{path}: is an input of this run; choose another output folder")
        if (path.exists() or path.is_symlink()) and not is_ours(path, ledger.get(name, [])):
            cause = "has been changed since Defurnish wrote it" if name in ledger else "was not written by Defurnish"
            raise InputError(f"{path}: {cause}; move it away, or choose another output folder")


def move_in(
    out: Path, files: dict[str, tuple[Path, str]], inputs: list[Path], basis: dict[str, Any] | None = None
) -> None:
    """Replace the earlier result. `files` are the place and the hash of each new one, by its name in `out`.

    If this is cut short, the same call finishes it. `basis` says what the result was made from.
    """
    new = {name: [sha256] for name, (_, sha256) in files.items()}
    require_free(out, list(new), inputs)  # again, since the run took time
    old, protected = read_ledger(out)[0], {path.resolve() for path in inputs}
    # Both versions are ours while files move, so a run that is killed here can be repeated.
    _write_ledger(out, {name: old.get(name, []) + new.get(name, []) for name in old | new}, None)
    for name in (REPORT, PAGE):  # they would vouch for a mixture of two results
        if name in new and files[name][0].exists():
            (out / name).unlink(missing_ok=True)
    for name in old.keys() - new.keys():
        path = (out / name).resolve()
        if path.is_relative_to(out.resolve()) and path not in protected and is_ours(out / name, old[name]):
            path.unlink()
    for name in sorted(new, key=lambda name: (name == REPORT, name == PAGE)):
        if files[name][0].exists():
            (out / name).parent.mkdir(exist_ok=True)
            files[name][0].replace(out / name)
    _write_ledger(out, new, basis)


def basis_of_result(out: Path) -> dict[str, Any] | None:
    """What the result there was made from, if it is whole. Someone may have worked on its files since."""
    digests, basis = read_ledger(out)
    return basis if all((out / name).is_file() for name in digests) else None


def is_ours(path: Path, digests: list[str]) -> bool:
    return bool(digests) and path.is_file() and not path.is_symlink() and digest(path) in digests


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(path: Path) -> dict[str, Any] | None:
    """None if it is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def read_ledger(out: Path) -> tuple[dict[str, list[str]], dict[str, Any] | None]:
    """The hashes of our files, and what they were made from."""
    path = out / LEDGER
    if not path.exists():
        return {}, None
    try:
        ledger = json.loads(path.read_bytes())
        if ledger["format_version"] > FORMAT_VERSION:
            raise InputError(f"{out}: was written by a newer Defurnish; choose another output folder")
        return dict(ledger["sha256"]), ledger.get("basis")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: is damaged, so the files beside it are not known; choose another output folder"
        ) from error


def _write_ledger(out: Path, digests: dict[str, list[str]], basis: dict[str, Any] | None) -> None:
    ledger = {"format_version": FORMAT_VERSION, "sha256": digests, "basis": basis}
    write_whole(out / LEDGER, json.dumps(ledger, indent=1))
