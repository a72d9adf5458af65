"""A result of two rooms whose capture is full of private things, and its sites."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from results import command

from defurnish.core.sample import make_sample


@pytest.fixture(scope="session")
def result(tmp_path_factory):
    capture = make_sample(tmp_path_factory.mktemp("Ownername"), seed=3, width=512).capture
    poses, exif = json.loads((capture / "transforms.json").read_bytes()), Image.Exif()
    exif[Base.Artist], exif[IFD.GPSInfo] = "Ownername", {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (51, 30, 7)}
    for frame in poses["frames"]:
        old, frame["file_path"] = capture / frame["file_path"], frame["file_path"].replace("/", "/Ownername #")
        with Image.open(old) as image:
            image.save(capture / frame["file_path"], quality=92, exif=exif)
        old.unlink()
    (capture / "transforms.json").write_text(json.dumps(poses))
    assert command("run", capture, "-o", capture.parent / "out", "--segmenter", "none") == 0
    return capture.parent / "out"


@pytest.fixture
def copied(result, tmp_path):
    return shutil.copytree(result, tmp_path / "out")


@pytest.fixture(scope="session")
def site(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    assert command("publish", result, "-o", folder) == 0
    return folder


@pytest.fixture
def stored(tmp_path):
    """From before rooms were measured."""
    with tarfile.open(Path(__file__).parents[1] / "stored" / "f6d27a8.tar.xz") as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    return tmp_path / "stored" / "result"
