"""Read the result's glTF binary, and write it again with nothing in it but the building.

Names may come from the scan's file, pictures may hold metadata, and texels that no face uses may show furniture.
"""

import io
import json
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from ..capture.files import reading
from ..capture.pictures import FORMATS, as_rgb
from ..edit.scrub import scrub
from ..geometry.mesh import Mesh, join
from ..slices import Work, each

Json = dict[str, Any]
NUMBERS = {5121: "u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
COLUMNS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3}
KEPT = "scene scenes nodes meshes materials textures samplers images accessors bufferViews extensionsUsed"
Z_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
VIEWED_TEXELS, VIEWED_SIDE = 2**24, 4096  # what a phone can hold: in all, and along one picture


@dataclass(frozen=True)
class Model:
    path: Path
    document: Json
    views: list[bytes]  # the data of each buffer view
    mesh: Mesh
    uvs: dict[int, list[np.ndarray]]  # (N, 3, 2) the triangles that use each picture as their colour


def read_model(path: Path) -> Model:
    with reading(path, "the building's mesh"):
        data = path.read_bytes()
        magic, total, length = struct.unpack_from("<4s4xII", data)
        if magic != b"glTF" or total != len(data):
            raise ValueError("it is not a whole GLB file")
        document, start = json.loads(data[20 : 20 + length]), 28 + length
        if set(document.get("extensionsRequired", [])) - {"KHR_materials_unlit"}:
            raise ValueError("it needs extensions of glTF; export it without compression")
        spans = [(start + view.get("byteOffset", 0), view["byteLength"]) for view in document["bufferViews"]]
        views = [data[first : first + size] for first, size in spans]

        def array(number: int) -> np.ndarray:
            accessor = document["accessors"][number]
            view, dtype = accessor["bufferView"], np.dtype(NUMBERS[accessor["componentType"]])
            shape = accessor["count"], COLUMNS[accessor["type"]]
            strides = document["bufferViews"][view].get("byteStride", shape[1] * dtype.itemsize), dtype.itemsize
            return np.ndarray(shape, dtype, views[view], accessor.get("byteOffset", 0), strides)

        meshes, uvs = [], defaultdict(list)
        for node, matrix in _placed(document, document["scenes"][document.get("scene", 0)]["nodes"], Z_UP):
            for primitive in document["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []:
                faces, attributes = array(primitive["indices"]).reshape(-1, 3).astype(int), primitive["attributes"]
                meshes.append(Mesh(array(attributes["POSITION"]) @ matrix[:3, :3].T + matrix[:3, 3], faces))
                material = document["materials"][primitive["material"]] if "material" in primitive else {}
                if texture := material.get("pbrMetallicRoughness", {}).get("baseColorTexture"):
                    corners = array(attributes[f"TEXCOORD_{texture.get('texCoord', 0)}"])[faces]
                    uvs[document["textures"][texture["index"]]["source"]].append(corners)
        return Model(path, document, views, join(meshes), dict(uvs))


def _placed(document: Json, numbers: list[int], outer: np.ndarray) -> Iterator[tuple[Json, np.ndarray]]:
    for node in (document["nodes"][number] for number in numbers):
        own = np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T.astype(float)
        if "matrix" not in node:
            own[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", 1)
            own[:3, 3] = node.get("translation", 0)
        yield node, outer @ own
        yield from _placed(document, node.get("children", []), outer @ own)


def clean_files(model: Model, storeys: list[str]) -> Work[tuple[bytes, bytes]]:
    """The file to download, and one with smaller pictures to view. Only the parts of `storeys` keep their names."""
    document = _nameless({key: model.document[key] for key in KEPT.split() if key in model.document})
    nodes = model.document["nodes"]
    named = [number for number, node in enumerate(nodes) if node.get("name") in storeys]
    for number in named:
        document["nodes"][number]["name"] = nodes[number].get("name", "")
        named += nodes[number].get("children", [])
    pictures = document.get("images", [])

    def encode(number: int) -> tuple[bytes, bytes]:
        with reading(model.path, "the building's mesh"):
            image = Image.open(io.BytesIO(model.views[pictures[number]["bufferView"]]), formats=FORMATS)
            page = cv2.cvtColor(np.asarray(as_rgb(image)), cv2.COLOR_RGB2BGR)
        # glTF counts rows from the top. A texture that repeats is an artist's own, and is used all over.
        if number in model.uvs and abs((uvs := np.concatenate(model.uvs[number])) - 0.5).max() < 0.51:
            scrub(page, uvs)
        scale = min(1, VIEWED_SIDE / max(image.size), (VIEWED_TEXELS / len(pictures) / page[..., 0].size) ** 0.5)
        small = cv2.resize(page, [max(1, round(side * scale)) for side in image.size], interpolation=cv2.INTER_AREA)
        return jpeg(page, 92), jpeg(small, 75)

    encoded = yield from each(encode, range(len(pictures)))
    whole, small = (
        _packed(
            document, model.views, {p["bufferView"]: both[which] for p, both in zip(pictures, encoded, strict=True)}
        )
        for which in (0, 1)
    )
    return whole, small


def jpeg(bgr: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()


def _nameless(value: Any) -> Any:  # noqa: ANN401
    if isinstance(value, dict):
        return {k: _nameless(v) for k, v in value.items() if k not in ("name", "extras", "uri", "camera", "skin")}
    return list(map(_nameless, value)) if isinstance(value, list) else value


def _packed(document: Json, views: list[bytes], jpegs: dict[int, bytes]) -> bytes:
    data, listed = bytearray(), []
    for number, view in enumerate(document["bufferViews"]):
        content = jpegs.get(number, views[number])
        listed.append(view | {"byteOffset": len(data), "byteLength": len(content)})
        data += content + bytes(-len(content) % 4)
    document = document | {"asset": {"version": "2.0"}, "bufferViews": listed, "buffers": [{"byteLength": len(data)}]}
    if jpegs:
        document["images"] = [image | {"mimeType": "image/jpeg"} for image in document["images"]]
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(data), len(text), b"JSON")
    return header + text + struct.pack("<I4s", len(data), b"BIN\0") + data
