"""Wavefront OBJ. Blender gets a copy whose one material library names only the capture's own textures."""

import codecs
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...errors import InputError
from ..files import CHUNK, new_scratch, read_text
from ..own import OwnFiles
from .common import FIRST, MOST_FACES, Prepared, offset_of, require_few_faces, shifted_line

LIBRARY = re.compile(rb"mtllib[ \t]+([^\r\n]*)")
VERTEX = re.compile(rb"^[ \t]*v[ \t]+([^\r\n]*)\r?\n?", re.MULTILINE)
# What is kept of a material, as Blender spells it.
VALUES = {key.lower(): key for key in ("newmtl", "Ka", "Kd", "Ks", "Ke", "Ns", "Ni", "d", "illum", "Pr", "Pm")}
MAPS = {f"map_{key.lower()}": f"map_{key}" for key in ("Kd", "Ks", "Ke", "Ns", "d", "Pr", "Pm", "Bump")}
# Before a map's file name: options with one word, and options with up to three numbers.
OPTIONS = re.compile(
    r"(?:-(?:blend[uv]|cc|clamp|imfchan|type)\s+\S+\s+|-(?:[ost]|mm|bm|boost|texres)(?:\s+[-+]?[\d.][-+\d.eE]*){1,3}\s+)*"
)


def prepare(path: Path, own: OwnFiles) -> Prepared:
    copy, names, offset, faces, vertices = new_scratch() / "mesh.obj", [], None, 0, 0
    with path.open("rb") as file, copy.open("wb") as target:
        _require_whole(file, path)
        target.write(b"mtllib mesh.mtl\n")
        for chunk in _chunks(file):
            if (faces := faces + chunk.count(b"\nf ")) > MOST_FACES:
                require_few_faces(faces + sum(rest.count(b"\nf ") for rest in _chunks(file)), path)
            if offset is None and (first := list(islice(VERTEX.finditer(chunk), FIRST))):
                offset = offset_of([line[1].split()[:3] for line in first])
            vertices += (b"\n" + chunk).count(b"\nv ")
            names += LIBRARY.findall(chunk)
            target.write(_shifted(LIBRARY.sub(b"", chunk), [] if offset is None else offset.tolist()))
    libraries, missing = _libraries([name.decode(errors="replace").strip() for name in names], path, own)
    # Blender matches a material's name byte for byte, whatever its encoding.
    text = "".join(line for library in libraries for line in _materials(library, own))
    copy.with_suffix(".mtl").write_bytes(text.encode(errors="surrogateescape"))
    notes = tuple(f"the scan's materials, {name}, are not among the capture's files" for name in missing)
    return Prepared(copy, np.zeros(3) if offset is None else offset, notes, vertices)


def _require_whole(file: BinaryIO, path: Path) -> None:
    """Leaves the file at its first line. Blender would skip one that starts with a byte-order mark."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
    word, *values = file.read().rsplit(b"\n", 1)[-1].split() or [b""]
    short = len(values) < {b"f": 3, b"v": 3, b"vt": 2, b"vn": 3}.get(word, 0)
    if short or (word == b"f" and (values[-1].count(b"/") != values[0].count(b"/") or values[-1].endswith(b"/"))):
        raise InputError(f"{path}: ends in the middle of a line; it was cut short")
    file.seek(0)
    if (start := file.read(3)).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UnicodeError
    file.seek(3 * (start == codecs.BOM_UTF8))


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    """Of whole lines."""
    return iter(lambda: file.read(CHUNK) + file.readline(), b"")


def _shifted(chunk: bytes, origin: list[float]) -> bytes:
    return VERTEX.sub(lambda line: b"v " + shifted_line(line[1].split(), origin), chunk) if any(origin) else chunk


def _libraries(names: list[str], path: Path, own: OwnFiles) -> tuple[list[Path], list[str]]:
    """Those found, and the names of the others. A line holds one name, perhaps with spaces, or several."""
    names = [part for name in names for part in re.split(r"(?<=\.mtl)\s+", name, flags=re.IGNORECASE)]
    found = {name: own.find(name, path.parent, (".mtl",)) for name in dict.fromkeys(names)}
    missing = [name for name, library in found.items() if not library]
    # Both files are often renamed, and the line is not.
    if (missing or not names) and (namesake := own.find(f"{path.stem}.mtl", path.parent, (".mtl",))):
        found[path.name], missing = namesake, missing[1:]
    return list(dict.fromkeys(filter(None, found.values()))), missing


def _materials(library: Path, own: OwnFiles) -> Iterator[str]:
    """Some exporters give the texture as the ambient or the emitted colour, since a scan is lit already."""
    materials: list[dict[str, str]] = [{}]
    for line in read_text(library, "surrogateescape").splitlines():
        key, value = (*line.split(maxsplit=1), "", "")[:2]
        if key.lower() == "newmtl":
            materials.append({})
        materials[-1][key.lower()] = value.strip()
    for facts in materials[1:]:
        if "map_kd" not in facts and (lit := facts.pop("map_ka", "") or facts.pop("map_ke", "")):
            facts["map_kd"] = lit
        for key, value in facts.items():
            if key in MAPS:
                name = OPTIONS.sub("", value, count=1)
                yield f"{MAPS[key]} {value.removesuffix(name)}{own.texture_or_stand_in(name, library.parent)}\n"
            elif key in VALUES:
                yield f"{VALUES[key]} {value}\n"
