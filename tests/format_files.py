"""The sample's pictures and poses, written out in each vendor's format.

Each writer follows its format's own description, in terms of a camera's forward, right and up. COLMAP and E57
are written by pycolmap and pye57. Nothing here uses the product's conversions.
"""

import io
import json
import shutil
import struct
from typing import NamedTuple

import cv2
import numpy as np
from capture_files import read_scan, write_glb, write_ply, y_up
from PIL import Image
from scipy.spatial.transform import Rotation

PHOTO, FOCAL, CENTRE = (240, 180), 130.0, (123.0, 88.0)
# The faces of a Matterport sweep in the scanner's frame (X forward, Z up): where each looks, and its right.
SKYBOX = [
    ((0, 0, 1), (0, -1, 0)),
    ((1, 0, 0), (0, -1, 0)),
    ((0, -1, 0), (-1, 0, 0)),
    ((-1, 0, 0), (0, 1, 0)),
    ((0, 1, 0), (1, 0, 0)),
    ((0, 0, -1), (0, -1, 0)),
]


class View(NamedTuple):
    name: str
    place: np.ndarray
    forward: np.ndarray
    right: np.ndarray
    up: np.ndarray
    pixels: np.ndarray
    lens: dict | None = None  # of a photo

    def matrix(self, axes):
        """Camera to world."""
        columns = {
            "gl": (self.right, self.up, -self.forward),
            "cv": (self.right, -self.up, self.forward),
            "x forward": (self.forward, -self.right, self.up),
        }[axes]
        return np.vstack([np.column_stack([*columns, self.place]), [0, 0, 0, 1]])

    def wxyz(self, axes):
        return np.roll(Rotation.from_matrix(self.matrix(axes)[:3, :3]).as_quat(), 1)

    def encoded(self, kind="JPEG"):
        Image.fromarray(self.pixels).save(file := io.BytesIO(), kind, quality=95)
        return file.getvalue()

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.encoded())


def panoramas(sample, pictures=None):
    """`pictures` gives another file for each camera, such as its true mask."""
    files = [pictures(camera) if pictures else camera.path for camera in sample.cameras]
    return [
        View(
            c.name, c.pose[:3, 3], -c.pose[:3, 2], c.pose[:3, 0], c.pose[:3, 1], np.array(Image.open(f).convert("RGB"))
        )
        for c, f in zip(sample.cameras, files, strict=True)
    ]


def shoot(panorama, name, forward, right, size=PHOTO, focal=FOCAL, centre=CENTRE, distortion=(0, 0, 0, 0)):
    """A pinhole photo from where the panorama stands. `distortion` is OpenCV's."""
    up = np.cross(right, forward)
    grid = np.stack(np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5), -1).reshape(-1, 1, 2)
    matrix = np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1.0]])
    x, y = (
        cv2.undistortPoints(grid, matrix, np.array(distortion, float)).reshape(size[1], size[0], 2).transpose(2, 0, 1)
    )
    rays = forward + x[..., None] * right - y[..., None] * up
    longitude = np.arctan2(rays @ panorama.right, rays @ panorama.forward)
    latitude = np.arcsin(rays @ panorama.up / np.linalg.norm(rays, axis=-1))
    height, width = panorama.pixels.shape[:2]
    u, v = (longitude / (2 * np.pi) + 0.5) * width - 0.5, ((0.5 - latitude / np.pi) * height - 0.5).clip(0, height - 1)
    pixels = cv2.remap(panorama.pixels, u.astype("f4"), v.astype("f4"), cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
    return View(name, panorama.place, forward, right, up, pixels, {"centre": centre, "distortion": distortion})


def cube(panorama, side=160):
    frame = panorama.matrix("x forward")[:3, :3]
    lens = {"size": (side, side), "focal": side / 2, "centre": (side / 2, side / 2)}
    return [shoot(panorama, f"Skybox {n}", frame @ a, frame @ b, **lens) for n, (a, b) in enumerate(SKYBOX)]


def photos(sample, pictures=None, **lens):
    """Five from each spot, looking round and down."""
    views = []
    for panorama in panoramas(sample, pictures):
        for heading in np.radians(np.arange(0, 360, 72)):
            level = np.cos(heading) * panorama.forward + np.sin(heading) * panorama.right
            forward = np.cos(0.4) * level - np.sin(0.4) * panorama.up
            views.append(shoot(panorama, str(len(views)), forward, np.cross(level, panorama.up), **lens))
    return views


def copy_mesh(sample, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for path in sample.capture.glob("mesh.*"):
        shutil.copyfile(path, folder / path.name)


def write_e57(path, views, kind="cube", scans=None, scaled=False, face_axes="gl"):
    """`scans` are (N, 3) points in each view's scanner frame, with (N, 3) colours."""
    from pye57 import libe57

    file = libe57.ImageFile(str(path), "w")
    file.extensionsAdd("", libe57.E57_V1_0_URI)

    def node(value):
        if isinstance(value, dict):
            structure = libe57.StructureNode(file)
            for key, child in value.items():
                structure.set(key, node(child))
            return structure
        maker = {str: libe57.StringNode, int: libe57.IntegerNode, float: libe57.FloatNode}.get(type(value))
        return maker(file, value) if maker else value

    def pose(view, axes):
        parts = {"rotation": zip("wxyz", view.wxyz(axes), strict=True)}
        parts["translation"] = zip("xyz", view.place, strict=True)
        return {name: {key: float(value) for key, value in pairs} for name, pairs in parts.items()}

    def add_image(view, guid, axes, representation, facts):
        data, (height, width) = np.frombuffer(view.encoded(), "u1").copy(), view.pixels.shape[:2]
        blob = libe57.BlobNode(file, len(data))
        facts = facts | {"jpegImage": blob, "imageWidth": width, "imageHeight": height}
        about = {"guid": f"{guid}{view.name}", "name": view.name, "associatedData3DGuid": guid}
        images.append(node(about | {"pose": pose(view, axes), representation: facts}))
        blob.write(data, 0, len(data))

    def add_scan(view, guid, points, colours):
        columns = {f"cartesian{axis}": points[:, n].astype(float) for n, axis in enumerate("XYZ")}
        columns |= {f"color{c}": colours[:, n].astype("B") for n, c in enumerate(("Red", "Green", "Blue"))}
        columns["cartesianInvalidState"] = 2 * np.isnan(points[:, 0]).astype("b")
        fields = {name: libe57.IntegerNode(file, 0, 0, 255 if "color" in name else 2) for name in columns}
        for axis in "XYZ":
            packed = libe57.ScaledIntegerNode(file, 0, -300_000, 300_000, 0.0001, 0.0)
            fields[f"cartesian{axis}"] = packed if scaled else libe57.FloatNode(file, 0.0, libe57.E57_SINGLE, -1e9, 1e9)
            columns[f"cartesian{axis}"] = np.nan_to_num(columns[f"cartesian{axis}"], nan=9)
        vector = libe57.CompressedVectorNode(file, node(fields), libe57.VectorNode(file, True))
        clouds.append(node({"guid": guid, "name": view.name, "pose": pose(view, "x forward"), "points": vector}))
        buffers = libe57.VectorSourceDestBuffer()
        for name, values in columns.items():
            buffers.append(libe57.SourceDestBuffer(file, name, values, len(values), True, True))
        writer = vector.writer(buffers)
        writer.write(len(points))
        writer.close()

    clouds, images = libe57.VectorNode(file, True), libe57.VectorNode(file, True)
    top = {"formatName": "ASTM E57 3D Imaging Data File", "guid": "{0}", "versionMajor": 1, "versionMinor": 0}
    for key, value in (top | {"data3D": clouds, "images2D": images}).items():
        file.root().set(key, node(value))
    for number, view in enumerate(views):
        guid = f"{{{number + 1}}}"
        add_scan(view, guid, *(scans[number] if scans else (np.ones((4, 3)), np.ones((4, 3)))))
        if kind == "sphere":
            step = 2 * np.pi / view.pixels.shape[1]
            add_image(view, guid, "x forward", "sphericalRepresentation", {"pixelWidth": step, "pixelHeight": step})
        for face in cube(view) if kind == "cube" else []:
            half = len(face.pixels) / 2
            facts = {"focalLength": 0.5, "pixelWidth": 0.5 / half, "pixelHeight": 0.5 / half}
            add_image(
                face, guid, face_axes, "pinholeRepresentation", facts | {f"principalPoint{a}": half for a in "XY"}
            )
    file.close()


def matterport(sample, folder):
    """As it is downloaded: two zips."""
    pak, cloud = folder / "pak", folder / "cloud"
    copy_mesh(sample, pak)
    (pak / "cloud.xyz").write_text("0 0 0 0 0 0\n")
    Image.new("RGB", (600, 300)).save(pak / "colorplan_000.jpg")
    cloud.mkdir()
    write_e57(cloud / "cloud_0.e57", panoramas(sample))
    for part, name in ((pak, "mp_matterpak_flat_x1"), (cloud, "mp_e57_flat_x1")):
        shutil.make_archive(folder / name, "zip", part)
        shutil.rmtree(part)
    return panoramas(sample)


def e57_spheres(sample, folder):
    copy_mesh(sample, folder)
    write_e57(folder / "scan.E57", panoramas(sample), "sphere")
    return panoramas(sample)


def matterport3d(sample, folder):
    copy_mesh(sample, folder / "matterport_mesh" / "0a1b")
    (folder / "house_segmentations").mkdir()
    write_ply(folder / "house_segmentations" / "house.ply", np.eye(3), np.array([[0, 1, 2]]))
    lines = ["dataset matterport", "intrinsics_matrix 1076 0 631 0 1077 509 0 0 1"]
    for view in panoramas(sample):
        for number, face in enumerate(cube(view)):
            face.save(folder / "matterport_skybox_images" / f"{view.name}_skybox{number}_sami.jpg")
        for yaw in range(6):
            turned = view.matrix("gl")
            turned[:3, :3] = Rotation.from_rotvec(view.up * np.pi / 3 * (5 - yaw)).as_matrix() @ turned[:3, :3]
            turned[:3, 3] -= 0.04 * turned[:3, 2]  # the lens is ahead of the tripod's axis
            lines.append(f"scan {view.name}_d1_{yaw}.png {view.name}_i1_{yaw}.jpg {' '.join(map(str, turned.ravel()))}")
    (folder / "undistorted_camera_parameters").mkdir()
    (folder / "undistorted_camera_parameters" / "house.conf").write_text("\n".join(lines))
    return panoramas(sample)


def navvis(sample, folder):
    copy_mesh(sample, folder)
    columns = "pano_pos_x; pano_pos_y; pano_pos_z; pano_ori_w; pano_ori_x; pano_ori_y; pano_ori_z"
    lines = [f"# pano poses v1.0: ID; filename; timestamp; {columns}"]
    for number, view in enumerate(panoramas(sample)):
        view.save(folder / "pano" / f"{number:05}-pano.jpg")
        numbers = "; ".join(f"{n:.6f}" for n in (1.5e9, *view.place, *view.wxyz("x forward")))
        lines.append(f"{number}; {number:05}-pano.jpg; {numbers}")
    (folder / "pano" / "pano-poses.csv").write_text("\n".join(lines) + "\n")
    return panoramas(sample)


def table(sample, folder):
    copy_mesh(sample, folder)
    lines = ["file,x,y,z,heading,pitch,roll"]
    for view in panoramas(sample):
        view.save(folder / "panos" / f"{view.name}.jpg")
        angles = np.arctan2(*view.forward[:2]), np.arcsin(view.forward[2]), np.arctan2(-view.right[2], view.up[2])
        lines.append(",".join([f"{view.name}.jpg", *(f"{n:.5f}" for n in (*view.place, *np.degrees(angles)))]))
    (folder / "poses.csv").write_text("\n".join(lines) + "\n")
    return panoramas(sample)


def metashape(sample, folder, with_photos=False):
    views = photos(sample, distortion=(-0.06, 0.01, 0.004, -0.002)) if with_photos else panoramas(sample)
    copy_mesh(sample, folder)
    turn, shift, scale = Rotation.from_rotvec([0.3, -1.1, 0.5]).as_matrix(), np.array([3.0, -2, 7]), 2.5
    cameras = ""
    for view in views:
        view.save(folder / "photos" / f"{view.name}.JPG")
        inner = view.matrix("cv")
        inner[:3, :3], inner[:3, 3] = turn.T @ inner[:3, :3], turn.T @ (view.place - shift) / scale
        matrix = f"<transform>{' '.join(map(str, inner.ravel()))}</transform>"
        cameras += f'<camera sensor_id="0" component_id="0" label="{view.name}">{matrix}</camera>'
    size = '<resolution width="{1}" height="{0}"/>'.format(*views[0].pixels.shape)
    lens = f"<f>{FOCAL}</f><cx>3</cx><cy>-2</cy><k1>-0.06</k1><k2>0.01</k2><p1>-0.002</p1><p2>0.004</p2>"
    sensor = f'type="frame">{size}<calibration class="adjusted">{size}{lens}</calibration>'
    place = f"""<transform><rotation>{" ".join(map(str, turn.ravel()))}</rotation>
        <translation>3 -2 7</translation><scale>{scale}</scale></transform>"""
    (folder / "cameras.xml").write_text(f"""<?xml version="1.0" encoding="UTF-8"?>
        <document version="2.0.0"><chunk label="Chunk 1">
        <sensors><sensor id="0" {sensor if with_photos else f'type="spherical">{size}'}</sensor></sensors>
        <components><component id="0">{place}</component></components>
        <cameras><group id="0">{cameras}</group></cameras>{place}</chunk></document>""")
    return views


def opensfm(sample, folder, with_photos=False):
    views = photos(sample, centre=(120, 90), distortion=(-0.05, 0.01, 0, 0)) if with_photos else panoramas(sample)
    copy_mesh(sample, folder)
    shots, (height, width) = {}, views[0].pixels.shape[:2]
    for view in views:
        view.save(folder / "images" / f"{view.name}.jpg")
        inverse = np.linalg.inv(view.matrix("cv"))
        turn = cv2.Rodrigues(inverse[:3, :3].copy())[0].ravel()
        shots[f"{view.name}.jpg"] = {"camera": "v2", "rotation": turn.tolist(), "translation": inverse[:3, 3].tolist()}
    camera = {"projection_type": "perspective" if with_photos else "spherical", "width": width, "height": height}
    camera |= {"focal": FOCAL / width, "k1": -0.05, "k2": 0.01} if with_photos else {}
    (folder / "reconstruction.json").write_text(json.dumps([{"cameras": {"v2": camera}, "shots": shots}]))
    return views


def colmap(sample, folder, with_photos=False, binary=True):
    import pycolmap

    distortion = [-0.06, 0.01, 0.004, -0.002]
    views = photos(sample, distortion=distortion) if with_photos else panoramas(sample)
    copy_mesh(sample, folder)
    height, width = views[0].pixels.shape[:2]
    model, params = (
        ("OPENCV", [FOCAL, FOCAL, *CENTRE, *distortion]) if with_photos else ("EQUIRECTANGULAR", [width, height])
    )
    model_of_scene = pycolmap.Reconstruction()
    camera = pycolmap.Camera(model=model, width=width, height=height, params=params, camera_id=1)
    model_of_scene.add_camera_with_trivial_rig(camera)
    for number, view in enumerate(views):
        view.save(folder / "images" / f"shot {view.name}.jpg")
        points = np.ones((number % 3, 2))
        image = pycolmap.Image(name=f"shot {view.name}.jpg", keypoints=points, camera_id=1, image_id=number + 1)
        model_of_scene.add_image_with_trivial_frame(image, pycolmap.Rigid3d(view.matrix("cv")[:3]).inverse())
    (folder / "sparse" / "0").mkdir(parents=True)
    (model_of_scene.write_binary if binary else model_of_scene.write_text)(str(folder / "sparse" / "0"))
    return views


def nerfstudio(sample, folder):
    """Photos, as its converter from COLMAP leaves them."""
    copy_mesh(sample, folder)
    write_ply(folder / "sparse_pc.ply", np.eye(3), np.empty((0, 3), int))
    applied, frames, views = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]]), [], photos(sample)
    for view in views:
        view.save(folder / "images" / f"{view.name}.jpg")
        matrix = (applied @ view.matrix("gl")).tolist()
        frames.append({"file_path": f"./images/{view.name}.jpg", "transform_matrix": matrix})
    lens = {"w": PHOTO[0], "h": PHOTO[1], "fl_x": FOCAL, "fl_y": FOCAL, "cx": CENTRE[0], "cy": CENTRE[1]}
    document = lens | {"camera_model": "OPENCV", "frames": frames, "applied_transform": applied[:3].tolist()}
    (folder / "transforms.json").write_text(json.dumps(document))
    return views


def scannet(sample, folder, packed=False):
    folder.mkdir(exist_ok=True)
    write_ply(folder / "scene0000_00_vh_clean_2.ply", *read_scan(sample))
    write_ply(folder / "scene0000_00_vh_clean_2.labels.ply", np.eye(3), np.array([[0, 1, 2]]))
    views, lens = photos(sample), np.diag([FOCAL, FOCAL, 1, 1])
    lens[:2, 2] = np.subtract(CENTRE, 0.5)
    if packed:
        data = struct.pack("<IQ", 4, 6) + b"Sensor" + np.array([lens, np.eye(4)] * 2, "<f4").tobytes()
        data += struct.pack("<iiIIIIfQ", 2, 1, *PHOTO, 64, 48, 1000, len(views))
        for view in views:
            sizes = struct.pack("<4Q", 0, 0, len(view.encoded()), 5)
            data += view.matrix("cv").astype("<f4").tobytes() + sizes + view.encoded() + b"depth"
        (folder / "scene0000_00.sens").write_bytes(data)
        return views
    for name in ("pose", "intrinsic"):
        (folder / name).mkdir()
    np.savetxt(folder / "intrinsic" / "intrinsic_color.txt", lens, "%f")
    for view in views:
        view.save(folder / "color" / f"{view.name}.jpg")
        np.savetxt(folder / "pose" / f"{view.name}.txt", view.matrix("cv"), "%f")
    return views


def polycam(sample, folder):
    (folder / "keyframes" / "corrected_cameras").mkdir(parents=True)
    vertices, faces, _ = read_scan(sample)
    write_glb(folder / "raw.glb", y_up(vertices), faces)
    alignment = np.eye(4)
    alignment[:3, :3], alignment[:3, 3] = Rotation.from_rotvec([0, 0.7, 0]).as_matrix(), (1, 0.4, -2)
    (folder / "mesh_info.json").write_text(json.dumps({"alignmentTransform": alignment.T.ravel().tolist()}))
    views = photos(sample)
    for view in views:
        view.save(folder / "keyframes" / "corrected_images" / f"{view.name}.jpg")
        pose = np.linalg.inv(alignment) @ np.vstack([y_up(view.matrix("gl")[:3].T).T, [0, 0, 0, 1]])
        facts = {f"t_{row}{column}": pose[row, column] for row in range(3) for column in range(4)}
        facts |= {"fx": FOCAL, "fy": FOCAL, "cx": CENTRE[0], "cy": CENTRE[1], "width": PHOTO[0], "height": PHOTO[1]}
        (folder / "keyframes" / "corrected_cameras" / f"{view.name}.json").write_text(json.dumps(facts))
    return views


def laser_scans(sample, count=150_000):
    """For `write_e57`: what a scanner at each camera would measure of the furnished room, a tenth of it invalid."""
    from defurnish.core.geometry.mesh import join, unit
    from defurnish.core.geometry.rays import Caster

    room, random, scans = Caster(join([sample.empty, sample.furniture])), np.random.default_rng(1), []
    for view in panoramas(sample):
        local = unit(random.normal(size=(count, 3)))
        distance = room.cast(view.place, local @ view.matrix("x forward")[:3, :3].T).distance
        distance = np.where(np.isfinite(distance) & (random.random(count) > 0.1), distance, np.nan)
        u, v = 0.5 - np.arctan2(local[:, 1], local[:, 0]) / (2 * np.pi), np.arccos(local[:, 2]) / np.pi
        colours = view.pixels[(v * (len(view.pixels) - 1)).astype(int), (u * (view.pixels.shape[1] - 1)).astype(int)]
        scans.append((local * (distance + random.normal(0, 0.002, count))[:, None], colours))
    return scans


WRITERS = {
    "matterport": matterport,
    "e57 spheres": e57_spheres,
    "matterport3d": matterport3d,
    "navvis": navvis,
    "table": table,
    "metashape": metashape,
    "opensfm": opensfm,
    "colmap": colmap,
    "colmap text": lambda sample, folder: colmap(sample, folder, binary=False),
    "metashape photos": lambda sample, folder: metashape(sample, folder, True),
    "opensfm photos": lambda sample, folder: opensfm(sample, folder, True),
    "colmap photos": lambda sample, folder: colmap(sample, folder, True),
    "nerfstudio photos": nerfstudio,
    "scannet": scannet,
    "scannet sens": lambda sample, folder: scannet(sample, folder, True),
    "polycam": polycam,
}
POSE_FILES = {
    "e57 spheres": "scan.E57",
    "matterport3d": "undistorted_camera_parameters/house.conf",
    "navvis": "pano/pano-poses.csv",
    "table": "poses.csv",
    "metashape photos": "cameras.xml",
    "opensfm photos": "reconstruction.json",
    "colmap photos": "sparse/0/images.bin",
    "colmap": "sparse/0/cameras.bin",
    "colmap text": "sparse/0/images.txt",
    "nerfstudio photos": "transforms.json",
    "scannet": "intrinsic/intrinsic_color.txt",
    "scannet sens": "scene0000_00.sens",
    "polycam": "mesh_info.json",
}
