"""The images of an E57 file: Matterport's and Leica's cube faces, other scanners' spheres, and plain photos."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from .. import e57
from ..camera import Photo
from ..files import Finder, listed
from ..lens import PINHOLE, SPHERE, Lens
from ..pictures import SUFFIXES
from ..shots import X_FORWARD, Poses, Shot, safe_name, sweep

KIND = "E57"
SAME_SPOT = 0.03  # metres


def claims(path: Path) -> bool:
    return path.suffix.lower() == ".e57" and any(
        _projected(image) is not None for image in e57.read_tree(path).iterfind("images2D/*")
    )


def _projected(image: Element) -> Element | None:
    """A "visual reference" has no projection."""
    found = (image.find(f"{kind}Representation") for kind in ("spherical", "pinhole", "cylindrical"))
    return next((node for node in found if node is not None), None)


def read(path: Path, _: Finder) -> Poses:
    root = e57.read_tree(path)
    scans = {scan.findtext("guid"): scan for scan in root.iterfind("data3D/*")}
    shots, spots = [], list[tuple[Path, list[tuple[Photo, np.ndarray]]]]()
    for image in root.iterfind("images2D/*"):
        if (node := _projected(image)) is None:
            continue
        scan = scans.get(image.findtext("associatedData3DGuid"), Element("none"))
        name = safe_name((scan.findtext("name") or image.findtext("name") or path.stem).strip())
        name = Path(name).stem if name.lower().endswith(SUFFIXES) else name
        named = path.with_name(name + (".jpg" if node.find("pngImage") is None else ".png"))
        photo, pose = _photo(path, node), e57.pose_of(image)
        if photo is None:
            shots.append(Shot(named, None, problem="it is cylindrical; export spherical or cube images"))
        elif photo.lens.model == SPHERE:
            pose = e57.pose_of(scan) if pose is None else pose
            shots.append(Shot(named, None if pose is None else pose @ X_FORWARD, photos=(photo,)))
        elif pose is None or not np.isfinite(pose).all():
            shots.append(Shot(named, pose, photos=(photo,)))
        elif faces := next((faces for _, faces in reversed(spots) if _same_spot(faces[0][1], pose)), None):
            faces.append((photo, pose))
        else:
            spots.append((named, [(photo, pose)]))
    spheres = [shot.pose for shot in shots if shot.pose is not None]
    shots += [sweep(named, faces) for named, faces in spots if not any(_same_spot(faces[0][1], s) for s in spheres)]
    plain = [image.findtext("name") or "unnamed" for image in root.iterfind("images2D/*") if _projected(image) is None]
    notes = [f"pictures in {path.name} that have no lens are not used: {listed(plain)}"] * bool(plain)
    return Poses(KIND, shots, complete=True, notes=notes)


def _same_spot(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.linalg.norm(a[:3, 3] - b[:3, 3]) < SAME_SPOT)


def _photo(path: Path, node: Element) -> Photo | None:
    if node.tag.startswith("cylindrical"):
        return None
    blob = {child.tag: child for child in node}["jpegImage" if node.find("pngImage") is None else "pngImage"]
    size = int(e57.number(node, "imageWidth")), int(e57.number(node, "imageHeight"))
    wide, high = e57.number(node, "pixelWidth"), e57.number(node, "pixelHeight")
    if node.tag.startswith("spherical"):
        # A pixel's size is in radians. Where it is left at 0, or cannot be that, the picture is the whole sphere.
        stated = 0 < wide * size[0] < 6.3 and 0 < high * size[1] < 3.15
        focal = (1 / wide, 1 / high) if stated else (size[0] / (2 * np.pi), size[1] / np.pi)
        lens = Lens(SPHERE, size, focal, (size[0] / 2, size[1] / 2))
    else:
        length, centre = e57.number(node, "focalLength"), [e57.number(node, f"principalPoint{a}") for a in "XY"]
        lens = Lens(PINHOLE, size, (length / wide, length / high), (centre[0], centre[1]))
    return Photo(path, lens, span=(int(blob.attrib["fileOffset"]), int(blob.attrib["length"])))
