"""PLY. Blender reads no textures from it, so a textured one is read here."""

import shutil
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ...errors import InputError
from ...geometry.mesh import Mesh
from ..files import CHUNK, new_scratch, reading
from .common import FIRST, Prepared, offset_of, require_few_faces, shifted_line

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}
INDICES = ("vertex_indices", "vertex_index")
LIST_LENGTHS = {**dict.fromkeys(INDICES, 3), "texcoord": 6}  # on a triangle
UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))


class _Ply(NamedTuple):
    header: bytes
    text: bool
    counts: dict[str, int]  # by element
    rows: dict[str, np.dtype]  # by element, if the faces are triangles
    textures: list[str]


class Textured(NamedTuple):
    mesh: Mesh
    uvs: np.ndarray  # (F, 3, 2)
    page: np.ndarray  # (F,) which of the `textures`
    textures: list[str]


def is_point_cloud(path: Path) -> bool:
    if path.suffix.lower() != ".ply":
        return False
    with reading(path, "PLY"), path.open("rb") as file:
        return not _header(file).counts.get("face")


def _header(file: BinaryIO) -> _Ply:
    start = file.read(2**16)
    if not start.startswith(b"ply") or b"end_header" not in start:
        raise ValueError("it has no PLY header")
    header = start[: start.index(b"\n", start.index(b"end_header")) + 1]
    file.seek(len(header))
    counts, fields, textures = {}, dict[str, list[tuple]](), []
    order = ">" if b"binary_big_endian" in header else "<"

    def kind(name: str) -> str:
        return order + np.dtype(TYPES.get(name, name)).str[1:]

    for line in header.decode(errors="replace").splitlines():
        word, *rest = line.split() or [""]
        if word == "element":
            counts[rest[0]], fields[rest[0]] = int(rest[1]), []
        elif word == "property" and rest[0] == "list":
            length = (LIST_LENGTHS.get(rest[3], 0),)
            fields[list(counts)[-1]] += [(f"{rest[3]} length", kind(rest[1])), (rest[3], kind(rest[2]), length)]
        elif word == "property":
            fields[list(counts)[-1]].append((rest[1], kind(rest[0])))
        elif word == "comment" and len(rest) > 1 and rest[0].lower() == "texturefile":
            textures.append(line.split(maxsplit=2)[2].strip())
    if min(counts.values(), default=0) < 0:
        raise ValueError("it states a negative count")
    return _Ply(header, b"format ascii" in header, counts, {n: np.dtype(row) for n, row in fields.items()}, textures)


def prepare(path: Path) -> Prepared:
    with path.open("rb") as file:
        ply = _header(file)
        count, faces, vertex = ply.counts["vertex"], ply.counts.get("face", 0), ply.rows["vertex"]
        require_few_faces(faces, path)
        lines = sum(chunk.count(b"\n") for chunk in iter(lambda: file.read(CHUNK), b"")) if ply.text else 0
        # A binary face takes at least a count and three indices, which are as good as always of four bytes.
        least = len(ply.header) + count * vertex.itemsize + faces * (7 if b"short vertex_ind" in ply.header else 13)
        if lines + 1 < count + faces if ply.text else path.stat().st_size < least:
            raise InputError(f"{path}: was cut short; it has fewer than the {faces:,} faces that it states")
        if not count or next(iter(ply.counts)) != "vertex" or (vertex.names or ())[:3] != ("x", "y", "z"):
            return Prepared(path)
        file.seek(len(ply.header))
        if ply.text:
            first = [line.split()[:3] for line in islice(file, min(count, FIRST))]
        else:
            first = np.frombuffer(file.read(min(count, FIRST) * vertex.itemsize), vertex)[["x", "y", "z"]].tolist()
        if not (offset := offset_of(first)).any():
            return Prepared(path)
        file.seek(len(ply.header))
        with (copy := new_scratch() / "mesh.ply").open("wb") as target:
            target.write(ply.header)
            if ply.text:
                target.writelines(shifted_line(file.readline().split(), offset.tolist()) for _ in range(count))
            else:
                vertices = _rows(file, ply, "vertex").copy()
                for axis, start in zip("xyz", offset, strict=True):
                    vertices[axis] = vertices[axis] - start
                target.write(vertices.tobytes())
            shutil.copyfileobj(file, target)
    return Prepared(copy, offset)


def read_textured(path: Path) -> Textured | None:
    """As MeshLab, OpenMVS and Metashape write it: `comment TextureFile`, with UVs on the faces or the vertices."""
    with path.open("rb") as file:
        ply = _header(file)
        on_vertices = [list(pair) for pair in UV_NAMES if set(pair) <= set(ply.rows["vertex"].names or ())]
        names = ply.rows["face"].names or ()
        if not ply.textures or not (on_vertices or "texcoord" in names):
            return None
        if list(ply.counts)[:2] != ["vertex", "face"]:
            raise ValueError("it is textured, and has other data before its faces; export it as OBJ")
        vertices, faces = _rows(file, ply, "vertex"), _rows(file, ply, "face")
    if any((faces[f"{name} length"] != faces.dtype[name].shape).any() for name in names if faces.dtype[name].shape):
        raise ValueError("it is textured, and not all of textured triangles; export it as OBJ")
    corners = faces[INDICES[INDICES[0] not in names]].astype(int)
    if corners.min() < 0 or corners.max() >= len(vertices):
        raise ValueError("a face has a vertex that is not there")
    if "texcoord" in names:
        uvs = faces["texcoord"].reshape(-1, 3, 2)
    else:
        uvs = structured_to_unstructured(vertices[on_vertices[0]])[corners]
    page = faces["texnumber"].clip(0, len(ply.textures) - 1) if "texnumber" in names else np.zeros(len(faces), int)
    return Textured(Mesh(structured_to_unstructured(vertices[["x", "y", "z"]]), corners), uvs, page, ply.textures)


def _rows(file: BinaryIO, ply: _Ply, element: str) -> np.ndarray:
    row, count = ply.rows[element], ply.counts[element]
    if ply.text:
        return np.loadtxt(islice(file, count), row, ndmin=1)
    return np.frombuffer(file.read(count * row.itemsize), row, count)
