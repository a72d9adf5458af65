"""A top view of each storey, as SVG: the empty floor and its walls, the cameras, and what was removed."""

import base64
from html import escape

import cv2
import numpy as np

from ..capture.camera import Camera, positions
from ..edit.decisions import verdict
from ..geometry.mesh import Mesh, groups
from ..geometry.planes import wall_heading
from ..geometry.rays import Caster
from ..labels.things import Thing
from ..texture.atlas import Atlas

SIDE = 900  # pixels along the longer side
STOREY = 1.2  # metres; a larger gap between the cameras' heights parts two storeys
DEEPEST = 2.4  # metres below the cameras that still belong to their storey


def draw_plans(
    building: Caster, atlas: Atlas, cameras: list[Camera], things: list[Thing], points: dict[int, np.ndarray]
) -> list[str]:
    """Lowest first. `points` are (N, 3) on each object. A camera links to `#picture-` and its place in the list."""
    heading, eyes = wall_heading(building.mesh), positions(cameras)
    axes = np.array([[np.cos(heading), np.sin(heading), 0], [np.sin(heading), -np.cos(heading), 0]])  # y runs down
    flat = building.mesh.vertices @ axes.T
    low, size = flat.min(0) - 0.3, np.ptp(flat, axis=0) + 0.6
    scale = SIDE / size.max()
    width, height = np.ceil(size * scale).astype(int)

    def listed(points: np.ndarray) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in (points @ axes.T - low) * scale)

    order = np.argsort(eyes[:, 2])
    storey = np.cumsum(np.diff(eyes[order, 2], prepend=eyes[order[0], 2]) > STOREY)
    storeys = [order[members] for members in groups(storey).values()]
    levels = np.array([np.median(eyes[members, 2]) for members in storeys])
    grid = (np.moveaxis(np.indices((height, width))[::-1], 0, -1) / scale + low) @ axes
    plans = []
    for number, (members, level) in enumerate(zip(storeys, levels, strict=True)):
        floor = _from_above(building, atlas, grid + np.array([0, 0, level]))
        walls = "".join(f"M{listed(ends)}" for ends in _section(building.mesh, level))
        parts = [f'<image width="{width}" height="{height}" href="{floor}"/><path class="walls" d="{walls}"/>']
        for n, thing in enumerate(things):
            if verdict(thing) != "keep" and n in points and abs(levels - 0.5 - thing.centre[2]).argmin() == number:
                hull = points[n][cv2.convexHull(points[n][:, :2].astype("f4"), returnPoints=False).ravel()]
                title = f"<title>{escape(thing.title)} {n}</title>"
                parts.append(
                    f'<a href="#object-{n}"><polygon class="{verdict(thing)}" points="{listed(hull)}"/>{title}</a>'
                )
        for n in members:
            x, y = listed(eyes[n, None]).split(",")
            name = escape(cameras[n].name)
            parts.append(
                f'<a href="#picture-{n}" class="camera"><circle cx="{x}" cy="{y}" r="7"/>'
                f'<text x="{x}" y="{y}" dx="10" dy="5">{name if len(name) < 9 else ""}</text>'
                f"<title>{name}</title></a>"
            )
        plans.append(f'<svg class="plan" viewBox="0 0 {width} {height}">{"".join(parts)}</svg>')
    return plans


def _from_above(building: Caster, atlas: Atlas, eyes: np.ndarray) -> str:
    """A JPEG, as a data address."""
    face, weights = building.locate(eyes, np.array([0, 0, -1]))
    depth = eyes[..., 2] - (weights * building.mesh.corners[face, :, 2]).sum(-1)
    shown = (face >= 0) & (depth < DEEPEST) & (building.mesh.normals[face, 2] > 0)
    picture = np.full((*face.shape, 3), 255, "u1")
    for number, page in enumerate(atlas.pages):
        mine = shown & (atlas.page[face] == number)
        uvs = np.einsum("nk,nkc->nc", weights[mine], atlas.uvs[face[mine]]).clip(0, 0.99999)
        x, y = (uvs * page.shape[1::-1]).astype(int).T
        picture[mine] = page[y, x, ::-1]
    encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
    return f"data:image/jpeg;base64,{base64.b64encode(encoded).decode()}"


def _section(mesh: Mesh, level: float) -> np.ndarray:
    """(N, 2, 3) where the faces cross that height."""
    start, end = mesh.corners, np.roll(mesh.corners, 1, 1)
    crosses = (start[..., 2] > level) != (end[..., 2] > level)
    start, end = start[crosses], end[crosses]
    return (start + (end - start) * ((level - start[:, 2]) / (end - start)[:, 2])[:, None]).reshape(-1, 2, 3)


def best_sight(building: Caster, cameras: list[Camera], points: np.ndarray) -> tuple[int, list[float]]:
    """The picture that shows the points best, and where: x, y and radius, as shares of its width."""
    points, eyes = points[:: len(points) // 100 + 1], positions(cameras)
    distance = np.linalg.norm(eyes[:, None] - points, axis=-1)
    near = np.argsort(distance[:, 0], kind="stable")[:30]
    worth = (building.sees(eyes[near, None], points, 0.15) + 1e-3) / np.maximum(distance[near], 1.5)
    number = int(near[worth.sum(1).argmax()])
    x, y = cameras[number].pixels(points.mean(0)[None], 1000)
    radius = np.arctan2(np.linalg.norm(points - points.mean(0), axis=1).max(), distance[number].mean()) / (2 * np.pi)
    return number, [round(float(share), 4) for share in (x[0] / 1000, y[0] / 1000, radius)]
