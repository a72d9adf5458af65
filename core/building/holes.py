"""Close the holes in what stays as it was scanned, such as where furniture touched a fixture."""

from collections import defaultdict

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..geometry.free_space import FreeSpace
from ..geometry.grid import triangulate
from ..geometry.mesh import Mesh, join, lengths, sample_surface, unit
from ..geometry.planes import Plane
from ..geometry.rays import Caster
from ..slices import Work, each

WIDEST_TEAR = 0.6  # metres; a wider one is closed only where no camera saw through
TORN = 0.02  # metres from a hole's rim to the furniture that left it


def cap_holes(detail: Mesh, built: Mesh, furniture: Mesh, free_space: FreeSpace) -> Work[Mesh]:
    """Lids for the holes that furniture left, and for those through which a camera would see a back face."""
    rings, touched = [detail.vertices[loop] for loop in _open_loops(detail)], KDTree(furniture.vertices)
    torn = [np.ptp(ring, axis=0).max() < WIDEST_TEAR and (touched.query(ring)[0] < TORN).mean() > 0.8 for ring in rings]
    lids = yield from each(lambda n: _lid(rings[n], None if torn[n] else free_space), range(len(rings)))
    made = [number for number, lid in enumerate(lids) if lid]
    caps = [lid for lid in lids if lid]
    return _those_needed(join([detail, built]), caps, np.array(torn, bool)[made], free_space.origins)


def _lid(ring: np.ndarray, free_space: FreeSpace | None) -> Mesh | None:
    centre = ring.mean(0)
    vector = np.cross(ring - centre, np.roll(ring, -1, 0) - centre).sum(0) / 2
    if (area := float(lengths(vector))) < 1e-5:
        return None
    flattest = np.linalg.eigh((ring - centre).T @ (ring - centre))[1][:, 0]
    normal = flattest * np.sign(flattest @ vector) if abs(flattest @ vector) > 0.8 * area else unit(vector)
    plane = Plane(normal, float(normal @ centre))
    if np.ptp(plane.height(ring)) > min(0.8, 0.05 + 0.6 * np.sqrt(area)):
        return None
    cap = _cap(ring, plane)
    if free_space and area > 0.01 and len(cap.faces):
        points = sample_surface(cap, max(np.sqrt(area) / 12, 0.03))[0]
        if free_space.holds(points).mean() > 0.25:
            return None
    return cap


def _open_loops(mesh: Mesh) -> list[list[int]]:
    """Vertex loops along open edges, in the order that a face closing them would have."""
    onward = defaultdict(list)
    for start, end in mesh.edges[mesh.open_edges().ravel()].tolist():
        onward[end].append(start)
    loops = []
    for first in list(onward):
        path, position = [first], {first: 0}
        while onward[path[-1]]:
            vertex = onward[path[-1]].pop()
            if vertex in position:
                loops.append(path[position[vertex] :])
                for passed in loops[-1][1:]:
                    del position[passed]
                del path[position[vertex] + 1 :]
            else:
                position[vertex] = len(path)
                path.append(vertex)
    return [loop for loop in loops if len(loop) > 2]


def _cap(ring: np.ndarray, plane: Plane) -> Mesh:
    flat = plane.flatten(ring)
    area = shapely.make_valid(shapely.Polygon(flat), method="structure", keep_collapsed=False)
    return Mesh(ring, KDTree(flat).query(triangulate(area))[1].reshape(-1, 3))


def _those_needed(mesh: Mesh, caps: list[Mesh], torn: np.ndarray, origins: np.ndarray) -> Mesh:
    """The caps that stop a camera from seeing a back face, or into a `torn` hole. The rest would be clutter."""
    joined = join(caps)
    if not len(joined.faces):
        return joined
    points, face = sample_surface(joined, 0.05)
    cap = np.repeat(np.arange(len(caps)), [len(c.faces) for c in caps])
    caster, leaking = Caster(mesh), np.zeros(len(points), bool)
    for nearest in KDTree(origins).query(points, range(1, min(6, len(origins)) + 1))[1].T:
        sight = points - origins[nearest]
        hits = caster.cast(origins[nearest], sight)
        wrong = (hits.face >= 0) & ((mesh.normals[hits.face] * sight).sum(1) > 0)
        leaking |= (wrong | torn[cap[face]]) & (hits.distance > 0.999) & ((joined.normals[face] * sight).sum(1) < 0)
    share = np.bincount(cap[face], leaking, len(caps)) / np.bincount(cap[face], minlength=len(caps)).clip(1)
    return joined.select(share[cap] > 0.15)
