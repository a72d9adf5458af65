"""Writers of meshes and native captures for the tests. None of them uses the product's readers."""

import json
import shutil
import struct

import numpy as np
from PIL import Image


def copy_capture(sample, folder):
    return shutil.copytree(sample.capture, folder)


def edit_poses(folder, change):
    """`change` edits the list of frames in place."""
    path = folder / "transforms.json"
    document = json.loads(path.read_text())
    change(document["frames"])
    path.write_text(json.dumps(document))


def move_poses(folder, change):
    """`change` maps each 4 x 4 matrix to its new one."""

    def move(frames):
        for frame in frames:
            frame["transform_matrix"] = change(np.array(frame["transform_matrix"])).tolist()

    edit_poses(folder, move)


def read_scan(sample):
    """The sample's vertices (V, 3), faces (F, 3) and vertex colours (V, 3)."""
    rows = [line.replace("/", " ").split() for line in (sample.capture / "mesh.obj").read_text().splitlines()]
    vertices, uvs, corners = (np.array([r[1:] for r in rows if r[0] == key], float) for key in ("v", "vt", "f"))
    faces, uv_faces = (corners[:, first::2].astype(int) - 1 for first in (0, 1))
    texture = np.asarray(Image.open(sample.capture / "mesh.jpg"))
    u, v = uvs[uv_faces].mean(1).T
    colours = np.zeros((len(vertices), 3), "u1")
    colours[faces] = texture[((1 - v) * len(texture)).astype(int), (u * texture.shape[1]).astype(int)][:, None]
    return vertices, faces, colours


def remove_mesh(folder):
    for path in folder.glob("mesh.*"):
        path.unlink()


def write_obj(path, vertices, faces):
    with path.open("w") as file:
        np.savetxt(file, vertices, "v %.5f %.5f %.5f")
        np.savetxt(file, faces + 1, "f %d %d %d")


def write_ply(path, vertices, faces, colours=None, text=False):
    colours = np.full(vertices.shape, 128) if colours is None else colours
    header = ["ply", f"format {'ascii' if text else 'binary_little_endian'} 1.0", f"element vertex {len(vertices)}"]
    header += [f"property double {axis}" for axis in "xyz"] + [f"property uchar {c}" for c in ("red", "green", "blue")]
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header\n"]
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        if text:
            np.savetxt(file, np.hstack([vertices, colours]), "%.5f %.5f %.5f %d %d %d")
            np.savetxt(file, faces, "3 %d %d %d")
        else:
            points, triangles = np.zeros(len(vertices), "3<f8,3u1"), np.zeros(len(faces), "u1,3<i4")
            points["f0"], points["f1"], triangles["f0"], triangles["f1"] = vertices, colours, 3, faces
            file.write(points.tobytes() + triangles.tobytes())


def y_up(points):
    return np.asarray(points, float)[..., [0, 2, 1]] * [1, 1, -1]


def write_glb(path, vertices, faces, pieces=1, translation=(0, 0, 0)):
    """`vertices` are written as they are, so glTF's Y-up is the caller's job. Each piece is a node."""
    blob, views, accessors, meshes = b"", [], [], []
    for piece in np.array_split(faces, pieces):
        corners = vertices[piece].reshape(-1, 3).astype("<f4")
        views.append({"buffer": 0, "byteOffset": len(blob), "byteLength": corners.nbytes})
        bounds = {"min": corners.min(0).tolist(), "max": corners.max(0).tolist()}
        accessors.append({"bufferView": len(meshes), "componentType": 5126, "count": len(corners), "type": "VEC3"})
        accessors[-1] |= bounds
        meshes.append({"primitives": [{"attributes": {"POSITION": len(meshes)}}]})
        blob += corners.tobytes()
    nodes = [{"mesh": number, "translation": list(translation)} for number in range(pieces)]
    document = {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": list(range(pieces))}], "nodes": nodes}
    document |= {"meshes": meshes, "accessors": accessors, "bufferViews": views, "buffers": [{"byteLength": len(blob)}]}
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(blob), b"BIN\0") + blob
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


def cut_short(path, share=0.6):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
