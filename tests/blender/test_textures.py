"""A mesh's textures are found however they are named, and only the capture's own pictures get into the scene."""

import base64
import io
import json
import os
import shutil
import zipfile

import bpy
import numpy as np
import pytest
from PIL import Image

from defurnish.core.capture.hints import Hints
from defurnish.core.capture.read import read_capture
from defurnish.core.capture.viewpoints import colours_along
from defurnish.core.errors import InputError
from defurnish.core.geometry.rays import Caster
from defurnish.core.slices import finish
from defurnish.operators.scene import arrays, textures
from defurnish.operators.scene.importers import import_scan
from defurnish.operators.scene.paint import paint_of

# A unit square on the floor, whose quarters have these colours, bottom row first.
QUARTERS = np.array([[[200, 20, 20], [20, 200, 20]], [[20, 20, 200], [200, 200, 20]]], "u1")
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]], "<f4")
POINTS = np.pad(CORNERS, ((0, 0), (0, 1)))


def picture(kind="PNG"):
    Image.fromarray(QUARTERS[::-1].repeat(16, 0).repeat(16, 1)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def write_obj(folder, name, library="mtllib m.mtl", key="map_Kd", encoding="utf-8", uvs=CORNERS):
    vertices = "".join(f"v {x} {y} 0\nvt {u} {v}\n" for x, y, u, v in np.hstack([CORNERS, uvs]))
    (folder / "m.obj").write_text(f"{library}\n{vertices}usemtl scan\nf 1/1 2/2 3/3\nf 4/4 5/5 6/6\n")
    (folder / "m.mtl").write_text(f"newmtl scan\r\n{key} {name}\r\n", encoding)


def write_gltf(folder, name, uvs=CORNERS, info=None, buffer=None):
    """`uvs` are the second UV map's, with v up."""
    data = POINTS[:, [0, 2, 1]] * [1, 1, -1], CORNERS * 0, uvs * [1, -1] + [0, 1]
    blob = b"".join(part.astype("<f4").tobytes() for part in data)
    (folder / "m.bin").write_bytes(blob)
    accessors = [
        {"bufferView": 0, "byteOffset": start, "componentType": 5126, "count": 6, "type": kind}
        for start, kind in ((0, "VEC3"), (72, "VEC2"), (120, "VEC2"))
    ]
    primitive = {"attributes": {"POSITION": 0, "TEXCOORD_0": 1, "TEXCOORD_1": 2}, "material": 0}
    document = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}], "accessors": accessors}
    document |= {"meshes": [{"primitives": [primitive]}], "bufferViews": [{"buffer": 0, "byteLength": len(blob)}]}
    document |= {"buffers": [{"uri": buffer or "m.bin", "byteLength": len(blob)}], "images": [{"uri": name}]}
    material = {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0, "texCoord": 1} | (info or {})}}
    (folder / "m.gltf").write_text(json.dumps(document | {"textures": [{"source": 0}], "materials": [material]}))


def write_ply(folder, name, text=False, on_faces=True):
    header = f"ply\nformat {'ascii' if text else 'binary_little_endian'} 1.0\ncomment TextureFile {name}\n"
    header += "element vertex 6\n" + "".join(f"property float {a}\n" for a in ("xyz" if on_faces else "xyzst"))
    header += (
        "element face 2\nproperty list uchar int vertex_indices\n" + "property list uchar float texcoord\n" * on_faces
    )
    vertices = POINTS if on_faces else np.hstack([POINTS, CORNERS])
    faces = [[3, n, n + 1, n + 2, *([6, *CORNERS[n : n + 3].ravel()] * on_faces)] for n in (0, 3)]
    if text:
        body = "".join(" ".join(f"{value:g}" for value in row) + "\n" for row in [*vertices, *faces]).encode()
    else:
        row = ",".join(["u1", *["<i4"] * 3, *(["u1", *["<f4"] * 6] * on_faces)])
        body = vertices.tobytes() + np.array(list(map(tuple, faces)), row).tobytes()
    (folder / "m.ply").write_bytes(f"{header}end_header\n".encode() + body)


def write_usd(folder, name, uvs=CORNERS, scale=1):
    points, uvs = ([tuple(row) for row in rows.tolist()] for rows in (POINTS, uvs))
    (folder / "m.usda").write_text(f"""#usda 1.0
        (upAxis = "Z"\nmetersPerUnit = 1)
        def Mesh "m" (prepend apiSchemas = ["MaterialBindingAPI"]) {{
            int[] faceVertexCounts = [3, 3]\nint[] faceVertexIndices = [0, 1, 2, 3, 4, 5]\npoint3f[] points = {points}
            texCoord2f[] primvars:st = {uvs} (interpolation = "faceVarying")\nrel material:binding = </s>\n}}
        def Material "s" {{
            token outputs:surface.connect = </s/p.outputs:surface>
            def Shader "p" {{\nuniform token info:id = "UsdPreviewSurface"\ntoken outputs:surface
                color3f inputs:diffuseColor.connect = </s/t.outputs:rgb>\n}}
            def Shader "t" {{\nuniform token info:id = "UsdUVTexture"\nasset inputs:file = @{name}@
                float2 inputs:st.connect = </s/x.outputs:result>\nfloat3 outputs:rgb\n}}
            def Shader "x" {{\nuniform token info:id = "UsdTransform2d"\nfloat2 inputs:scale = ({scale}, {scale})
                float2 inputs:in.connect = </s/r.outputs:result>\nfloat2 outputs:result\n}}
            def Shader "r" {{\nuniform token info:id = "UsdPrimvarReader_float2"\nstring inputs:varname = "st"
                float2 outputs:result\n}}
        }}""")


def write_usdz(folder, name):
    write_usd(folder, name)
    with zipfile.ZipFile(folder / "m.usdz", "w") as package:
        for file in (folder / "m.usda", *folder.glob("*.png")):
            package.write(file, file.name)
            file.unlink()


def write_fbx(folder, name):
    write_obj(folder, "none.png")
    bpy.ops.wm.obj_import(filepath=str(folder / "m.obj"), forward_axis="Y", up_axis="Z")
    bpy.data.images[0].filepath = os.path.normpath(folder / name)
    bpy.ops.export_scene.fbx(filepath=str(folder / "m.fbx"), path_mode="ABSOLUTE")
    bpy.ops.wm.read_homefile(use_empty=True)
    (folder / "m.obj").unlink()


WRITERS = [write_obj, write_gltf, write_ply, write_usd, write_usdz, write_fbx]


@pytest.fixture
def folder(empty, tmp_path):
    (folder := tmp_path / "capture").mkdir()
    return folder


def imported(path):
    return finish(import_scan(finish(read_capture(path, Hints(mesh_only=True))), Hints()))


def assert_coloured(path):
    scan = imported(path)
    assert not any(scan.textures.values()) and not scan.notes
    mesh = arrays.triangles_of(bpy.data.objects.new("Scan", scan.data))
    rays = np.dstack([*np.meshgrid([-0.25, 0.25], [-0.25, 0.25]), -np.ones((2, 2))])
    seen = colours_along(Caster(mesh), paint_of(scan.data), np.array([0.5, 0.5, 1]), rays)
    assert abs(seen[..., :3].astype(int) - QUARTERS).max() < 6


def packed():
    return [image.packed_file.data for image in bpy.data.images if image.packed_file]


@pytest.mark.parametrize("write", WRITERS)
def test_the_captures_own_picture_is_packed(write, folder):
    (folder / "Küche 1.png").write_bytes(picture())
    write(folder, "Küche 1.png")
    assert_coloured(folder)
    assert packed() == [picture()]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("name", ["../private.png", "{}/private.png", "link.png", "notes.txt", "text.png", "empty.png"])
def test_any_other_file_is_left_where_it_is_and_named(name, write, folder, tmp_path):
    (tmp_path / "private.png").write_bytes(picture())
    if write is not write_usdz:  # a package would hold a copy
        (folder / "link.png").symlink_to(tmp_path / "private.png")
    for file, content in {"notes.txt": "a secret", "text.png": "a secret", "empty.png": ""}.items():
        (folder / file).write_text(content)
    write(folder, name.format(tmp_path))
    scan = imported(folder)
    (said,) = [*scan.notes, *(f"{path.name} {fault}" for path, fault in scan.textures.items())]
    assert said.endswith(tuple(f"{os.path.basename(name)} {fault}" for fault in (textures.MISSING, textures.DAMAGED)))
    assert not [image for image in bpy.data.images if image.packed_file or image.users]


def test_a_zip_is_all_of_its_capture(folder, tmp_path):
    (tmp_path / "private.png").write_bytes(picture())
    write_obj(folder, tmp_path / "private.png")
    assert list(imported(tmp_path / shutil.make_archive(folder, "zip", folder)).textures.values()) == [textures.MISSING]
    assert not packed()


def test_a_mesh_is_not_composed_of_files_from_elsewhere(folder, tmp_path):
    write_gltf(tmp_path, "t.png")
    write_gltf(folder, "t.png", buffer="../m.bin")
    (folder / "m.bin").unlink()
    with pytest.raises(InputError, match=r"its data, '../m.bin', is not among the capture's files"):
        imported(folder)
    write_usd(tmp_path, "t.png")
    (folder / "top.usda").write_text("#usda 1.0\n(subLayers = [@../m.usda@])\n")
    with pytest.raises(InputError, match=r"is composed of m\.usda, which is not among"):
        imported(folder / "top.usda")


@pytest.mark.parametrize(
    ("file", "write"),
    [
        ("a b.png", lambda folder: write_obj(folder, '"a b.png"')),
        ("a b.png", lambda folder: write_obj(folder, "file:///C:/Scans/A%20B.PNG")),
        ("a b.png", lambda folder: write_obj(folder, "-clamp on -s 1 1 1 -bm 1 a b.png")),
        ("t.png", lambda folder: write_obj(folder, "t.png", key="map_Ka")),
        ("t.png", lambda folder: write_obj(folder, "t.tif", key="\tMAP_KD")),
        ("t.tga", lambda folder: write_obj(folder, "t.tga")),
        ("t.png", lambda folder: write_obj(folder, "t.png", library="mtllib C:\\Scans\\M.MTL")),
        ("t.png", lambda folder: write_obj(folder, "t.png", library="mtllib renamed.mtl")),
        *(
            ("Maps é/Küche.png", lambda folder, e=e: write_obj(folder, "Maps é\\Küche.png", encoding=e))
            for e in ("utf-8-sig", "utf-16", "cp1252")
        ),
        (os.fsdecode(b"K\xfcche.png"), lambda folder: write_obj(folder, "Küche.png")),
        ("a b.png", lambda folder: write_gltf(folder, "a%20b.png")),
        ("100%25.png", lambda folder: write_gltf(folder, "100%25.png")),
        ("t.png", lambda folder: write_gltf(folder, f"data:image/png;base64,{base64.b64encode(picture()).decode()}")),
        ("t.png", lambda folder: write_ply(folder, "C:\\Scans\\T.png", text=True)),
        ("t.png", lambda folder: write_ply(folder, "t.png", on_faces=False)),
        ("t.png", lambda folder: write_usd(folder, "C:/Scans/T.PNG")),
        ("t.1012.png", lambda folder: write_usd(folder, "t.<UDIM>.png", CORNERS + 1)),
    ],
)
def test_a_texture_is_found_however_it_is_named(file, write, folder):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_bytes(picture(file[-3:].upper()))
    write(folder)
    assert_coloured(folder)


def test_a_transform_of_a_texture_gives_the_colours_of_plain_uvs(folder):
    (folder / "t.png").write_bytes(picture())
    # glTF's v points down. Its transform is: scale, turn a quarter from u towards -v, and move.
    u, v = (CORNERS * [1, -1] + [0, 1] - [0.3, 0.1]).T
    stored = np.stack([-v / 16, u / 4], 1) * [1, -1] + [0, 1]
    transform = {"KHR_texture_transform": {"scale": [16, 4], "rotation": np.pi / 2, "offset": [0.3, 0.1]}}
    write_gltf(folder, "t.png", stored, {"extensions": transform})
    assert_coloured(folder / "m.gltf")
    write_usd(folder, "t.png", CORNERS / 16, 16)
    assert_coloured(folder / "m.usda")
    write_obj(folder, "-s 16 16 1 t.png", uvs=CORNERS / 16)
    assert_coloured(folder / "m.obj")


def test_materials_that_are_not_there_are_named(folder):
    write_obj(folder, "t.png", library="mtllib ../other.mtl")
    (folder / "m.mtl").rename(folder.parent / "other.mtl")
    assert imported(folder).notes == ("the scan's materials, ../other.mtl, are not among the capture's files",)


def test_a_face_of_vertices_that_are_not_there_is_refused(folder):
    write_usd(folder, "t.png")
    (folder / "m.usda").write_text((folder / "m.usda").read_text().replace("3, 4, 5]", "3, 4, 50]"))
    with pytest.raises(InputError, match="a face has a vertex that is not there"):
        imported(folder)
