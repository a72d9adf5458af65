"""Blender's chatter is kept off the console, and its failures get their true cause."""

import errno
import io
import os
import sys

import pytest

from defurnish.operators.scene import saving
from defurnish.operators.scene.quiet import quietly


class Console(io.RawIOBase):
    """As Python writes on Windows: it fails once its descriptor is no longer the console."""

    def __init__(self):
        self.console = os.fstat(1)

    def writable(self):
        return True

    def write(self, data):
        if not os.path.samestat(os.fstat(1), self.console):
            raise OSError(errno.EBADF, "The handle is invalid")
        return os.write(1, data)


@pytest.mark.parametrize("console", [True, False])
def test_the_console_comes_back_after_chatter_and_a_failure(console, capfd, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BufferedWriter(Console())) if console else None)
    with pytest.raises(KeyError), quietly():
        print("Info: Saved copy", flush=True)
        os.write(2, b"from C")
        raise KeyError
    print("after", flush=True) if console else os.write(1, b"after\n")
    assert capfd.readouterr() == ("after\n", "")


@pytest.mark.parametrize(
    ("cause", "full"), [("AttributeError: active_object", False), (os.strerror(errno.ENOSPC), True)]
)
def test_the_disk_is_blamed_only_when_it_is_full(cause, full, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "NEARLY_FULL", 1)
    with pytest.raises(OSError, match=cause) as failure, saving.writing(tmp_path / "mesh.glb"):
        raise RuntimeError(f"Error: {cause}")
    assert ("the disk is full" in str(failure.value)) == full
