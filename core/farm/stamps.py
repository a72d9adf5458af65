"""Tell whether what a result was made from has changed: the program, the models, the inputs."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from ... import __version__
from ..capture.files import list_files
from ..capture.hints import MESH_SUFFIXES
from ..capture.read import home_of
from ..errors import InputError
from ..result import SUMMARY
from ..result.folder import digest

PACKAGE = Path(__file__).resolve().parents[2]
# What turns up in a capture's folder, and is never read as part of it.
BYSTANDERS = (
    ".log",
    ".out",
    ".err",
    ".toml",
    ".yaml",
    ".yml",
    ".md",
    ".db",
    ".ini",
    ".blend",
    ".blend1",
    ".tmp",
    SUMMARY,
)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@cache
def program() -> str:
    """Its version, and a digest of its source, since builds between two releases differ too."""
    folders = "addon", "core", "ml_backend", "operators"
    files = [path for name in folders for path in (PACKAGE / name).rglob("[!.]*.py")]
    return f"{__version__}+{digest_of({f.relative_to(PACKAGE).as_posix(): f.read_text('utf-8') for f in files})[:8]}"


def model_digest(model: Path) -> str:
    """Of its content, since each machine may have a copy of its own."""
    files = {file.relative_to(model).as_posix(): file for file in (list_files(model) if model.is_dir() else [model])}
    return digest_of({name: _digest_once(file, stamp(file)) for name, file in files.items()})


@lru_cache(1000)
def _digest_once(file: Path, _stamp: str) -> str:
    return digest(file)


def stamp(path: Path) -> str:
    """Its size, and its time of change in microseconds, which is as fine as all file servers' clients agree."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns // 1000}"


def stamps(files: Iterable[Path | str]) -> dict[str, str]:
    return {str(file): stamp(Path(file)) for file in files}


def files_of(path: Path, out: Path) -> list[Path]:
    """All that a capture or a folder of masks may be read from, found without reading any of it."""
    suffix, path, out = path.suffix.lower(), path.resolve(), out.resolve()
    if not path.is_dir() and (suffix in (".zip", ".blend") or not path.exists()):
        return [path]
    home = path if path.is_dir() else home_of(path)
    try:
        files = list_files(home)
    except InputError:  # if that matters, loading says so
        return [path]
    if suffix == ".e57" and home != path:  # the other scans beside it are other captures
        files = [file for file in files if file.suffix.lower() in MESH_SUFFIXES]
    if out != home and out.is_relative_to(home):
        files = [file for file in files if not file.is_relative_to(out)]
    return [path] * (home != path) + [file for file in files if not file.name.lower().endswith(BYSTANDERS)]
