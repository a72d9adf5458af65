"""COLMAP's sparse model, as text or binary."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ...errors import InputError
from ..files import Finder, encoding_of, reading
from ..lens import FISHEYE, PINHOLE, Lens
from ..shots import CV, Poses, Shot, inverted, quaternion_pose

KIND = "COLMAP"
# By name: the number in a binary file, our model, and the parameters.
MODELS = {
    "SIMPLE_PINHOLE": (0, PINHOLE, "f cx cy"),
    "PINHOLE": (1, PINHOLE, "fx fy cx cy"),
    "SIMPLE_RADIAL": (2, PINHOLE, "f cx cy k1"),
    "RADIAL": (3, PINHOLE, "f cx cy k1 k2"),
    "OPENCV": (4, PINHOLE, "fx fy cx cy k1 k2 p1 p2"),
    "OPENCV_FISHEYE": (5, FISHEYE, "fx fy cx cy k1 k2 k3 k4"),
    "FULL_OPENCV": (6, PINHOLE, "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6"),
    "SIMPLE_RADIAL_FISHEYE": (8, FISHEYE, "f cx cy k1"),
    "RADIAL_FISHEYE": (9, FISHEYE, "f cx cy k1 k2"),
    "EQUIRECTANGULAR": (17, None, "w h"),
}
Row = Sequence[Any]  # the fields of a line of the text form


def claims(path: Path) -> bool:
    return path.name in ("images.txt", "images.bin") and path.with_stem("cameras").exists()


def count_pictures(path: Path) -> int:
    with reading(path, KIND), path.open("rb") as file:
        return _take(file, "Q")[0] if path.suffix == ".bin" else sum(1 for _ in _text_images(path))


def read(path: Path, pictures: Finder) -> Poses:
    binary, cameras = path.suffix == ".bin", path.with_stem("cameras")
    with reading(cameras, KIND):
        rows = _binary_cameras(cameras) if binary else (line.split() for line in _lines(cameras) if line.strip())
        lenses = {int(row[0]): _lens(row, cameras) for row in rows}
    shots = []
    for row in _binary_images(path) if binary else _text_images(path):
        to_camera = quaternion_pose([float(n) for n in row[1:5]], [float(n) for n in row[5:8]])
        shots.append(Shot(pictures.find(row[9], path.parent), inverted(to_camera) @ CV, lenses[int(row[8])]))
    return Poses(KIND, shots, to_scale=False)


def _lens(row: Row, path: Path) -> Lens | None:
    if row[1] not in MODELS:
        raise InputError(f"{path}: the camera model {row[1]} is not supported; run COLMAP's image_undistorter first")
    _, model, names = MODELS[row[1]]
    if model is None:
        return None
    values = [float(value) for _, value in zip(names.split(), row[4:], strict=True)]
    fx, fy, cx, cy, *distortion = values[:1] * names.startswith("f ") + values
    return Lens(model, (int(row[2]), int(row[3])), (fx, fy), (cx, cy), tuple(distortion))


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding=encoding_of(path), errors="replace") as file:  # its points may take gigabytes
        yield from (line for line in file if not line.startswith("#"))


def _text_images(path: Path) -> Iterator[Row]:
    lines = _lines(path)
    for line in lines:
        if line.strip():
            yield line.split(maxsplit=9)
            next(lines, "")  # its points, which may be none


def _take(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    data = file.read(size := struct.calcsize(f"<{layout}"))
    if len(data) < size:
        raise EOFError("it was cut short")
    return struct.unpack(f"<{layout}", data)


def _binary_cameras(path: Path) -> Iterator[Row]:
    names = {number: name for name, (number, _, _) in MODELS.items()}
    with path.open("rb") as file:
        for _ in range(*_take(file, "Q")):
            camera, number, width, height = _take(file, "IiQQ")
            count = len(MODELS[names[number]][2].split()) if number in names else 0
            yield camera, names.get(number, number), width, height, *_take(file, f"{count}d")


def _binary_images(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        for _ in range(*_take(file, "Q")):
            yield *_take(file, "I7dI"), b"".join(iter(lambda: _take(file, "c")[0], b"\0")).decode(errors="replace")
            file.seek(24 * _take(file, "Q")[0], 1)  # its points
