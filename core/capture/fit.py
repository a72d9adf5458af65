"""How well a picture fits the mesh: the correlation of its edges with those that the mesh shows from its pose."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.rays import Caster
from .camera import Camera
from .lens import SPHERE
from .pictures import read_coverage, read_panorama, read_photo

WIDTH = 256  # of a panorama
PHOTO_SIDE = 56  # which gives a usual photo about the same pixels a degree
PEAK = 4  # pixels either way that still belong to a correlation's peak
LEAST = 0.08  # pictures of other places score about 0.03, and well posed ones 0.2 to 0.6
SURE = 0.3
DOUBTFUL = 0.35
STEP = 0.12  # metres by which a doubtful camera is moved, to see whether it fits better there


@dataclass(frozen=True, eq=False)
class Probe:
    """A picture made small, and what is needed to compare it with the mesh from any pose."""

    picture: np.ndarray  # (H, W, 3)
    rays: np.ndarray  # (H, W, 3) in the camera's frame
    weights: np.ndarray  # (H, W, 1) 0 at the poles and where it has no pixels
    edges: np.ndarray  # (H, W, 2)
    is_panorama: bool


class Match(NamedTuple):
    scores: np.ndarray  # (W,) with the mesh's view moved right by each number of pixels
    hit: float  # the share of the picture where there is mesh
    telling: bool  # whether the mesh has edges enough there to judge by

    @property
    def score(self) -> float:
        return float(self.scores[[-1, 0, 1]].max())

    @property
    def rival(self) -> float:
        """The best score by chance."""
        return float(self.scores[PEAK + 1 : -PEAK].max())


class Verdict(NamedTuple):
    score: float | None  # None if it cannot be told
    problem: str = ""


def make_probe(camera: Camera) -> Probe:
    if is_photo(camera):
        lens = camera.photos[0].lens
        width, height = (max(16, round(side * PHOTO_SIDE / max(lens.size))) for side in lens.size)
        picture = read_photo(camera.photos[0], (width, height))
        rays = lens.scaled((width, height)).rays(np.arange(width)[None], np.arange(height)[:, None])
        weights = np.pad(np.ones((height - 4, width - 4), "f4"), 2)
    else:
        picture, rays = read_panorama(camera, WIDTH), Camera(Path(), np.eye(4), WIDTH).all_rays(WIDTH)
        real = read_coverage(camera, WIDTH)
        weights = np.ones(rays.shape[:2], "f4") if real is None else cv2.erode(real.astype("f4"), np.ones((7, 7)))
        weights[: WIDTH // 10] = weights[-WIDTH // 10 :] = 0
    edges = _edges(np.log(picture + np.float32(20)), weights[..., None], 0.01)
    return Probe(picture, rays, weights[..., None], edges, not is_photo(camera))


def is_photo(camera: Camera) -> bool:
    return len(camera.photos) == 1 and camera.photos[0].lens.model != SPHERE


def shape_seen(scan: Caster, pose: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(H, W, 4) normals and log depth along rays in the camera's frame, and where they hit.

    Neither the mesh's units nor which way its faces turn make a difference."""
    rays = (rays.reshape(-1, 3) @ pose[:3, :3].T.astype("f4")).reshape(rays.shape)
    face, distance = scan.cast(pose[:3, 3], rays)
    hit, normals = face >= 0, scan.mesh.normals[face].astype("f4")
    normals *= (np.sign(np.einsum("...c,...c", normals, rays)) * hit)[..., None]
    usual = np.median(distance[hit][::7]) + np.float32(1e-9) if hit.any() else np.float32(1)
    return np.dstack([normals, 3 * np.log(np.minimum(distance / usual, 15) + np.float32(0.005))]), hit


def match(scan: Caster, probe: Probe, pose: np.ndarray) -> Match:
    shape, hit = shape_seen(scan, pose, probe.rays)
    ours, theirs = probe.edges, _edges(shape, probe.weights, 0.3)
    products = (np.fft.rfft(ours, axis=1) * np.fft.rfft(theirs, axis=1).conj()).sum(0)
    energies = [np.square(edges).sum((0, 1)) for edges in (ours, theirs)]
    scores = np.fft.irfft(products, ours.shape[1], axis=0) / np.sqrt(energies[0] * energies[1] + 1e-6)
    used = probe.weights[..., 0] > 0
    # A photo of a bare wall fits anywhere.
    telling = probe.is_panorama or energies[1].min() > 0.002 * used.sum()
    return Match(scores.mean(1), float(hit[used].mean()) if used.any() else 0, bool(telling))


def judge(scan: Caster, probe: Probe, pose: np.ndarray, metre: float) -> Verdict:
    """`metre` is in the mesh's units."""
    found = match(scan, probe, pose)
    if found.hit < 0.25:
        return Verdict(found.score, "its camera is outside the mesh")
    if not found.telling:
        return Verdict(None)
    # A photo has few edges, so chance scores higher, and more is needed to tell against it.
    ahead, margin = (1 if found.score >= SURE else 1.4, 0.02) if probe.is_panorama else (0.6, 0.15)
    if found.score < max(LEAST, ahead * found.rival):
        return Verdict(found.score, "it does not line up with the mesh")
    if found.score < DOUBTFUL:
        score, shift = _best_nearby(scan, probe, pose, found.score, STEP * metre)
        if score > 1.35 * found.score + margin:
            return Verdict(found.score, f"it fits better {shift / metre * 100:.0f} cm from where it is posed")
    return Verdict(found.score)


def _best_nearby(scan: Caster, probe: Probe, pose: np.ndarray, score: float, step: float) -> tuple[float, float]:
    """Climb a few steps while the score rises. Returns it, and the distance gone."""
    best = pose
    for _ in range(3):
        tried = [best + np.outer([*way, 0], [0, 0, 0, step]) for way in (*np.eye(3), *-np.eye(3))]
        scores = [match(scan, probe, moved).score for moved in tried]
        if max(scores) <= score:
            break
        best, score = tried[int(np.argmax(scores))], max(scores)
    return score, float(np.linalg.norm(best - pose))


def _edges(layers: np.ndarray, weights: np.ndarray, noise: float) -> np.ndarray:
    """(H, W, 2) thin ridges along upright and level edges, all about equally strong."""
    ridges = []
    for order in ((1, 0), (0, 1)):
        slopes = cv2.Sobel(layers, cv2.CV_32F, *order)
        strength = np.sqrt(np.einsum("...c,...c", slopes, slopes))
        some = strength[::2, ::2][weights[::2, ::2, 0] > 0]
        strength /= strength + np.float32((np.percentile(some, 85) if len(some) else 0) + noise)
        ridges.append(cv2.GaussianBlur(strength, (0, 0), 0.8) - cv2.GaussianBlur(strength, (0, 0), 3))
    return np.dstack(ridges) * weights


def overlay(scan: Caster, camera: Camera, width: int = 1536) -> np.ndarray:
    """The picture, with the mesh's edges drawn on it in green."""
    if is_photo(camera):
        lens = camera.photos[0].lens
        lens = lens.scaled((width * 2 // 3, round(width * 2 / 3 * lens.size[1] / lens.size[0])))
        picture = read_photo(camera.photos[0], lens.size)
        rays = lens.rays(np.arange(lens.size[0])[None], np.arange(lens.size[1])[:, None])
    else:
        picture, rays = read_panorama(camera, width), Camera(Path(), np.eye(4), width).all_rays(width)
    shape, _ = shape_seen(scan, camera.pose, rays)
    change = np.linalg.norm(cv2.morphologyEx(shape, cv2.MORPH_GRADIENT, np.ones((2, 2), "u1")), axis=-1)
    ink = ((change - 0.35) * 2).clip(0, 0.9)[..., None]
    return (picture * (1 - ink) + ink * np.array([0, 255, 60], "f4")).astype("u1")
