"""People and pets, who are in one picture and not in the scan."""

import cv2
import numpy as np
from scipy.special import softmax

from ..geometry.mesh import Mesh, groups, lengths, unit
from ..geometry.planes import LEVEL, UP
from ..imaging.colour import log_colour
from ..imaging.filters import blur
from ..imaging.morphology import box_of, grown, touching
from ..segments.lift import Recognised
from ..segments.regions import MASK
from ..segments.vocabulary import Vocabulary
from ..views.crops import Crop, crop_toward, inset
from ..views.gbuffer import GBuffer
from .tally import Look
from .things import Thing

WITNESSES = 6  # of the nearest pictures
DIFFERENT = 0.2  # in log colour
TALL = 0.5  # metres of a person that show
MOVED = 0.4  # the same, for what is worth a crop
SMALLEST_MOVER = 0.2  # m²
ALIVE = 0.4  # the chance that a region is a person or a pet
SMALLEST = 60  # pixels


def find_people(mesh: Mesh, seen: Recognised, gbuffers: list[GBuffer], names: list[str]) -> list[Thing]:
    """Not those on a poster, in a mirror or outside a window, nor a statue, which other pictures show too."""
    if seen.living is None:
        return []
    own = seen.gbuffer
    shift = int((seen.living >= 0).sum(0).argmin())  # so that the seam parts nobody
    living = np.roll(seen.living, -shift, 1)
    count, parts = cv2.connectedComponents(grown(living >= 0, 2).view("u1"))
    others = _neighbours(own, gbuffers)
    people = []
    for whole in ((parts == number) & (living >= 0) for number in range(1, count)):
        if whole.sum() < SMALLEST:
            continue
        margin = max(8, round(np.sqrt(whole.sum()) / 4))
        box = box_of(whole, 2 * margin)
        rows, columns = np.mgrid[box]
        at, region = (rows, (columns + shift) % living.shape[1]), whole[box]
        rays = own.camera.rays(at[1], at[0], living.shape[1])
        points = own.camera.origin + rays * np.minimum(own.distance[at], 100)[..., None]
        feet = grown(region, 4) & (rows > np.percentile(rows[region], 85))
        footing = feet & (own.face[at] >= 0) & (mesh.normals[own.face[at], 2] > 0.5)
        if footing.sum() < 0.15 * feet.sum():
            continue
        place, name = np.median(points[footing], axis=0), names[np.bincount(living[whole]).argmax()]
        away = float(lengths(place - own.camera.origin))
        height = min(away * np.ptp(rows[region]) * np.pi / len(living), 2)
        # A small figure is a head behind something, with room to stand in, or else far off beyond a window sill.
        if (
            height < (TALL if name == "person" else TALL / 4)
            and not away + 0.5 < np.median(own.distance[at][region]) < np.inf
        ):
            continue
        difference = _difference(own.picture[at], points, ~grown(region, margin), others)
        compared, changed = np.isfinite(difference), np.isfinite(difference) & (difference > DIFFERENT)
        witnessed = compared[region].mean() > 0.3
        if witnessed and changed[region].sum() < 0.2 * compared[region].sum():
            continue
        tight = _cut_out(own.picture[at], region, changed | ~compared) if seen.boxed else region
        # What else has changed beside them is an arm that the crop cut off, a bag, or their shadow.
        loose = grown(region | touching(tight, grown(changed, 1) & grown(region, margin), 1), 3)
        corner = np.array([box[1].start + shift, box[0].start])
        outlines = [
            ((outline + corner + 0.5) / living.shape[1]).round(5).tolist() for outline in _outlines(loose, tight)
        ]
        people.append(
            Thing(
                name,
                removed=True,
                confidence=0.9 if witnessed else 0.7,
                reason=f"is in the picture {own.camera.name}, and not in the scan",
                centre=(place + UP * height / 2).round(4).tolist(),
                size=[0.5, 0.5, round(float(height), 2)],
                picture=own.camera.name,
                outlines=outlines,
            )
        )
    return people


def _neighbours(own: GBuffer, gbuffers: list[GBuffer]) -> list[GBuffer]:
    others = (gbuffer for gbuffer in gbuffers if gbuffer.camera is not own.camera)
    return sorted(others, key=lambda gbuffer: lengths(gbuffer.camera.origin - own.camera.origin))[:WITNESSES]


def crops_of_movers(mesh: Mesh, own: GBuffer, gbuffers: list[GBuffer]) -> list[Crop]:
    """Toward what stands on the floor in this panorama alone, and so may be a person or a pet."""
    face, distance = own.face[::4, ::4], own.distance[::4, ::4]
    points = own.coarse_points.reshape(*face.shape, 3)
    difference = _difference(own.picture[::4, ::4], points, face >= 0, _neighbours(own, gbuffers))
    changed = np.isfinite(difference) & (difference > MOVED) & (face >= 0)
    changed[own.last_sharp_row // 4 :] = changed[: len(face) // 4] = False
    pieces = cv2.connectedComponents(grown(grown(changed, -1), 1).view("u1"))[1]
    crops = []
    for cells in groups(pieces.ravel() - 1).values():
        if (on_floor := mesh.normals[face.flat[cells], 2] > LEVEL).sum() < 3:
            continue
        away = np.percentile(distance.flat[cells][on_floor], 10)
        pixel = away * np.pi / len(face)  # metres
        if len(cells) * pixel**2 > SMALLEST_MOVER and np.ptp(cells // face.shape[1]) * pixel > TALL:
            toward = unit(points.reshape(-1, 3)[cells] - own.camera.origin).mean(0)
            crops.append((len(cells), crop_toward(toward, float(np.clip(np.degrees(2.6 / away), 50, 100)))))
    return [crop for _, crop in sorted(crops, reverse=True)[:1]]


def living_in(gbuffer: GBuffer, looks: list[Look], vocabulary: Vocabulary) -> Recognised:
    """The people and pets among the regions of that panorama's crops."""
    living, shape = np.full(gbuffer.face.size, -1, "i2"), gbuffer.face.shape
    for look in looks:
        chances, regions = softmax(look.logits, axis=1) * (vocabulary.group == "person"), look.regions
        for number in np.flatnonzero((chances @ (vocabulary.fate > 0) > ALIVE) & (regions.quality > 0)):
            places = regions.crop.places(gbuffer.camera.all_rays(shape[1]).reshape(-1, 3))
            inside = np.flatnonzero(inset(places) > 0)
            x, y = (places[inside] * MASK).astype(int).clip(0, MASK - 1).T
            living[inside[regions.masks()[number, y, x]]] = chances[number].argmax()
    found = living.reshape(shape)
    return Recognised(gbuffer, found, (found >= 0).astype("f2"), found if (found >= 0).any() else None, boxed=False)


def _difference(picture: np.ndarray, points: np.ndarray, around: np.ndarray, others: list[GBuffer]) -> np.ndarray:
    """How unlike each pixel is to the likest picture of the same spot; inf where no other picture shows it."""
    mine, least = blur(log_colour(picture), 1), np.full(around.shape, np.inf, "f4")
    for other in others:
        at, distance = other.look_up(points.reshape(-1, 3))
        shows = (abs(distance - other.distance[at]) < 0.05 + 0.02 * distance).reshape(around.shape)
        if (shows & around).sum() > 20:
            apart = mine - blur(log_colour(other.picture[at].reshape(picture.shape)), 1)
            apart = abs(apart - np.median(apart[shows & around], axis=0)).max(-1)  # less the change of exposure
            np.minimum(least, apart, out=least, where=shows)
    return least


def _cut_out(picture: np.ndarray, box: np.ndarray, likely: np.ndarray) -> np.ndarray:
    if box.all():
        return box
    guess = np.where(box, np.where(likely, cv2.GC_PR_FGD, cv2.GC_PR_BGD), cv2.GC_BGD).astype("u1")
    cv2.setRNGSeed(0)
    cv2.grabCut(picture, guess, None, None, None, 2, cv2.GC_INIT_WITH_MASK)
    figure = guess == cv2.GC_PR_FGD
    return figure if figure.sum() > 0.1 * box.sum() else box


def _outlines(loose: np.ndarray, tight: np.ndarray) -> list[np.ndarray]:
    """The loose one, and then the tight ones."""
    found = (
        cv2.findContours(mask.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0] for mask in (loose, tight)
    )
    outer, inner = ([cv2.approxPolyDP(contour, 0.7, True)[:, 0] for contour in contours] for contours in found)
    return [outer[0] if len(outer) == 1 else cv2.convexHull(np.vstack(outer))[:, 0], *(o for o in inner if len(o) > 2)]
