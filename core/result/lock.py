"""Keep two workers out of one result folder.

The lock is the operating system's own, so it ends with its holder however that ends, and an NFS or SMB server
enforces it between machines. The file that it is on means nothing by being there.
"""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError

LOCK = ".defurnish.lock"
POLL = 0.2  # seconds
SEATS = 2**20  # Windows has no shared locks in Python, so each sharer locks a byte of its own

if sys.platform == "win32":
    import msvcrt

    def _take(file: int, seat: int | None) -> None:
        os.lseek(file, seat or 0, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_NBLCK, SEATS if seat is None else 1)

else:
    import fcntl

    def _take(file: int, seat: int | None) -> None:
        fcntl.flock(file, fcntl.LOCK_NB | (fcntl.LOCK_EX if seat is None else fcntl.LOCK_SH))


@contextmanager
def locked(out: Path, waiting: Callable[[], None] | None = None, seat: int | None = None) -> Iterator[None]:
    """Hold the folder alone or, with a `seat`, beside the holders of other seats.

    If it is taken, call `waiting` once and wait, or without that, refuse. A folder that was made here and is still
    empty afterwards is removed.
    """
    made, told = not out.exists(), False
    while (file := _try(out / LOCK, seat)) is None:
        if not waiting:
            raise InputError(f"{out}: another run is writing there; let it end, or choose another output folder")
        if not told:
            waiting()
            told = True
        time.sleep(POLL)
    try:
        yield
    finally:
        # POSIX can delete it safely only while it is held alone, and Windows only once nobody has it open.
        with suppress(OSError):
            if sys.platform != "win32" and _holds(file, out / LOCK, None):
                (out / LOCK).unlink()
        os.close(file)
        with suppress(OSError):
            if sys.platform == "win32":
                (out / LOCK).unlink()
            if made:
                out.rmdir()


def _holds(file: int, path: Path, seat: int | None) -> bool:
    _take(file, seat)
    return os.path.samestat(os.fstat(file), path.stat())  # or the last holder has deleted the one that we opened


def _try(path: Path, seat: int | None) -> int | None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except FileNotFoundError:  # the last holder has just removed the folder
        return None
    try:
        if _holds(file, path, seat):
            return file
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES, errno.ENOENT, errno.ESTALE):
            os.close(file)
            cause = f"cannot be locked ({error.strerror}); mount it with locks, or choose another output folder"
            raise InputError(f"{path.parent}: {cause}") from error
    os.close(file)
    return None
