"""Prepare a USD scene for Blender, whose importer follows references anywhere and drops a texture that it misses."""

import zipfile
from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np

from ...core.capture.files import listed, new_scratch, reading, unzip
from ...core.capture.meshfiles.common import Prepared
from ...core.capture.own import TILE, OwnFiles
from ...core.errors import InputError
from ...core.slices import Work
from .quiet import quietly
from .textures import MISSING


def unpacked(package: Path) -> Work[tuple[Path, Path]]:
    """A USDZ is a zip whose first file is the scene. Returns its folder and that file."""
    folder = yield from unzip(package)
    with reading(package, "USDZ"), zipfile.ZipFile(package) as archive:
        return folder, folder / archive.namelist()[0]


def prepare(path: Path, own: OwnFiles, name: Path) -> Prepared:
    """One flat copy. `name` is the user's file."""
    if not bpy.app.build_options.usd:
        raise InputError(f"{name}: cannot be read, since this Blender was built without USD")
    with suppress(AttributeError):  # Blender's Python module hides `pxr`, and the program does not
        bpy.utils.expose_bundled_modules()
    try:
        from pxr import Tf, Usd, UsdGeom, UsdUtils
    except ImportError:  # as in bpy 4.3. Its textures are still only the capture's own
        return Prepared(path)
    missing = set()

    def texture(asset: str) -> str:
        tiles = (own.texture(asset.replace(TILE, str(tile)), path.parent) for tile in range(1001, 1101))
        if found := next(filter(None, tiles), None) if TILE in asset else own.texture(asset, path.parent):
            return str(found.with_name(Path(asset.replace("\\", "/")).name) if TILE in asset else found)
        missing.add(Path(asset.replace("\\", "/")).name)
        return ""

    try:
        with quietly():
            layers, _, unresolved = UsdUtils.ComputeAllDependencies(str(path))
            parts = [layer.realPath for layer in layers] + [file for file in unresolved if ".usd" in Path(file).suffix]
            for part in (Path(part.split(".usdz[")[0] + ".usdz" * (".usdz[" in part)) for part in parts):
                if not own.holds(part):
                    raise InputError(f"{name}: is composed of {part.name}, which is not among the capture's files")
            stage = Usd.Stage.Open(str(path))
            # Blender 5 would put the first vertex in a missing one's place.
            for mesh in filter(None, map(UsdGeom.Mesh, stage.Traverse())):
                corners, points = mesh.GetFaceVertexIndicesAttr().Get(), mesh.GetPointsAttr().Get()
                if corners and points and np.array(corners, "i4").view("u4").max() >= len(points):
                    raise InputError(f"{name}: is damaged; a face has a vertex that is not there")
            flat = stage.Flatten()
            UsdUtils.ModifyAssetPaths(flat, texture)
            flat.Export(str(copy := new_scratch() / "mesh.usdc"))
    except Tf.ErrorException as error:
        raise InputError(f"{name}: cannot be read as USD; it is damaged") from error
    return Prepared(copy, notes=(f"the scan's texture {listed(missing)} {MISSING}",) * bool(missing - {""}))
