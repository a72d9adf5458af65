"""Keep the backend's costly answers in files, which other processes may be reading or writing too."""

import io
import zipfile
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
    """None if it is missing, or was cut short by a power failure."""
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        return None
