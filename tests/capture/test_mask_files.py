"""The user's masks are read as they were meant, or refused by name."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from defurnish.core.capture.camera import Camera
from defurnish.core.capture.mask_files import find_masks, white_share
from defurnish.core.capture.pictures import read_mask
from defurnish.core.errors import InputError

CAMERAS = [Camera(Path(f"{name}.jpg"), np.eye(4), 64) for name in ("Küche", "hall")]
MARKED = np.zeros((32, 64), bool)
MARKED[16:24, 8:40] = True
PHOTO = np.random.default_rng(0).integers(0, 256, (32, 64, 3), "u1")


def painted(furniture, rest):
    return Image.fromarray(np.where(MARKED[..., None], furniture, rest).astype("u1"))


@pytest.mark.parametrize(
    "mask",
    [
        painted([0, 0, 0, 255], [0, 0, 0, 0]),
        painted([255, 255, 255, 255], [255, 255, 255, 0]),
        painted([255, 0, 0, 200], [0, 0, 0, 0]),
        painted([255, 255, 255, 255], [0, 0, 0, 255]),
        painted(np.dstack([PHOTO, np.full((32, 64), 255)]), [0, 0, 0, 0]),
        painted([0, 0, 0, 255], [0, 0, 0, 0]).quantize(2),
        Image.fromarray(MARKED * np.uint16(65535)),
    ],
)
def test_a_mask_is_what_is_white_or_what_is_painted_on_a_clear_layer(mask, tmp_path):
    mask.save(tmp_path / "hall.png")
    assert np.array_equal(read_mask(tmp_path / "hall.png", 64), MARKED)


@pytest.mark.parametrize("name", ["hall.jpg.png", "HALL.PNG", "hall_mask.png", "hall.jpg.mask.png", "hall.tif"])
def test_a_mask_is_found_as_other_programs_name_it(name, tmp_path):
    for file in ("Ku\u0308che.png", name, "cellar.png"):
        Image.fromarray(MARKED).save(tmp_path / file)
    assert find_masks(tmp_path, CAMERAS) == {"Küche": tmp_path / "Ku\u0308che.png", "hall": tmp_path / name}


def test_a_mask_of_no_picture_beside_a_picture_without_one_is_refused(tmp_path):
    for file in ("Küche.png", "hall (1).png"):
        Image.fromarray(MARKED).save(tmp_path / file)
    with pytest.raises(InputError, match=r"hall \(1\)\.png is no picture's mask, and hall has none"):
        find_masks(tmp_path, CAMERAS)
    assert list(find_masks(tmp_path, CAMERAS, left_out=["hall (1)"])) == ["Küche"]


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [(~MARKED, "invert them"), (PHOTO, "grey or coloured all over"), (MARKED.T, "turned against its picture")],
)
def test_what_is_no_mask_of_the_furniture_is_refused(pixels, cause, tmp_path):
    Image.fromarray(pixels).save(tmp_path / "hall.png")
    with pytest.raises(InputError, match=cause):
        white_share(tmp_path, masks := find_masks(tmp_path, CAMERAS))
        read_mask(masks["hall"], 64)
