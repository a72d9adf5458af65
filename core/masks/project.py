"""Project the furniture back into a picture, and snap it to the picture's own edges."""

import cv2
import numpy as np

from ..capture.pictures import nearest_sized, read_coverage
from ..geometry.mesh import Mesh, dot, grid_cells, lengths
from ..geometry.nearby import Nearby, bounds
from ..geometry.planes import LEVEL
from ..geometry.rays import Caster
from ..imaging.morphology import box_of, round_grown, touching
from ..views.gbuffer import GBuffer

WIDTH = 2048  # masks are worked out no larger
COARSE = 512  # the width at which the furniture is first looked for
REACH = 0.22  # metres that a leaf or a leg may stick out of the scanned furniture
LONGEST_REFLECTION = 2.0  # metres; from further off it is too blurred to notice
TILE = 64  # pixels that share one colour model


def furniture_distance(building: Caster, furniture: Caster, spots: Nearby, seen: GBuffer, width: int) -> np.ndarray:
    """(width / 2, width) how far off the furniture is where it stands before the building; else inf.

    `seen` is a gbuffer of the building, and `spots` lie on the furniture. Only outlines get a ray for each pixel.
    """
    camera, small = seen.camera, min(width, COARSE)
    square = np.ones((3, 3), "u1")
    nearest, furthest = (nearest_sized(end(seen.distance, square), small) for end in (cv2.erode, cv2.dilate))
    coarse = furniture.cast(camera.origin, camera.all_rays(small)).distance
    near = coarse < furthest + 0.1
    # A thin leg may pass between the coarse rays.
    points = spots.within(bounds(seen.coarse_points, 1))
    at = camera.nearest_pixels(points, small)
    near[at] |= lengths(points - camera.origin.astype("f4")) < furthest[at] + 0.1
    solid = nearest_sized(round_grown(coarse < nearest - 0.02, -1).view("u1"), width) > 0
    asked, real = nearest_sized(round_grown(near, 2).view("u1"), width) > 0, read_coverage(camera, width)
    if real is not None:
        solid, asked = solid & real, asked & real
    distance = np.full(solid.shape, np.inf, "f4")
    cv2.copyTo(nearest_sized(coarse, width), solid.view("u1"), distance)
    y, x = np.divmod(np.flatnonzero(asked & ~solid), width)
    rays = camera.rays(x, y, width)
    found, at = furniture.cast(camera.origin, rays).distance, (y * small // width, x * small // width)
    clear = found < nearest[at] - 0.02
    unsure = np.flatnonzero(np.isfinite(found) & ~clear)
    clear[unsure] = found[unsure] < building.cast(camera.origin, rays[unsure]).distance + 0.03
    distance[y[clear], x[clear]] = found[clear]
    return distance


def spots_on(furniture: Mesh) -> Nearby:
    return Nearby(furniture.centres[grid_cells(furniture.centres, 0.06)[0]].astype("f4"))


def metres_outside(mask: np.ndarray, distance: np.ndarray, reach: float) -> np.ndarray:
    """How far each pixel is from the mask, at the `distance` of the mask's nearest pixel; may be inf beyond `reach`."""
    height, width = mask.shape
    metres = np.full(mask.shape, np.inf, "f4")
    if not mask.any():
        return metres
    # Toward the poles a pixel is narrower than it is high; this takes a mean of the two.
    angle = np.sqrt(np.sin((np.arange(height, dtype="f4") + 0.5) * np.float32(np.pi / height))) * np.float32(
        np.pi / height
    )
    masked = np.flatnonzero(mask.any(1))
    least = (abs(np.arange(height, dtype="f4")[:, None] - masked.astype("f4")) * distance.min(1)[masked]).min(1) * angle
    rows = box_of(least[:, None] < 1.1 * reach)[0]
    pad = width // 16
    wide, depths = (np.pad(layer[rows], ((0, 0), (pad, pad)), "wrap") for layer in (mask, distance))
    pixels, source = cv2.distanceTransformWithLabels((~wide).view("u1"), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    metres[rows] = (
        pixels[:, pad:-pad] * np.append(np.float32(0), depths[wide]).take(source[:, pad:-pad]) * angle[rows, None]
    )
    return metres


def enveloped(envelopes: Caster, seen: GBuffer) -> np.ndarray:
    """At the gbuffer's size, the pixels that look into an envelope before they meet the building."""
    width = seen.face.shape[1]
    rays = seen.camera.all_rays(min(width, COARSE))
    face, distance = envelopes.cast(seen.camera.origin, rays)
    # One that holds the camera would hide everything.
    distance[dot(np.pad(envelopes.mesh.normals.astype("f4"), ((0, 1), (0, 0)))[face], rays) > 0] = np.inf
    return nearest_sized(distance, width) < seen.distance


def mirrored(furniture: Caster, building: Caster, seen: GBuffer) -> np.ndarray:
    """At a quarter of the gbuffer's size, the pixels in which a glossy floor would mirror the furniture."""
    face, width = seen.face[::4, ::4], seen.face.shape[1]
    y, x = np.nonzero(np.append(building.mesh.normals[:, 2] > LEVEL, False)[face])
    rays, found = seen.camera.rays(4 * x, 4 * y, width), np.zeros(face.shape, bool)
    points, rays = seen.camera.origin + 0.98 * rays * seen.distance[4 * y, 4 * x, None], rays * [1, 1, -1]
    distance = furniture.cast(points, rays, LONGEST_REFLECTION).distance
    hit = np.isfinite(distance)
    found[y[hit], x[hit]] = ~building.blocks(points[hit], rays[hit], distance[hit])
    return found


def in_front(furniture: np.ndarray, building: np.ndarray) -> np.ndarray:
    """The pixels beside the furniture in which the building is the nearer of the two. Both are distances."""
    beside = cv2.erode(furniture, np.ones((15, 15), "u1"))
    return np.isfinite(beside) & (building < beside - 0.1) & np.isinf(furniture)


def snapped(
    picture: np.ndarray,
    distance: np.ndarray,
    error: float,
    given: np.ndarray | None,
    bare: np.ndarray,
    near: np.ndarray,
    front: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The tight mask, and the loose one, which is always redrawn.

    The mask may spread only over `bare` pixels, which show a large plane, and that are `near` the furniture.
    Over what is in `front` of the furniture it spreads only by colour. `given` is the user's mask.
    """
    projected = np.isfinite(distance)
    if not projected.any():
        return projected, projected
    outside = metres_outside(projected, distance, REACH if given is None else 2 * REACH)
    pixel = max(1, round(len(projected) / 1024))
    if given is None:
        core, zone = round_grown(projected, -2 * pixel), near | projected | front
        prior = np.where(
            projected, 2.0, np.where(front, -4.2, np.where(bare, -2.2 - 8 * np.minimum(outside, 0.15), -9))
        ).astype("f4")
        beyond = round_grown(front, 4 * pixel) & ~round_grown(projected, 14 * pixel)
        likely = _by_colour(picture, core, (outside > 0.6 * REACH) | beyond, zone & ~core, prior)
        tight = touching(projected, (core | likely) & zone, 2)
        return tight, round_grown(tight, 2 * pixel) | (
            (outside <= np.where(bare, 0.7 * error, 0.4 * error)) & ~front
        ) | projected
    given = touching(projected, given & (outside < 2 * REACH), 2)
    missed = projected & round_grown(round_grown(projected & ~round_grown(given, 6 * pixel), -pixel), 9 * pixel)
    agreed = (given & projected) | missed
    # Where the two outlines part by more than the scan can err, it is the user's that is off.
    rim = projected & ~round_grown(projected, -1) & ~missed
    apart = (
        ((projected & ~given & ~missed).sum() + 0.5 * (given & ~projected & (outside < 3 * error)).sum())
        / (rim.sum() + 1)
        * np.median(distance[projected])
        * np.pi
        / len(rim)
    )
    prior = np.where(projected if apart > 0.4 * error else given, 1.5, -1.5).astype("f4")
    tight = agreed | _by_colour(
        picture, round_grown(agreed, -pixel), ~round_grown(given | projected, pixel), given ^ projected, prior
    )
    return tight, round_grown(tight | given, 2 * pixel) | projected


def _by_colour(
    picture: np.ndarray, inside: np.ndarray, outside: np.ndarray, open_: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Which open pixels have a colour of the `inside` near them, not of the `outside`. `prior` is in log odds."""
    chosen, all_bins = np.zeros(open_.shape, bool), _bins(picture)
    for top in range(0, len(open_), TILE):
        for left in np.unique(np.flatnonzero(open_[top : top + TILE].any(0)) // TILE * TILE):
            tile = slice(top, top + TILE), slice(left, left + TILE)
            around = slice(max(top - TILE, 0), top + 2 * TILE, 2), slice(max(left - TILE, 0), left + 2 * TILE, 2)
            bins = all_bins[around]
            ours, theirs = (_histogram(bins[where[around]]) for where in (inside, outside))
            odds = np.log((ours + 2e-4) / (theirs + 2e-4)).astype("f4").take(all_bins[tile])
            chosen[tile] = open_[tile] & (cv2.blur(odds, (2, 2)) + prior[tile] > 0)
    return chosen


def _bins(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(pixels)
    return (red & 0xF0).astype("u2") << 4 | (green & 0xF0 | blue >> 4)


def _histogram(bins: np.ndarray) -> np.ndarray:
    """Smoothed along the grey axis, so that a colour counts when a little darker or lighter."""
    shares = np.bincount(bins, minlength=4096) / max(len(bins), 1)
    around = np.concatenate([shares[-0x111:], shares, shares[:0x111]])
    return 0.6 * shares + 0.2 * (around[:4096] + around[-4096:])
