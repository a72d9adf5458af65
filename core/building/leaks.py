"""Find where a camera would look out of the building once the furniture is gone, and which plane should stop it."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.free_space import ASKED, FreeSpace
from ..geometry.mesh import Mesh, dot, groups, sample_surface, unit
from ..geometry.planes import Plane
from ..geometry.rays import Caster

SPACING = 0.03  # metres between the points on the furniture that are looked through
POINTS_PER_CAMERA = 3300  # in a large building, they are thinned to so many
REACH = 1.0  # metres from a plane's edge


def find_leaks(
    mesh: Mesh, plane_of_face: np.ndarray, planes: dict[int, Plane], furniture: Mesh, free_space: FreeSpace
) -> dict[int, np.ndarray]:
    """For some of `planes`, the (N, 3) points that each has to cover as well."""
    eyes, rays, limits = _leaking_rays(Caster(mesh), furniture, free_space)
    best, chosen, points = np.full(len(rays), np.inf), np.full(len(rays), -1), np.zeros((len(rays), 3))
    for label, faces in groups(plane_of_face).items() if len(rays) else ():
        if label not in planes:
            continue
        plane, corners = planes[label], mesh.corners[faces].reshape(-1, 3)
        along = plane.height(eyes) / np.maximum(-rays @ plane.normal, 1e-6)
        hits = eyes + rays * along[:, None]
        near = ((hits > corners.min(0) - REACH) & (hits < corners.max(0) + REACH)).all(1)
        near = np.flatnonzero(near & (along > limits[:, 0] - 0.1) & (along < limits[:, 1] + 0.02))
        if not len(near):
            continue
        tree = KDTree(sample_surface(mesh.select(faces), 0.08)[0])
        # The first plane that a ray meets closes a room; one that was seen close by is the surer.
        cost = along[near] + 2 * tree.query(hits[near], distance_upper_bound=REACH)[0]
        better = cost < best[near]
        better[better] = ~free_space.saw_through(plane, hits[near[better]], leeway=0.2)
        near = near[better]
        best[near], chosen[near], points[near] = cost[better], label, hits[near]
    return {label: points[mine] for label, mine in groups(chosen).items() if len(mine) > 3}


def _leaking_rays(building: Caster, furniture: Mesh, free_space: FreeSpace) -> tuple[np.ndarray, ...]:
    """Origins, unit directions, and (N, 2) how far off the furniture and the first back face are."""
    most = max(100_000, POINTS_PER_CAMERA * len(free_space.origins))
    points = sample_surface(furniture, max(SPACING, np.sqrt(furniture.areas.sum() / most)))[0]
    points = points[:: len(points) // most + 1]
    found = [(np.empty((0, 3)), np.empty((0, 3)), np.empty((0, 2)))]
    asked = range(1, min(ASKED // 2, len(free_space.origins)) + 1)
    for nearest in KDTree(free_space.origins).query(points, asked)[1].T:
        eyes = free_space.origins[nearest]
        rays = unit(points - eyes)
        face, far = building.cast(eyes, rays)
        leaks = np.flatnonzero((face < 0) | (dot(building.mesh.normals[face], rays) > 0))
        hit, near = free_space.scan.cast(eyes[leaks], rays[leaks])
        # A back face within the furniture is a scrap of it, which no plane can mend.
        hidden = (hit >= free_space.first_removed) & (far[leaks] > near + 0.25)
        found.append((eyes[leaks[hidden]], rays[leaks[hidden]], np.stack([near, far[leaks]], 1)[hidden]))
    return tuple(np.concatenate(lists) for lists in zip(*found, strict=True))
