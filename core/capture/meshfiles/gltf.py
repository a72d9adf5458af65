"""glTF and GLB. Blender gets a copy if the mesh lies far out, or refers to other files."""

import json
import shutil
import struct
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ...errors import InputError
from ..files import new_scratch
from ..own import OwnFiles
from .common import Prepared, offset_of

Document = dict[str, Any]


def prepare(path: Path, own: OwnFiles) -> Prepared:
    with path.open("rb") as file:
        header = file.read(20)
        if binary := len(header) == 20 and header.startswith(b"glTF"):
            total, length = struct.unpack("<8xII4x", header)
            if (size := path.stat().st_size) < total:
                raise InputError(f"{path}: was cut short; it has {size:,} of its {total:,} bytes")
        elif path.suffix.lower() == ".glb":
            raise InputError(f"{path}: is not a GLB file")
        document = json.loads(file.read(min(length, size)) if binary else header + file.read())
        offset = _shift(document)
        if not _relink(document, path, own) and not offset.any() and binary:
            return Prepared(path)
        text = json.dumps(document).encode()
        text += b" " * (-len(text) % 4)
        with (copy := new_scratch() / f"mesh{path.suffix}").open("wb") as target:
            if binary:
                target.write(header[:8] + struct.pack("<II", total - length + len(text), len(text)) + header[16:])
            target.write(text)
            shutil.copyfileobj(file, target)
    return Prepared(copy, offset[[0, 2, 1]] * [1, -1, 1])


def _shift(document: Document) -> np.ndarray:
    """Its vertices are float32 too, so a far mesh is placed by the nodes at its top. Returns what they lose."""
    tops = [document["nodes"][n] for scene in document.get("scenes", [])[:1] for n in scene.get("nodes", [])]
    places = [top["matrix"][12:15] if "matrix" in top else top.get("translation", [0, 0, 0]) for top in tops]
    offset = offset_of(max(places, key=lambda place: max(map(abs, place)), default=[0, 0, 0]))
    for top, place in zip(tops, places, strict=True):
        if "matrix" in top:
            top["matrix"][12:15] = (place - offset).tolist()
        else:
            top["translation"] = (place - offset).tolist()
    return offset


def _relink(document: Document, path: Path, own: OwnFiles) -> bool:
    """Point its references at the capture's own files, and say whether it has any."""
    buffers, images = (
        [item for item in document.get(kind, []) if item.get("uri") is not None and not _is_data(item["uri"])]
        for kind in ("buffers", "images")
    )
    for buffer in buffers:
        if not (found := own.find(buffer["uri"], path.parent, (".bin",))):
            raise InputError(f"{path}: its data, {buffer['uri'][:200]!r}, is not among the capture's files")
        buffer["uri"] = quote(found.as_posix())
    for image in images:
        image["uri"] = quote(own.texture_or_stand_in(image["uri"], path.parent))
    return bool(buffers or images)


def _is_data(uri: str) -> bool:
    """Blender takes any other for a path."""
    return uri.startswith("data:") and ";base64," in uri
