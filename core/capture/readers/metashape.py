"""Agisoft Metashape's camera XML."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from ...errors import InputError
from ..files import Finder, listed, read_text
from ..lens import FISHEYE, PINHOLE, Lens
from ..shots import CV, Poses, Shot, inverted, pose_from

KIND = "Metashape XML"
# The distortion's keys, in OpenCV's order. Metashape's p1 and p2 are OpenCV's p2 and p1.
MODELS = {"frame": (PINHOLE, "k1 k2 p2 p1 k3"), "fisheye": (FISHEYE, "k1 k2 k3 k4")}
MODELS["equidistant_fisheye"] = MODELS["fisheye"]


def claims(path: Path) -> bool:
    if path.suffix.lower() != ".xml":
        return False
    start = read_text(path, most=4000)
    return "<document" in start and "<chunk" in start


def read(path: Path, pictures: Finder) -> Poses:
    chunks = ElementTree.parse(path).iter("chunk")
    chunk, *others = sorted(chunks, key=lambda chunk: -len(chunk.findall(".//camera/transform")))
    sensors = {sensor.get("id"): sensor for sensor in chunk.iterfind("sensors/sensor")}
    components = {node.get("id"): node.find("transform") for node in chunk.iterfind("components/component")}
    cameras = chunk.findall("cameras//camera")
    by_id = {camera.get("id"): camera for camera in cameras if camera.get("id")}
    parents = {
        child: camera for camera in cameras for child in camera.iterfind("camera")
    }  # as older versions nest them
    shots = []
    for camera in cameras:
        if camera.get("enabled") in ("false", "0") or camera.get("type") == "keyframe":
            continue
        # Of a rig's cameras only the master may have a transform. The others lie at their sensors' offsets from it.
        master = by_id.get(camera.get("master_id", ""), parents.get(camera, camera))
        posed = master if camera.find("transform") is None else camera
        picture, matrix = pictures.find(camera.attrib["label"], path.parent), posed.findtext("transform")
        if matrix is None:  # it was not aligned
            shots.append(Shot(picture, None))
            continue
        sensor, own = sensors[camera.get("sensor_id")], components.get(posed.get("component_id"))
        pose = _to_world(chunk.find("transform") if own is None else own) @ _numbers(matrix).reshape(4, 4)
        if posed is not camera:
            pose = pose @ inverted(_offset(sensors[posed.get("sensor_id")])) @ _offset(sensor)
        shots.append(Shot(picture, pose @ CV, _lens(sensor, path)))
    unused = listed(other.get("label", "one without a name") for other in others)
    return Poses(KIND, shots, to_scale=False, notes=[f"smaller chunks are not used: {unused}"] * bool(others))


def _offset(sensor: Element) -> np.ndarray:
    """(4, 4) from its frame to its rig's."""
    turn = _numbers(sensor.findtext("rotation", "1 0 0 0 1 0 0 0 1")).reshape(3, 3)
    return pose_from(turn, _numbers(sensor.findtext("location", "0")))


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(), float)


def _to_world(transform: Element | None) -> np.ndarray:
    if transform is None:
        return np.eye(4)
    turn = _numbers(transform.findtext("rotation", "1 0 0 0 1 0 0 0 1")).reshape(3, 3)
    return pose_from(turn * float(transform.findtext("scale", "1")), _numbers(transform.findtext("translation", "0")))


def _lens(sensor: Element, path: Path) -> Lens | None:
    name = sensor.get("type", "frame")
    if name == "spherical":
        return None
    if name not in MODELS:
        raise InputError(f"{path}: the camera type {name!r} is not supported; undistort the pictures first")
    calibrations = sorted(sensor.iterfind("calibration"), key=lambda node: node.get("class") != "adjusted")
    if not calibrations:
        raise InputError(f"{path}: the sensor {sensor.get('label')!r} has no calibration")
    facts = {node.tag: node.text or "0" for node in calibrations[0]}
    width, height = (int(next(sensor.iter("resolution"), sensor).attrib[side]) for side in ("width", "height"))
    focal, (model, keys) = float(facts["f"]), MODELS[name]
    b1, cx, cy, *distortion = (float(facts.get(key, 0)) for key in f"b1 cx cy {keys}".split())
    return Lens(model, (width, height), (focal + b1, focal), (width / 2 + cx, height / 2 + cy), tuple(distortion))
