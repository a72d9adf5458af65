"""Keep the backend's costly answers in files, which other processes may be reading or writing too."""

import io
import os
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..files import write_whole


def keep(path: Path, data: bytes) -> None:
    """The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, data)


def keep_arrays(path: Path, **arrays: np.ndarray) -> None:
    np.savez_compressed(data := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    keep(path, data.getvalue())


def kept_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """None if it is missing, is another user's, or was cut short by a power failure. It counts as used now."""
    with suppress(OSError):
        os.utime(path)
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        return None


def trim(folder: Path, megabytes: float) -> None:
    """Delete the least recently used answers until the rest fit. Other files are left alone."""
    found = []
    for path in folder.glob("[0-9a-f]" * 32 + ".npz"):
        with suppress(OSError):  # another run has just deleted it
            status = path.stat()
            found.append((status.st_mtime_ns, status.st_size, path))
    room = megabytes * 1e6
    for _, size, path in sorted(found, reverse=True):
        if (room := room - size) < 0:
            with suppress(OSError):
                path.unlink()
