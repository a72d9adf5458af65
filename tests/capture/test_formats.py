"""Each format's reader gives the sample's own poses and pixels, and damaged files give one clear line."""

import copy
import json
import shutil
import struct
import zipfile
from xml.etree import ElementTree

import cv2
import format_files
import numpy as np
import pytest
from capture_files import cut_short, edit_poses, remove_mesh
from format_files import POSE_FILES, WRITERS, View, laser_scans, panoramas, write_e57
from PIL import ExifTags, Image
from scipy.spatial import KDTree

from defurnish.core.capture import e57, files, shots
from defurnish.core.capture.camera import positions
from defurnish.core.capture.hints import Hints
from defurnish.core.capture.meshfiles import ply
from defurnish.core.capture.pictures import read_coverage, read_panorama
from defurnish.core.capture.points import mesh_from_points
from defurnish.core.capture.read import read_capture
from defurnish.core.errors import InputError
from defurnish.core.geometry.mesh import dot, join, sample_surface
from defurnish.core.geometry.rays import Caster
from defurnish.core.slices import finish


def read(path, **hints):
    return finish(read_capture(path, Hints(**hints)))


def refusal(path):
    with pytest.raises(InputError) as error, files.naming_zips():
        read(path)
    assert "\n" not in str(error.value)
    return str(error.value)


def assert_shows_the_sample(capture, views, sample):
    """Each view is some camera's pose, and that camera's panorama is the sample's from there."""
    assert len(capture.cameras) == len(views)
    for view in views:
        (camera,) = [c for c in capture.cameras if np.allclose(c.pose, view.matrix("gl"), atol=1e-3)]
        source = min(panoramas(sample), key=lambda panorama: np.linalg.norm(panorama.place - view.place))
        rays = camera.all_rays(512)
        u = np.arctan2(rays @ source.right, rays @ source.forward) / (2 * np.pi) + 0.5
        v = np.arccos((rays @ source.up).clip(-1, 1)) / np.pi
        x, y = (u * 512 - 0.5).astype("f4"), (v * 256 - 0.5).astype("f4")
        expected = cv2.remap(source.pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(float)
        real = read_coverage(camera, 512)
        assert (real is None) == (view.pixels.shape == (256, 512, 3))
        error = abs(read_panorama(camera, 512) - expected)
        assert (error if real is None else error[real]).mean() < (1.5 if real is None else 2.2)


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_the_samples_poses_and_pixels(name, written, sample):
    folder, views = written[name]
    found = read(folder)
    assert not found.left_out
    assert found.meshes[0].name in ("mesh.obj", "raw.glb", "scene0000_00_vh_clean_2.ply")
    assert_shows_the_sample(found, views, sample)


@pytest.mark.parametrize("name", POSE_FILES)
def test_the_file_of_poses_stands_for_its_folder(name, written):
    folder, views = written[name]
    found = read(folder / POSE_FILES[name])
    assert (len(found.cameras), found.meshes) == (len(views), read(folder).meshes)


@pytest.mark.parametrize("name", ["colmap", "scannet", "polycam", "e57 spheres"])
def test_the_mesh_finds_the_poses_beside_it_unless_told_not_to(name, written):
    folder, views = written[name]
    (mesh,) = read(folder).meshes
    assert len(read(mesh).cameras) == len(views)
    assert not read(mesh, mesh_only=True).cameras


def test_matterports_downloads_can_be_given_apart(written):
    cloud, pak = sorted(written["matterport"][0].iterdir())
    found = read(cloud, mesh=pak)
    assert ([c.name for c in found.cameras], found.meshes[0].name) == (["000", "001", "002"], "mesh.obj")
    assert read(cloud).meshes[0].name == "cloud_0.e57"
    assert read(pak).kind == "a mesh alone"


def test_an_e57_for_each_position_is_one_capture_and_names_stay_names(sample, tmp_path):
    format_files.copy_mesh(sample, tmp_path)
    for view in panoramas(sample):
        write_e57(tmp_path / f"{view.name}.e57", [view._replace(name="../<b>Hall")])
    assert [camera.path for camera in read(tmp_path).cameras] == [
        tmp_path / f".._<b>Hall{number}.jpg" for number in ("", "_2", "_3")
    ]


def german(text):
    return text.replace(",", ";").replace(".", ",").replace(",jpg", ".jpg")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        german,
        lambda text: "sep=;\nKitchen, 3 May\n;;;;;;\n" + german(text).replace("\n", "\n;;;;;;\n\n"),
        lambda text: "\n".join('"' + german(line).replace(";", '","') + '"' for line in text.splitlines()),
        lambda text: text.replace(",", "\t").replace("file\tx\ty\tz\theading", "File Name\tX (m)\tY (m)\tZ (m)\tYaw"),
        lambda text: "\n".join(", ".join(line.split(",")[::-1]) for line in text.splitlines()),
        lambda text: text.replace("\n0", "\nC:\\Users\\Zoë\\Scan 1\\Panos\\0").replace(".jpg", ".JPG"),
        lambda text: text.replace("roll\n", 'roll,"Remarks\n(by hand)"\n').replace(
            "\n001", ',"Sunny,\n002.jpg too"\n001'
        ),
        lambda text: (
            text.replace("roll\n", "roll\n,m,m,m,deg,deg,deg\n") + "Total,3 pictures,1.5\n\nMeasured on 3 May\n"
        ),
        lambda text: text + f"Gesamt,{np.loadtxt(text.splitlines()[1:], delimiter=',', usecols=1).sum():.3f},,,,,\n",
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_the_same_poses(resave, written, sample, tmp_path):
    folder = shutil.copytree(written["table"][0], tmp_path / "capture")
    (folder / "poses.csv").write_bytes(resave((folder / "poses.csv").read_text()).encode())
    assert not read(folder).left_out
    assert_shows_the_sample(read(folder), panoramas(sample), sample)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("file;x;y;z;heading\n000.jpg;1.234;2,5;1;0", "use one decimal mark"),
        ("file,x,y,z,heading\n000.jpg,1,5,2,5,1,5,0", "line 2 has more cells than the header"),
        ("file,x,y,z,heading\n000.jpg,1 m,2,3,0", "line 2: x is '1 m'"),
        ("file,x,y,z\n000.jpg,1,2,3", "neither the column heading nor"),
        ("000.jpg,1,2,3,0", "has no header"),
        ("file,x,y,z,heading\n000.jpg,1,2,3,0\n000.jpg,2,2,3,0", "lists 000.jpg more than once"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(rows, cause, capture):
    (capture / "transforms.json").unlink()
    (capture / "poses.csv").write_text(rows)
    assert cause in refusal(capture)


def test_a_heading_is_clockwise_from_y_and_pitch_and_roll_are_a_pilots(capture):
    (capture / "poses.csv").write_text("file,x,y,z,heading,pitch,roll\n000.jpg,0,0,0,90,30,0\n001.jpg,0,0,0,0,0,30")
    climbing, banking = (camera.pose for camera in read(capture / "poses.csv").cameras)
    assert np.allclose(-climbing[:3, 2], [0.866, 0, 0.5], atol=1e-3)
    assert np.allclose(banking[:3, 0], [0.866, 0, -0.5], atol=1e-3)


def test_paths_from_another_machine_find_their_pictures(capture, sample):
    folder = (capture / "panos").rename(capture / "Cafe\u0301 Pictures")  # as macOS spells it
    for path in folder.iterdir():
        path.rename(path.with_suffix(".JPG"))
    text = (capture / "transforms.json").read_text().replace("panos/", ".\\\\caf\u00e9 pictures\\\\")
    (capture / "transforms.json").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert_shows_the_sample(read(capture), panoramas(sample), sample)


def test_one_name_in_two_folders_gives_two_results(capture, sample):
    for camera, place in zip(sample.cameras, ("up/pano.jpg", "down/pano.jpg", "down/hall.jpg"), strict=True):
        (capture / place).parent.mkdir(exist_ok=True)
        (capture / "panos" / camera.path.name).rename(capture / place)
        edit_poses(capture, lambda frames, c=camera, p=place: frames[int(c.name)].update(file_path=p))
    assert [camera.name for camera in read(capture).cameras] == ["up_pano", "down_pano", "hall"]
    assert_shows_the_sample(read(capture), panoramas(sample), sample)
    (capture / "down/pano.jpg").unlink()  # its namesake must not stand in for it
    assert list(read(capture).left_out) == ["down_pano"]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda frames: frames.pop(1), "it has no pose"),
        (lambda frames: frames[1].pop("transform_matrix"), "it has no pose"),
        (lambda frames: frames[1].update(transform_matrix=[[float("-inf")] * 4] * 4), "its pose is not finite"),
        (lambda frames: frames[1].update(transform_matrix=np.diag([1, 1, -1, 1]).tolist()), "skewed or mirrored"),
    ],
)
def test_a_picture_without_a_usable_pose_is_left_out(change, why, capture):
    edit_poses(capture, change)
    found = read(capture)
    assert [camera.name for camera in found.cameras] == ["000", "002"]
    assert list(found.left_out) == ["001"] and why in found.left_out["001"]


def test_a_missing_picture_is_left_out_but_most_missing_is_an_error(capture):
    (capture / "panos" / "001.jpg").unlink()
    assert read(capture).left_out == {"001": "the file 001.jpg is missing"}
    (capture / "panos" / "002.jpg").unlink()
    assert "most of its pictures cannot be used, such as 001.jpg" in refusal(capture)


def test_pictures_without_their_poses_do_not_pass_for_a_mesh_alone(capture):
    (capture / "transforms.json").unlink()
    assert "no transforms.json" in refusal(capture)


def test_a_result_inside_the_capture_is_no_part_of_it(capture):
    shutil.copytree(capture, capture / "out")
    (capture / "out" / ".defurnish.json").write_text("{}")
    (capture / "panos" / "001.jpg").unlink()
    assert list(read(capture).left_out) == ["001"]


def test_two_meshes_must_be_chosen_between(capture):
    shutil.copyfile(capture / "mesh.obj", capture / "other.obj")
    assert "several meshes (mesh.obj, other.obj)" in refusal(capture)
    assert read(capture / "other.obj").meshes == [capture / "other.obj"]


@pytest.mark.parametrize(
    ("size", "cause"),
    [((1536, 256), "a strip of cube faces"), ((640, 480), "twice as wide"), ((64, 32), "the limits are 256")],
)
def test_a_picture_that_is_no_panorama_is_named(size, cause, capture):
    Image.new("RGB", size).save(capture / "panos" / "001.jpg")
    assert refusal(capture).startswith(f"{capture / 'panos' / '001.jpg'}: ") and cause in refusal(capture)


def test_a_picture_past_the_limit_is_refused_from_its_header(capture):
    path = capture / "panos" / "001.jpg"
    path.write_bytes(path.read_bytes().replace(struct.pack(">HH", 256, 512), struct.pack(">HH", 10_500, 21_000), 1))
    with pytest.warns(Image.DecompressionBombWarning):
        assert "the limit is 20480 x 10240" in refusal(capture)


def test_too_many_pictures_are_refused(capture):
    edit_poses(capture, lambda frames: frames.extend(frames * 400))
    assert "the limit is 1,000" in refusal(capture)


def test_too_many_faces_are_refused_before_they_are_read(tmp_path):
    header = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nelement face 30000000\nend_header\n"
    (tmp_path / "mesh.ply").write_text(header)
    with pytest.raises(InputError, match="30,000,000 faces; the limit is 20,000,000"):
        ply.prepare(tmp_path / "mesh.ply")


def test_a_long_video_is_thinned_along_its_moves(tmp_path):
    places = np.concatenate([np.zeros(900), np.linspace(0, 10, 400)])  # it stands still at first
    video = [shots.Shot(tmp_path / f"{n}.jpg", shots.pose_from(np.eye(3), (x, 0, 0))) for n, x in enumerate(places)]
    chosen, (note,) = shots.keyframes(video)
    assert np.allclose(np.diff([shot.pose[0, 3] for shot in chosen]), 10 / 149, atol=0.03)
    assert "150 of the video's 1,300 frames" in note


def zipped(capture, path, rename=lambda name: name):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in filter(lambda file: file.is_file(), capture.rglob("*")):
            archive.writestr(rename(file.relative_to(capture).as_posix()), file.read_bytes())
    return path


def test_a_zip_from_windows_or_macos_is_a_capture(capture, sample, tmp_path):
    path = zipped(capture, tmp_path / "Scan.ZIP", lambda name: f"My Scan/{name}".replace("/", "\\"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/My Scan/._mesh.obj", "resource fork")
    assert_shows_the_sample(read(path), panoramas(sample), sample)


@pytest.mark.parametrize("name", ["../escaped.txt", "a/../../escaped.txt", "..\\escaped.txt", "{}/escaped.txt"])
def test_a_zip_that_leads_outside_is_refused(name, capture, tmp_path):
    with zipfile.ZipFile(zipped(capture, tmp_path / "scan.zip"), "a") as archive:
        archive.writestr(name.format(tmp_path), "x")
    assert "leads out of the zip" in refusal(tmp_path / "scan.zip")
    assert not (tmp_path / "escaped.txt").exists()


def test_a_zip_that_is_too_large_or_cut_short_is_refused(capture, tmp_path, monkeypatch):
    path = zipped(capture, tmp_path / "scan.zip")
    with monkeypatch.context() as patch:
        patch.setattr(files, "MOST_UNZIPPED", 10**6)
        assert "the limit is" in refusal(path)
    cut_short(path)
    assert refusal(path).startswith(f"{path}: cannot be read as a zip")


def test_a_file_in_a_zip_is_named_by_the_zip(capture, tmp_path):
    (capture / "transforms.json").write_text(json.dumps({"frames": [{}]}))
    path = zipped(capture, tmp_path / "scan.zip")
    assert refusal(path).startswith(f"{path / 'transforms.json'}: ")


def test_an_e57_that_is_damaged_or_cut_short_says_so(written, tmp_path):
    folder = shutil.copytree(written["e57 spheres"][0], tmp_path / "capture")
    (folder / "scan.E57").write_bytes((folder / "scan.E57").read_bytes().replace(b'"Float">-', b'"Float">1'))
    assert "a checksum is wrong" in refusal(folder)
    cut_short(folder / "scan.E57")
    assert "scan.E57: was cut short" in refusal(folder)


@pytest.mark.parametrize("scaled", [False, True])
def test_e57_points_are_read_in_batches_as_they_were_written(scaled, tmp_path, monkeypatch):
    random = np.random.default_rng(3)
    points, colours = random.uniform(-29, 29, (30_001, 3)), random.integers(0, 256, (30_001, 3))
    points[::7] = np.nan
    view = View("scan", np.zeros(3), *np.diag([1.0, -1, 1]), None)
    write_e57(tmp_path / "a.e57", [view], "none", [(points, colours)], scaled)
    monkeypatch.setattr(e57, "BATCH", 4096)
    batches = e57.read_points(tmp_path / "a.e57", e57.read_tree(tmp_path / "a.e57").find("data3D/*"), 10**6)
    found, found_colours = map(np.concatenate, zip(*batches, strict=True))
    valid = np.isfinite(points[:, 0])
    assert np.allclose(found, points[valid], atol=1e-4)
    assert np.array_equal(found_colours, colours[valid])


@pytest.mark.parametrize("merged", [False, True])
def test_a_mesh_from_points_lies_on_the_room_faces_into_it_and_is_closed(merged, sample, tmp_path):
    far = np.array([500_000, 5_400_000, 300])
    views = [view._replace(place=view.place + far) for view in panoramas(sample)]
    scans = laser_scans(sample, 90_000)
    if merged:  # one cloud, whose origin is outside the room
        frames = [view.matrix("x forward") for view in panoramas(sample)]
        cloud = np.vstack([scan[0] @ frame[:3, :3].T + frame[:3, 3] for scan, frame in zip(scans, frames, strict=True)])
        views, scans = [View("all", far - 20, *np.diag([1.0, -1, 1]), None)], [(cloud + 20, np.ones_like(cloud))]
    write_e57(tmp_path / "a.e57", views, "none", scans)
    mesh, offset, _ = finish(mesh_from_points([tmp_path / "a.e57"], None))
    truth = join([sample.empty, sample.furniture])
    points, face = sample_surface(truth, 0.02)
    distance, nearest = KDTree(points).query(mesh.centres[::10] + offset - far)
    assert np.percentile(distance, 95) < 0.02
    assert (dot(mesh.normals[::10], truth.normals[face[nearest]]) > 0.8).mean() > 0.88
    for origin, camera in zip(positions(sample.cameras), sample.cameras, strict=True):
        seen, true = (
            Caster(m).cast(o, camera.all_rays(256)).distance
            for m, o in ((mesh, origin + far - offset), (truth, origin))
        )
        assert np.isclose(seen, true, atol=0.05).mean() > 0.97


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["table", "colmap text", "nerfstudio photos"])
def test_text_as_windows_saves_it_gives_the_same_pictures(name, encoding, written, sample, tmp_path):
    folder = shutil.copytree(written[name][0], tmp_path / "capture")
    picture, file = read(folder).cameras[0].path, folder / POSE_FILES[name]
    picture.rename(picture.with_stem("Küche"))
    file.write_text(file.read_text().replace(picture.name, "Küche.jpg", 1), encoding, newline="\r\n")
    assert read(folder).cameras[0].name == "Küche"
    assert_shows_the_sample(read(folder), written[name][1], sample)


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_that_does_not_say_how_its_names_are_encoded_loses_no_picture(encoding, capture, tmp_path):
    edit_poses(capture, lambda frames: frames[0].update(file_path="panos/Küche.jpg"))
    stand_in = "K" + "_" * len("ü".encode(encoding)) + "che"
    path = zipped(capture, tmp_path / "scan.zip", lambda name: name.replace("000", stand_in))
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), "Küche".encode(encoding)))
    assert [camera.name for camera in read(path).cameras] == ["Küche", "001", "002"] and not read(path).left_out


def test_colmaps_largest_model_is_read_and_the_other_named(written, tmp_path):
    folder = shutil.copytree(written["colmap text"][0], tmp_path / "capture")
    shutil.copytree(written["colmap"][0] / "sparse" / "0", folder / "sparse" / "1")
    small = folder / "sparse" / "0" / "images.txt"
    small.write_text(small.read_text().partition("shot 000.jpg")[0] + "shot 000.jpg\n\n")
    found = read(folder)
    assert (len(found.cameras), found.notes) == (3, ["other poses are not used: sparse/0/images.txt"])


def test_the_cameras_of_a_metashape_rig_are_posed_by_their_sensors_offsets(written, tmp_path):
    folder = shutil.copytree(written["metashape photos"][0], tmp_path / "capture")
    tree = ElementTree.parse(folder / "cameras.xml")
    master, slave = tree.findall(".//camera")[::7][:2]  # they stand apart
    first, second = (np.array(c.findtext("transform").split(), float).reshape(4, 4) for c in (master, slave))
    sensor, offset = copy.deepcopy(tree.find(".//sensor")), np.linalg.inv(first) @ second
    for tag, values in (("rotation", offset[:3, :3]), ("location", offset[:3, 3])):
        ElementTree.SubElement(sensor, tag).text = " ".join(map(str, values.ravel()))
    sensor.attrib |= {"id": "1", "master_id": "0"}
    tree.find(".//sensors").append(sensor)
    master.set("id", "0")
    slave.attrib |= {"sensor_id": "1", "master_id": "0"}
    slave.remove(slave.find("transform"))
    tree.write(folder / "cameras.xml")
    assert np.allclose([c.pose for c in read(folder).cameras], [v.matrix("gl") for v in written["metashape photos"][1]])


@pytest.mark.parametrize(("orientation", "turns"), [(6, 1), (8, 3)])
def test_a_photo_that_is_stored_on_its_side_shows_the_same(orientation, turns, written, tmp_path):
    folder = shutil.copytree(written["colmap photos"][0], tmp_path / "capture")
    upright, exif = read(folder).cameras[0], Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.rot90(np.asarray(Image.open(upright.path)), turns)).save(upright.path, exif=exif)
    stored, (y, x) = read(folder).cameras[0], np.mgrid[:240, :180]
    rays = stored.photos[0].lens.rays(x, y) @ stored.pose[:3, :3].T
    expected = upright.photos[0].lens.rays(y.T, x.T) @ upright.pose[:3, :3].T
    assert np.allclose(rays, np.rot90(expected, turns), atol=1e-4)


def test_a_panorama_that_is_stored_upside_down_is_named(capture):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 3
    Image.open(path := capture / "panos" / "001.jpg").rotate(180).save(path, exif=exif)
    assert refusal(capture).startswith(f"{path}: is stored turned by 180 degrees")


def test_a_photo_from_outside_the_capture_is_not_taken(written, tmp_path):
    folder = shutil.copytree(written["nerfstudio photos"][0], tmp_path / "capture")
    (folder / "images" / "3.jpg").rename(tmp_path / "private.jpg")
    edit_poses(folder, lambda frames: frames[3].update(file_path="../private.jpg"))
    assert "lies outside the capture's folder" in read(folder).left_out["private"]
    assert not read(tmp_path).left_out


@pytest.mark.parametrize("poses", ["sound", "damaged", "none"])
def test_panoramas_without_a_mesh_are_first_told_that_they_need_one(poses, capture):
    remove_mesh(capture)
    if poses == "damaged":
        cut_short(capture / "transforms.json")
    elif poses == "none":
        (capture / "transforms.json").unlink()
    assert all("a mesh of the same rooms is needed" in refusal(path) for path in (capture, capture / "panos/000.jpg"))
