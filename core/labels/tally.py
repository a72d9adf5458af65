"""Lift the recogniser's regions onto small pieces of the scan."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..geometry.mesh import Mesh, components, dot, grid_cells
from ..geometry.rays import Caster
from ..segments.regions import MASK, Regions
from ..slices import Work, each
from ..views.crops import inset
from ..views.gbuffer import CAP, GBuffer

PIECE = 0.08  # metres
SIDE = MASK // 2  # pixels of a crop that get a ray
NEAR = 1.5  # metres that half a crop spans, at which a pixel's say is its area
SHARPEST = 9  # times that say, which a close-up has at most
SMALL = 0.1  # of a crop


CENTRALITY = (0.3 + 7 * inset(np.moveaxis(np.mgrid[:SIDE, :SIDE] + 0.5, 0, -1) / SIDE)).clip(0, 1).astype("f4")


@dataclass(frozen=True, eq=False)
class Look:
    """One crop: what the recogniser saw, and what the scan has at each of (SIDE, SIDE) pixels."""

    gbuffer: GBuffer  # of its panorama
    regions: Regions
    logits: np.ndarray  # (regions, names)
    face: np.ndarray  # -1 for none, a back face or a blurred nadir
    distance: np.ndarray  # metres

    @property
    def origin(self) -> np.ndarray:
        return self.gbuffer.camera.origin

    @cached_property
    def points(self) -> np.ndarray:
        return self.origin.astype("f4") + self.regions.crop.rays(SIDE) * np.minimum(self.distance, 100)[..., None]

    def sharpness(self) -> np.ndarray:
        """Each pixel's worth: more from near by, and less at the crop's rim, where things are cut off."""
        nearness = NEAR / (np.minimum(self.distance, 100) * self.regions.crop.span / 2)
        return np.minimum(np.maximum(nearness, nearness**2), SHARPEST) * CENTRALITY

    def weights(self) -> np.ndarray:
        """Each pixel's say, in m²."""
        depth = (self.points - self.origin.astype("f4")) @ self.regions.crop.axes[2]
        area = (self.regions.crop.span / SIDE) ** 2 * depth**3 / np.minimum(self.distance, 100)
        return (area * np.minimum(self.sharpness(), CENTRALITY) * (self.face >= 0)).astype("f4")

    def closeness(self, masks: np.ndarray) -> np.ndarray:
        """(N,) from 1 up. A close-up tells what a small thing is, but shows too little of a large one."""
        flat = masks.reshape(len(masks), -1).astype("f4")
        sharpness = flat @ self.sharpness().ravel() / (flat.sum(1) + 1)
        whole = ~masks[:, [0, -1]].any((1, 2)) & ~masks[:, :, [0, -1]].any((1, 2)) & (self.regions.quality > 0)
        return (1 + (sharpness - 1).clip(0) * whole * (flat.mean(1) < SMALL)).astype("f4")

    def shares(self, masks: np.ndarray) -> np.ndarray:
        """(N, pixels) how each pixel's say is parted between the (N, ...) masks. The smaller are the more precise."""
        flat = masks.reshape(len(masks), -1)
        claims = flat * ((flat.sum(1) + 1.0) ** -0.25).astype("f4")[:, None]
        return claims / (claims.sum(0) + np.float32(1e-9))


@dataclass(frozen=True, eq=False)
class Tally:
    votes: sparse.csr_array  # (pieces, regions) the say of the pixels that they share
    view: np.ndarray  # (regions,) the number of each one's crop
    outlined: np.ndarray  # (regions,) false for a mere tile


def pieces_of(mesh: Mesh, part: np.ndarray) -> np.ndarray:
    """(F,) superfaces: connected, small, and within one `part`. A coarse scan's faces are pieces already."""
    cell = grid_cells(mesh.centres, PIECE)[1]
    a, b = mesh.pairs.T
    return components(len(cell), mesh.pairs[(cell[a] == cell[b]) & (part[a] == part[b])])


def cast_looks(scan: Caster, gbuffers: list[GBuffer], seen: list[list[Regions]], names: np.ndarray) -> Work[list[Look]]:
    """`names` are (names, D) vectors."""

    def look(shown: tuple[GBuffer, Regions]) -> Look:
        gbuffer, regions = shown
        rays = regions.crop.rays(SIDE)
        face, distance = scan.cast(gbuffer.camera.origin, rays)
        blurred = gbuffer.capped & (abs(rays[..., 2]) > np.cos(np.radians(CAP - 3)))
        face = np.where(blurred | (dot(scan.mesh.normals[face], rays) > 0), -1, face)
        return Look(gbuffer, regions, regions.vectors.astype("f4") @ names.T, face, distance)

    return each(look, [(gbuffer, regions) for gbuffer, mine in zip(gbuffers, seen, strict=True) for regions in mine])


def tally_votes(looks: list[Look], piece: np.ndarray) -> Work[Tally]:
    def votes_of(look: Look) -> sparse.csc_array:
        hit = np.flatnonzero(look.face >= 0)
        entries = look.weights().ravel()[hit], (piece[look.face.ravel()[hit]], hit)
        pixels = sparse.csc_array(entries, (piece.max() + 1, SIDE**2))
        masks = look.regions.masks()[:, ::2, ::2]
        return pixels @ sparse.csc_array((look.shares(masks) * look.closeness(masks)[:, None]).T)

    blocks = yield from each(votes_of, looks)
    view = np.repeat(np.arange(len(looks)), [block.shape[1] for block in blocks])
    outlined = np.concatenate([look.regions.quality > 0 for look in looks])
    return Tally(sparse.hstack(blocks, format="csr"), view, outlined)
