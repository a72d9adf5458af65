"""Record entries for the debug page. Any stage may do so, from any thread:

    if record.is_on():
        record.note("surface", number, {"verdict": "plain"}, {"holes": holes}, shape=mesh, grid=grid)

Each entry is a folder, FOLDER/KIND/NAME, that is written at once. So a run that fails still has its page, and a run
that starts from a later stage keeps the entries of the earlier ones.
"""

import json
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ..errors import InputError
from ..geometry.grid import Grid
from ..geometry.mesh import Mesh
from .pictures import save_picture

MARK = ".defurnish-debug"  # says that the folder is ours to clear
ENTRY, SHAPE, PAGE = "entry.json", "shape.npy", "index.html"


@dataclass
class Recording:
    folder: Path
    kinds: set[str] = field(default_factory=set)  # those that this run has noted
    lock: threading.Lock = field(default_factory=threading.Lock)

    def entries(self) -> dict[Path, dict[str, Any]]:
        """By their folders."""
        return {path.parent: json.loads(path.read_bytes()) for path in sorted(self.folder.glob(f"*/*/{ENTRY}"))}


_recordings: list[Recording] = []  # the last one holds


def is_on() -> bool:
    """Ask before working out anything that is only for the page."""
    return bool(_recordings)


def current() -> Recording:
    return _recordings[-1]


@contextmanager
def recording(folder: Path | None) -> Iterator[None]:
    """Record while the block runs, and then write the page. Without a folder, nothing is recorded."""
    if folder is None:
        yield
        return
    if folder.is_file() or (any(folder.glob("[!.]*")) and not (folder / MARK).exists()):
        raise InputError(f"{folder}: is neither empty nor an earlier debug folder; choose another for --debug")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).touch()
    _recordings.append(Recording(folder.absolute()))
    try:
        yield
    finally:
        _write_page(_recordings.pop())


def note(
    kind: str,
    name: object,
    facts: Mapping[str, object] | None = None,
    pictures: Mapping[str, np.ndarray] | None = None,
    *,
    shape: Mesh | None = None,
    grid: Grid | None = None,
) -> Path | None:
    """Add to an entry, such as ("object", 12), and return its folder. The first fact sums it up in the list.

    `pictures` are of any type that `save_picture` takes. A click on the `shape` in a finished view leads here. A
    `grid` says that these pictures cover it, at any size, so the page shows them upright and marks the clicked spot.
    """
    if not is_on():
        return None
    under_way = current()
    home = under_way.folder / _file_name(kind) / _file_name(name)
    with under_way.lock:
        if kind not in under_way.kinds:  # those of an earlier run had other numbers
            under_way.kinds.add(kind)
            shutil.rmtree(home.parent, ignore_errors=True)
        home.mkdir(parents=True, exist_ok=True)
    files = {
        title: {"file": save_picture(pixels[::-1] if grid else pixels, home / _file_name(title)), "flat": bool(grid)}
        for title, pixels in (pictures or {}).items()
    }
    with under_way.lock:
        entry: dict[str, Any] = {"kind": kind, "name": str(name), "facts": {}, "pictures": {}}
        if (home / ENTRY).exists():
            entry = json.loads((home / ENTRY).read_bytes())
        entry["facts"] |= {key: _as_text(value) for key, value in (facts or {}).items()}
        entry["pictures"] |= files
        if grid:  # (4, 2) from a point, with 1 appended, to x and y as shares of the grid
            placing = np.vstack([grid.plane.axes.T, -grid.corner]) / (grid.step * np.array(grid.shape[::-1]))
            entry["placing"] = placing.tolist()
        if shape:
            np.save(home / SHAPE, shape.corners_of(slice(None)).astype("f4"))
        (home / ENTRY).write_text(json.dumps(entry))
    return home


def _file_name(name: object) -> str:
    return quote(str(name), safe=" ").replace(".", "%2E")


def _as_text(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_as_text(item)}" for key, item in value.items())
    if isinstance(value, np.ndarray | np.generic):
        return _as_text(value.tolist())
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_text, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _write_page(done: Recording) -> None:
    entries = {home.relative_to(done.folder).as_posix(): entry for home, entry in done.entries().items()}
    page = Path(__file__).with_name("page.html").read_text("utf-8")
    (done.folder / PAGE).write_text(page.replace("ENTRIES", json.dumps(entries).replace("<", "\\u003c")), "utf-8")
