"""Keep two workers out of one result folder.

The lock is the operating system's own, so it ends with its holder however that ends, and an NFS or SMB server
enforces it between machines. It is between processes. The file that it is on means nothing by being there.
"""

import errno
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fasteners import InterProcessReaderWriterLock as Lock

from ..errors import InputError

LOCK = ".defurnish.lock"
POLL = 0.2  # seconds


@contextmanager
def locked(out: Path, waiting: Callable[[], None] | None = None, shared: bool = False) -> Iterator[None]:
    """Hold the folder alone, or beside others who share it.

    If it is taken, call `waiting` once and wait, or without that, refuse. A folder that was made here and is still
    empty afterwards is removed.
    """
    made, told, path = not out.exists(), False, out / LOCK
    while (lock := _try(path, shared)) is None:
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
        with suppress(OSError, threading.ThreadError):
            if os.name != "nt" and lock.acquire_write_lock(blocking=False):
                path.unlink()
        lock.release_write_lock()  # or the read lock, which is the same call to the system
        with suppress(OSError):
            if os.name == "nt":
                path.unlink()
            if made:
                out.rmdir()


def _try(path: Path, shared: bool) -> Lock | None:
    lock = Lock(path)
    try:
        taken = (lock.acquire_read_lock if shared else lock.acquire_write_lock)(blocking=False)
        if taken and os.path.samestat(os.fstat(lock.lockfile.fileno()), path.stat()):
            return lock
    except (OSError, threading.ThreadError) as error:
        cause = error if isinstance(error, OSError) else error.__context__  # the library wraps the system's refusal
        # With these, the last holder has just deleted the file that we opened, or its folder.
        if getattr(cause, "errno", None) not in (errno.ENOENT, errno.ESTALE):
            if cause is error:
                raise
            advice = "mount it with locks, or choose another output folder"
            raise InputError(f"{path.parent}: cannot be locked ({cause}); {advice}") from error
    if lock.lockfile:
        lock.lockfile.close()
    return None
