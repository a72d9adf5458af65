"""Light maps: soft shadows from the lamps and windows, plus occluded ambient light."""

import cv2
import numpy as np

from ..geometry.mesh import dot, lengths, unit
from ..geometry.rays import Caster
from .building import Light
from .shapes import Patch

AMBIENT = np.array([0.48, 0.47, 0.45], "f4")  # stands in for all bounced light
AMBIENT_REACH = 0.9  # metres within which a surface darkens its neighbour
LIFT = 0.02  # metres off the surface: clear of skirting, which would otherwise blacken the wall above it
TILE = 3  # each texel of a 3 x 3 tile takes different samples, and a blur of that size pools them
LIGHT_RAYS, AMBIENT_RAYS = 4, 8  # a texel


def light_maps(patches: list[Patch], caster: Caster, lights: list[Light], step: float) -> list[np.ndarray]:
    """For each patch, (rows, columns, 3) light at the centres of cells about `step` metres wide."""
    grids = [_texels(patch, step) for patch in patches]
    points, normals, phases = (
        np.concatenate([grid[n].reshape(-1, grid[n].shape[-1]) for grid in grids]) for n in range(3)
    )
    light = light_at(caster, points, normals, phases, lights)
    shapes = [grid[0].shape for grid in grids]
    parts = np.split(light, np.cumsum([rows * columns for rows, columns, _ in shapes])[:-1])
    return [cv2.blur(part.reshape(shape), (TILE, TILE)) for part, shape in zip(parts, shapes, strict=True)]


def light_at(
    caster: Caster, points: np.ndarray, normals: np.ndarray, phases: np.ndarray, lights: list[Light]
) -> np.ndarray:
    """(N, 3) It is noisy until neighbours of all TILE² (N, 1) `phases` are pooled."""
    points, normals = (points + LIFT * normals).astype("f4"), normals.astype("f4")
    light = AMBIENT * _openness(caster, points, normals, phases)[:, None]
    for source in lights:
        light += source.power * _direct(caster, points, normals, phases, source)[:, None]
    return light


def _texels(patch: Patch, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(rows, columns, 3) points and normals, and (rows, columns, 1) each texel's place in its tile."""
    us, vs = (np.linspace(0, end, max(TILE, round(end / step)) + 1) for end in (patch.us[-1], patch.vs[-1]))
    corners = patch.at(us, vs)
    normals = unit(np.cross(corners[1:, 1:] - corners[:-1, :-1], corners[1:, :-1] - corners[:-1, 1:]))
    row, column = np.arange(len(vs) - 1)[:, None] % TILE, np.arange(len(us) - 1) % TILE
    return patch.at((us[1:] + us[:-1]) / 2, (vs[1:] + vs[:-1]) / 2), normals, (row * TILE + column)[..., None]


def _pattern(rays: int) -> np.ndarray:
    """(TILE², rays, 2) a Fibonacci lattice on the unit square, dealt out among a tile's texels."""
    index = np.arange(rays * TILE**2).reshape(rays, -1).T
    return np.stack([(index + 0.5) / index.size, index * 0.6180339887 % 1], -1).astype("f4")


def _direct(caster: Caster, points: np.ndarray, normals: np.ndarray, phases: np.ndarray, light: Light) -> np.ndarray:
    to_centre = (light.centre - points).astype("f4")
    distance, direction = lengths(to_centre), unit(to_centre)
    # The constant softens the inverse square close to a source, as a tone-mapped photograph does.
    strength = np.maximum(dot(direction, normals), 0) / (distance**2 + 3)
    if not light.all_round:
        strength *= np.maximum(-direction @ unit(np.cross(*light.edges)), 0)
    facing = np.flatnonzero(strength > 0)
    targets = (light.centre + (_pattern(LIGHT_RAYS) - 0.5) @ light.edges).astype("f4")
    strength[facing] *= caster.sees(points[facing, None], targets[phases[facing, 0]]).mean(1)
    return strength


def _openness(caster: Caster, points: np.ndarray, normals: np.ndarray, phases: np.ndarray) -> np.ndarray:
    height, turn = _pattern(AMBIENT_RAYS).transpose(2, 0, 1)
    z, angle = 1 - 2 * height, 2 * np.pi * turn
    sphere = np.stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z], -1)
    # A point on the unit sphere, added to the normal, gives a cosine-weighted direction.
    directions = unit(normals[:, None] + 0.98 * sphere[phases[:, 0]])
    reach = np.minimum(caster.cast(points[:, None], directions).distance / AMBIENT_REACH, 1)
    return 0.15 + 0.85 * reach.mean(1)
