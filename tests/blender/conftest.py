"""The extension registered in the bpy module, and the sample at each step of the workflow."""

import bpy
import pytest

import defurnish


@pytest.fixture(scope="session")
def extension():
    defurnish.register()
    yield
    defurnish.unregister()


@pytest.fixture
def empty(extension):
    bpy.ops.wm.read_homefile(use_empty=True)
    return bpy.context.scene


@pytest.fixture(scope="session")
def saved(extension, sample, tmp_path_factory):
    """A folder of files that were saved after importing, and after defurnishing."""
    folder = tmp_path_factory.mktemp("saved")
    bpy.ops.wm.read_homefile(use_empty=True)
    assert bpy.ops.defurnish.import_capture(filepath=str(sample.capture / "transforms.json")) == {"FINISHED"}
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "imported.blend"))
    assert bpy.ops.defurnish.scene() == {"FINISHED"}
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "defurnished.blend"))
    return folder


@pytest.fixture
def imported(saved):
    bpy.ops.wm.open_mainfile(filepath=str(saved / "imported.blend"))
    return bpy.context.scene


@pytest.fixture
def defurnished(saved):
    bpy.ops.wm.open_mainfile(filepath=str(saved / "defurnished.blend"))
    return bpy.context.scene
