"""Choose the preparation by a mesh's format."""

from pathlib import Path

from ..files import reading
from ..own import OwnFiles
from . import gltf, obj, ply
from .common import Prepared


def prepare(path: Path, own: OwnFiles) -> Prepared:
    suffix = path.suffix.lower()
    with reading(path, suffix[1:].upper()):
        if suffix == ".obj":
            return obj.prepare(path, own)
        if suffix in (".glb", ".gltf"):
            return gltf.prepare(path, own)
        return ply.prepare(path) if suffix == ".ply" else Prepared(path)
