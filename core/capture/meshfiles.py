"""What must be done to a mesh file before Blender reads it.

Blender holds vertices as float32, whose step is half a metre at map coordinates, and reads a file that was
cut short without a word.
"""

import codecs
import json
import os
import shutil
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ..errors import InputError
from .files import new_scratch, reading

MOST_FACES = 20_000_000
FAR = 2000  # units from the origin
PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
PLY_TYPES |= {"float": "f4", "double": "f8"}


class _Ply(NamedTuple):
    header: bytes
    text: bool
    counts: dict[str, int]  # by element
    vertex: np.dtype


def is_point_cloud(path: Path) -> bool:
    if path.suffix.lower() != ".ply":
        return False
    with reading(path, "PLY"), path.open("rb") as file:
        return not _ply_header(file).counts.get("face")


def near_origin(path: Path) -> tuple[Path, np.ndarray]:
    """The file to import, and (3,) what to add to its vertices, in the frame that Blender gives them.

    That is a shifted copy in a scratch folder if the mesh lies far out, and else the file itself."""
    suffix = path.suffix.lower()
    shift = {".obj": _shift_obj, ".ply": _shift_ply, ".glb": _shift_glb}.get(suffix)
    with reading(path, suffix[1:].upper()), path.open("rb") as file:
        return (shift and shift(file, path)) or (path, np.zeros(3))


def require_few_faces(count: int, path: Path | str) -> None:
    if count > MOST_FACES:
        raise InputError(f"{path}: has {count:,} faces; the limit is {MOST_FACES:,}")


def _offset(vertex: object) -> np.ndarray | None:
    point = np.array(vertex, float)
    return point.round() if FAR < abs(point).max() < np.inf else None


def _shift_obj(file: BinaryIO, path: Path) -> tuple[Path, np.ndarray] | None:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - 4096))
    word, *values = file.read().rsplit(b"\n", 1)[-1].split() or [b""]
    short = len(values) < {b"f": 3, b"v": 3, b"vt": 2, b"vn": 3}.get(word, 0)
    if short or (word == b"f" and (values[-1].count(b"/") != values[0].count(b"/") or values[-1].endswith(b"/"))):
        raise InputError(f"{path}: ends in the middle of a line; it was cut short")
    file.seek(0)
    if size > 8 * MOST_FACES:  # else it cannot hold too many
        require_few_faces(sum(chunk.count(b"\nf ") for chunk in iter(lambda: file.read(2**24), b"")), path)
        file.seek(0)
    start = 3 * (file.read(3) == codecs.BOM_UTF8)  # Blender would skip the line that it starts
    file.seek(start)
    offset = _offset(next((line.split()[1:4] for line in file if line.startswith((b"v ", b"v\t"))), [0]))
    if offset is None and not start:
        return None
    offset = np.zeros(3) if offset is None else offset
    file.seek(start)
    copy = new_scratch() / path.name
    with copy.open("wb") as target:
        origin = offset.tolist()
        for line in file:
            if line.startswith((b"v ", b"v\t")):
                words = line.split()
                line = b"v " + _shifted(words[1:], origin)
            target.write(line)
    for material in path.parent.glob("*.[mM][tT][lL]"):
        shutil.copyfile(material, copy.with_name(material.name))
    return copy, offset


def _shifted(words: list[bytes], origin: list[float]) -> bytes:
    x, y, z = (float(word) - start for word, start in zip(words[:3], origin, strict=True))
    return b" ".join([b"%.6f %.6f %.6f" % (x, y, z), *words[3:]]) + b"\n"


def _ply_header(file: BinaryIO) -> _Ply:
    start = file.read(2**16)
    if not start.startswith(b"ply") or b"end_header" not in start:
        raise ValueError("it has no PLY header")
    header = start[: start.index(b"\n", start.index(b"end_header")) + 1]
    file.seek(len(header))
    counts, fields, order = {}, [], ">" if b"binary_big_endian" in header else "<"
    for word, *rest in (line.split() or [""] for line in header.decode("latin-1").splitlines()):
        if word == "element":
            counts[rest[0]] = int(rest[1])
        elif word == "property" and list(counts) == ["vertex"] and rest[0] != "list":
            fields.append((rest[1], order + np.dtype(PLY_TYPES.get(rest[0], rest[0])).str[1:]))
    return _Ply(header, b"format ascii" in header, counts, np.dtype(fields))


def _shift_ply(file: BinaryIO, path: Path) -> tuple[Path, np.ndarray] | None:
    ply = _ply_header(file)
    count, faces = ply.counts["vertex"], ply.counts.get("face", 0)
    require_few_faces(faces, path)
    # A binary face takes at least a count and three indices, which are as good as always of four bytes.
    lines = sum(chunk.count(b"\n") for chunk in iter(lambda: file.read(2**24), b"")) if ply.text else 0
    least = len(ply.header) + count * ply.vertex.itemsize + faces * (7 if b"short vertex_ind" in ply.header else 13)
    if lines + 1 < count + faces if ply.text else path.stat().st_size < least:
        raise InputError(f"{path}: was cut short; it has fewer than the {faces:,} faces that it states")
    if not count or (ply.vertex.names or ())[:3] != ("x", "y", "z"):
        return None
    file.seek(len(ply.header))
    first = file.readline().split() if ply.text else np.frombuffer(file.read(ply.vertex.itemsize), ply.vertex).item()
    if (offset := _offset(first[:3])) is None:
        return None
    file.seek(len(ply.header))
    copy = new_scratch() / path.name
    with copy.open("wb") as target:
        target.write(ply.header)
        if ply.text:
            target.writelines(_shifted(file.readline().split(), offset.tolist()) for _ in range(count))
        else:
            vertices = np.frombuffer(file.read(count * ply.vertex.itemsize), ply.vertex).copy()
            for axis, start in zip("xyz", offset, strict=True):
                vertices[axis] = vertices[axis] - start
            target.write(vertices.tobytes())
        shutil.copyfileobj(file, target)
    return copy, offset


def _shift_glb(file: BinaryIO, path: Path) -> tuple[Path, np.ndarray] | None:
    """Its vertices are float32 too, so a far mesh is placed by the nodes at its top."""
    header = file.read(20)
    if len(header) < 20 or not header.startswith(b"glTF"):
        raise InputError(f"{path}: is not a GLB file")
    total, length = struct.unpack("<8xII4x", header)
    if (size := path.stat().st_size) < total:
        raise InputError(f"{path}: was cut short; it has {size:,} of its {total:,} bytes")
    document = json.loads(file.read(length))
    tops = [document["nodes"][n] for scene in document.get("scenes", [])[:1] for n in scene.get("nodes", [])]
    places = [top["matrix"][12:15] if "matrix" in top else top.get("translation", [0, 0, 0]) for top in tops]
    if not tops or (offset := _offset(max(places, key=lambda place: max(map(abs, place))))) is None:
        return None
    for top, place in zip(tops, places, strict=True):
        if "matrix" in top:
            top["matrix"][12:15] = (place - offset).tolist()
        else:
            top["translation"] = (place - offset).tolist()
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    copy = new_scratch() / path.name
    with copy.open("wb") as target:
        target.write(header[:8] + struct.pack("<II", total - length + len(text), len(text)) + header[16:] + text)
        shutil.copyfileobj(file, target)
    return copy, offset[[0, 2, 1]] * [1, -1, 1]
