"""ScanNet's video: the .sens file, or the folders that its unpacker writes."""

import struct
from pathlib import Path

import numpy as np

from ..camera import Photo
from ..files import Finder, read_text
from ..lens import PINHOLE, Lens, Size
from ..pictures import opened
from ..shots import CV, Poses, Shot, keyframes

KIND = "ScanNet"
SUFFIXES = {1: ".png", 2: ".jpg"}  # by the kind of colour compression
HEADER = struct.Struct("<16f192xi4x2I12xQ")  # colour intrinsics, compression and size; the number of frames
FRAME = struct.Struct("<16f16x2Q")  # the pose; the lengths of the colour and the depth, which follow


def claims(path: Path) -> bool:
    return path.suffix.lower() == ".sens" or path.name == "intrinsic_color.txt"


def read(path: Path, pictures: Finder) -> Poses:
    shots, notes = keyframes(_packed(path) if path.suffix.lower() == ".sens" else _unpacked(path, pictures))
    return Poses(KIND, shots, complete=True, mesh="*_vh_clean_2.ply", notes=notes)


def _lens(matrix: np.ndarray, size: Size) -> Lens:
    """Its principal point counts from the first pixel's centre."""
    return Lens(PINHOLE, size, (matrix[0, 0], matrix[1, 1]), (matrix[0, 2] + 0.5, matrix[1, 2] + 0.5))


def _pose(numbers: object) -> np.ndarray:
    """A frame where tracking was lost holds -inf."""
    matrix = np.reshape(np.array(numbers, float), (4, 4))
    return np.where(np.isfinite(matrix), matrix, np.nan) @ CV


def _packed(path: Path) -> list[Shot]:
    shots = []
    with path.open("rb") as file:
        version, name_length = struct.unpack("<IQ", file.read(12))
        if version != 4:
            raise ValueError("only version 4 is known")
        file.seek(name_length, 1)
        *intrinsics, compression, width, height, count = HEADER.unpack(file.read(HEADER.size))
        if compression not in SUFFIXES:
            raise ValueError("its pictures are neither JPEG nor PNG")
        lens = _lens(np.reshape(intrinsics, (4, 4)), (width, height))
        for number in range(count):
            if len(record := file.read(FRAME.size)) < FRAME.size:
                raise EOFError(f"it was cut short at frame {number} of {count}")
            *pose, colour, depth = FRAME.unpack(record)
            photo = Photo(path, lens, span=(file.tell(), colour))
            shots.append(Shot(path.with_name(f"{number}{SUFFIXES[compression]}"), _pose(pose), photos=(photo,)))
            file.seek(colour + depth, 1)
    return shots


def _unpacked(path: Path, pictures: Finder) -> list[Shot]:
    root = path.parents[1]
    frames = sorted((file for file in pictures.files if file.parent == root / "color"), key=lambda f: f.stem.zfill(20))
    if not frames:
        raise ValueError(f"{root / 'color'} has no pictures")
    with opened(frames[0]) as image:
        lens = _lens(np.array(read_text(path).split(), float).reshape(4, 4), image.size)
    files = [root / "pose" / f"{frame.stem}.txt" for frame in frames]
    poses = [_pose(read_text(file).split()) if file.exists() else None for file in files]
    return [Shot(frame, pose, lens) for frame, pose in zip(frames, poses, strict=True)]
