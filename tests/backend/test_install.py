"""Which libraries an install takes, and how much room it asks for. No installer runs."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from defurnish.core.backend import install
from defurnish.core.backend.home import environment, python_in
from defurnish.core.errors import BackendError, InputError
from defurnish.core.slices import finish


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Linux with no card and no backend. It notes the installers' commands, and what the user is told."""
    machine = SimpleNamespace(card=None, free=50_000, reaches_pytorch=True, commands=[], told=[])

    def run(command):
        yield 0.5
        machine.commands.append(words := " ".join(map(str, command)))
        if "-m venv" in words:
            python_in(command[-1]).parent.mkdir(parents=True)
            python_in(command[-1]).touch()
        if "--torch-backend" in words and not machine.reaches_pytorch:
            raise BackendError("the backend's libraries could not be installed: no route")

    monkeypatch.setenv("DEFURNISH_HOME", str(tmp_path))
    monkeypatch.delenv("DEFURNISH_PYTHON", raising=False)
    monkeypatch.setattr("defurnish.core.backend.home.LIBRARIES", ("no_such_library",))
    monkeypatch.setattr(install, "sys", SimpleNamespace(platform="linux", executable=sys.executable))
    monkeypatch.setattr(install, "_run", run)
    monkeypatch.setattr(install, "has_nvidia_card", lambda: bool(machine.card))
    monkeypatch.setattr(install, "_torch_for_the_card", lambda: machine.card)
    monkeypatch.setattr(install.shutil, "disk_usage", lambda _: SimpleNamespace(free=machine.free * 10**6))
    machine.install = lambda torch=None: finish(install.install([], torch, machine.told.append))
    return machine


@pytest.mark.parametrize(
    ("platform", "card", "named", "build", "size", "room"),
    [
        ("linux", None, None, "cpu", "1.7 GB", 2550),
        ("linux", "auto", None, "auto", "6.5 GB", 9750),
        ("linux", "auto", "cpu", "cpu", "1.7 GB", 2550),
        ("linux", None, "cu128", "cu128", "6.5 GB", 9750),
        ("win32", "cu126", None, "cu126", "6.5 GB", 9750),
        ("win32", None, None, None, "1.7 GB", 2550),
        ("darwin", None, None, None, "1.7 GB", 2550),
    ],
)
def test_the_size_and_the_check_of_the_disk_follow_the_build(machine, platform, card, named, build, size, room):
    install.sys.platform, machine.card, machine.free = platform, card, room - 1
    assert install.size_in_words(["siglip", "sam"], named) == f"972 MB of models and {size} of libraries"
    with pytest.raises(InputError, match=f"needs {room};"):
        machine.install(named)
    assert not machine.commands
    machine.free = room
    machine.install(named)
    builds = [word for line in machine.commands for word in line.split() if word.startswith("--torch-backend")]
    assert builds == [f"--torch-backend={build}"] * bool(build)
    assert "--requirement" in machine.commands[-1]  # last, so that pip finds torch there and takes no other
    assert not install.needs_environment() and not machine.told


def test_behind_a_mirror_the_larger_build_is_announced_and_must_fit(machine):
    machine.reaches_pytorch, machine.free = False, 9000
    with pytest.raises(InputError, match="needs 9750"):
        machine.install()
    machine.free = 10_000
    with pytest.raises(BackendError, match="no route"):
        machine.install("cpu")
    assert not any("--requirement" in line for line in machine.commands)
    assert not list(environment().parent.glob("env*"))
    machine.install()
    assert "6.5 GB" in machine.told[0] and not install.needs_environment()


def test_a_second_install_waits_for_the_first_and_does_not_repeat_it(machine, tmp_path):
    script = "import fasteners, sys; (lock := fasteners.InterProcessLock(sys.argv[1])).acquire(); print(); input()"
    command = [sys.executable, "-uc", script, tmp_path / "install.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        next(second := install.install([], None, machine.told.append))
        assert "Waiting" in machine.told[0] and not machine.commands
        python_in(environment()).parent.mkdir(parents=True)
        python_in(environment()).touch()
        (environment() / install.READY).write_bytes(install.REQUIREMENTS.read_bytes())
        first.communicate(b"\n")
    finish(second)
    assert not machine.commands
