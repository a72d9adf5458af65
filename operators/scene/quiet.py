"""Keep the chatter of Blender's importers and exporters off the console."""

import ctypes
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress


@contextmanager
def quietly() -> Iterator[None]:
    """Some of it is printed from C, so the file descriptors themselves are swapped.

    Python's streams are swapped too: on Windows they write through the console's API, which fails on any other file.
    """
    for stream in filter(None, (sys.stdout, sys.stderr)):  # a Blender that has no console has neither
        stream.flush()
    _flush_c()
    with ExitStack() as afterwards, open(os.devnull, "wb") as nowhere:
        for number in (1, 2):
            with suppress(OSError):  # it is closed
                afterwards.callback(os.close, copy := os.dup(number))
                afterwards.callback(os.dup2, copy, number)
                os.dup2(nowhere.fileno(), number)
        afterwards.callback(_flush_c)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield


def _flush_c() -> None:
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
