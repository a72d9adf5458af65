"""Seeded fuzzing of the readers that are ours. A mangled file is read or refused in one line, and never crashes.

FUZZ=50 in the environment tries fifty times as many."""

import os
import re
import shutil

import numpy as np
import pytest
from capture_files import write_glb, write_obj, write_ply
from format_files import POSE_FILES, View, write_e57
from PIL import Image

from defurnish.core.capture import e57, files
from defurnish.core.capture.borders import with_border
from defurnish.core.capture.fit import make_probe
from defurnish.core.capture.meshfiles.ply import read_textured
from defurnish.core.capture.meshfiles.prepare import prepare
from defurnish.core.capture.own import OwnFiles, decoded_texture
from defurnish.core.capture.pictures import exif_turns, read_mask, read_panorama
from defurnish.core.capture.points import mesh_from_points
from defurnish.core.capture.read import read_capture
from defurnish.core.errors import InputError
from defurnish.core.result.metadata import exif_bytes, has_only_safe_exif, safe_exif
from defurnish.core.slices import finish

TRIALS = 24 * int(os.environ.get("FUZZ", 1))
VALUE = re.compile(rb'-?\d[-+.\deE]*|(?<=")[\w./ ]+(?=")')
ODD_VALUES = [*b"0 -1 1e-300 1e30 1e308 1e999 NaN 99999999999999999999 null true [] {} \\u0000 \\ud800 ..".split(), b""]
ODD_VALUES += [b"9" * 5000, b"[" * 5000]
TRIANGLES = np.eye(3).repeat(2, 0) * [[1], [2], [3], [4], [5], [6]], np.arange(6).reshape(2, 3)


def mangled(data, seed):
    random, changed = np.random.default_rng(seed), bytearray(data)
    # Headers say most, so half of the changes go near the start.
    reach = len(data) if random.random() < 0.5 else min(len(data), 700)
    cut, values = int(random.integers(reach)), list(VALUE.finditer(data[: max(reach, 700)]))
    if seed % 6 == 0:
        del changed[cut:]
    elif seed % 6 == 1:
        del changed[cut : cut + int(random.integers(1, 40))]
    elif seed % 6 == 2 or not values:
        for at in random.integers(reach, size=4):
            changed[at] = random.choice(list(b'0123456789-.,e" \n\0\x7f\xff'))
    else:
        value = values[random.integers(len(values))]
        changed[value.start() : value.end()] = ODD_VALUES[random.integers(len(ODD_VALUES))]
    return bytes(changed)


def fuzz(path, read, mangle=mangled):
    data, refused = path.read_bytes(), 0
    read()
    for seed in range(TRIALS):
        path.write_bytes(mangle(data, seed))
        os.utime(path, ns=(seed, seed))  # what was read is remembered by this
        try:
            with files.naming_zips():
                read()
        except InputError as error:
            assert str(error).encode().startswith(path.anchor.encode()) and "\n" not in str(error)
            refused += 1
    assert refused


def read_and_look(folder):
    cameras = finish(read_capture(folder)).cameras
    assert all(np.allclose(camera.pose[:3, :3].T @ camera.pose[:3, :3], np.eye(3)) for camera in cameras)
    for camera in cameras[:1]:
        assert np.isfinite(make_probe(with_border(camera)).edges).all()
        read_panorama(camera, 64)


@pytest.mark.parametrize(
    ("name", "file"), [*POSE_FILES.items(), ("colmap text", "sparse/0/cameras.txt"), ("polycam", "keyframes/*/0.json")]
)
def test_a_file_of_poses(name, file, written, tmp_path):
    folder = shutil.copytree(written[name][0], tmp_path / "capture")
    fuzz(next(folder.glob(file)), lambda: read_and_look(folder))


@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "webp"])
def test_a_picture_a_mask_and_a_texture(kind, capture):
    crop = "CroppedAreaImageWidth CroppedAreaImageHeight FullPanoWidth FullPanoHeight CroppedAreaLeft CroppedAreaTop"
    fields = [f'g:{name}Pixels="{n}"' for name, n in zip(crop.split(), (256, 64, 256, 128, 0, 32), strict=True)]
    xmp = f'<d xmlns:g="http://ns.google.com/photos/1.0/panorama/" {" ".join(fields)}/>'.encode()
    picture, path = Image.new("RGB", (256, 64 if kind in ("jpg", "webp") else 128)), capture / f"a.{kind}"
    (exif := Image.Exif()).update({271: "Maker", 274: 1})
    picture.save(path, xmp=xmp, exif=exif)
    (capture / "transforms.json").write_text(
        f'{{"frames": [{{"file_path": "a", "transform_matrix": {np.eye(4).tolist()}}}]}}'
    )
    fuzz(path, lambda: (decoded_texture(path.read_bytes()), read_and_look(capture), read_mask(path, 64)))


def test_a_zip(tmp_path):
    write_obj(tmp_path / "m.obj", *TRIANGLES)
    path = tmp_path / shutil.make_archive(tmp_path / "scan", "zip", tmp_path, "m.obj")
    fuzz(path, lambda: finish(read_capture(path)))


@pytest.mark.parametrize("name", ["m.obj", "m.glb", "m.ply", "text.ply"])
def test_a_mesh(name, tmp_path):
    path, (vertices, faces) = tmp_path / name, TRIANGLES
    if name == "m.obj":
        write_obj(path, vertices + 5000, faces)
        path.write_bytes(b"mtllib m.mtl\n" + path.read_bytes())
        (tmp_path / "m.mtl").write_text('newmtl a\nKd 1 1 1\nmap_Kd -s 1 1 1 "a.jpg"\n')
    elif name == "m.glb":
        write_glb(path, vertices, faces, translation=(5000, 0, 0))
    else:
        write_ply(path, vertices + 5000, faces, text=name == "text.ply")
        textured = path.read_bytes().replace(b"element v", b"comment TextureFile a.jpg\nelement v")
        path.write_bytes(textured.replace(b" red", b" s").replace(b" green", b" t"))

    def read():
        prepared = prepare(path, OwnFiles(tmp_path, path))
        with files.reading(path, "PLY"):
            return path.suffix == ".ply" and read_textured(prepared.path)

    fuzz(path, read)


@pytest.mark.parametrize("kind", ["none", "cube", "sphere"])
def test_an_e57_whose_checksums_hold(kind, tmp_path):
    """Or else nearly every change would be caught by those."""
    floor = np.pad(np.indices((36, 36)).reshape(2, -1).T / 20, ((0, 0), (0, 1)), constant_values=-1)
    view, path = View("a", np.ones(3), *np.diag([1.0, -1, 1]), np.zeros((128, 256, 3), "u1")), tmp_path / "a.e57"
    write_e57(path, [view], kind, [(floor, np.ones_like(floor))], scaled=True)

    def mangle(data, seed):
        payload = np.frombuffer(data, "u1").reshape(-1, 1024)[:, :1020].tobytes()
        head, xml = payload[: (start := payload.index(b"<?xml"))], payload[start:].rstrip(b"\0")
        if seed % 6 == 2:
            head = mangled(head, seed)
        else:
            xml = xml[:300] + mangled(xml[300:], seed)
        rows = np.frombuffer((head + xml).ljust(len(payload) + 5100, b"\0"), "u1").reshape(-1, 1020).copy()
        rows[0, 32:40] = np.array([len(xml)], "<u8").view("u1")
        return np.hstack([rows, e57._crc32c(rows).astype(">u4")[:, None].view("u1")]).tobytes()

    fuzz(path, lambda: finish(mesh_from_points([path], None)) if kind == "none" else read_and_look(path), mangle)


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_exif_costs_no_more_than_itself():
    (exif := Image.Exif()).update({271: "Maker", 274: 1, 0x8769: {33434: 0.01, 34855: 100}, 0x8825: {1: "N"}})
    random, kept = np.random.default_rng(0), set()
    for _ in range(8 * TRIALS):
        data = np.frombuffer(exif.tobytes(), "u1").copy()
        data[random.integers(14, len(data), 2)] = random.choice([0, 1, 2, 3, 5, 7, 255], 2)
        (picture := Image.new("RGB", (8, 8))).info["exif"] = data.tobytes()
        assert exif_turns(picture) in range(4) and has_only_safe_exif(picture) in (False, True)
        kept.add(b"Maker" in exif_bytes(safe_exif(picture)))
    assert kept == {False, True}
