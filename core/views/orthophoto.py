"""Orthophotos: a plane seen square on, from each panorama that shows it."""

from dataclasses import dataclass

import numpy as np

from ..geometry.grid import Grid
from ..imaging.morphology import box_of
from .gbuffer import GBuffer


@dataclass(frozen=True, eq=False)
class Orthophotos:
    """A plane as several pictures show it."""

    values: np.ndarray  # (V, H, W, C) bytes
    weights: np.ndarray  # (V, H, W), 0 where that picture does not see it
    relief: np.ndarray  # (H, W) metres by which the scan stands off the plane
    sharp: np.ndarray  # (H, W) seen outside a blurred cap

    @property
    def seen(self) -> np.ndarray:
        return self.weights.any(0)

    def mean(self, power: float) -> np.ndarray:
        weights = self.weights**power
        channels = [np.einsum("vhw,vhw->hw", weights, channel) for channel in np.moveaxis(self.values, -1, 0)]
        return np.dstack(channels / (weights.sum(0) + 1e-20))


def orthophotos_of(grid: Grid, gbuffers: list[GBuffer], hidden: np.ndarray, depth: float) -> Orthophotos:
    """`hidden` are the faces that do not count as the plane, even within `depth` of it."""
    values, weights = list[np.ndarray](), list[np.ndarray]()
    best, relief, sharp = np.zeros(grid.shape, "f4"), np.zeros(grid.shape, "f4"), np.zeros(grid.shape, bool)
    for gbuffer in gbuffers:
        box = _part_in_sight(grid, gbuffer, depth)
        seen = gbuffer.look_at_grid(grid, box, depth)
        usable, row = (seen.cosine > 0.15) & ~hidden[seen.of(gbuffer.face)], seen.at[0]
        sharp[box] |= usable & (seen.sharpness > 0) & (row < gbuffer.last_sharp_row)
        weight = seen.sharpness * usable
        if gbuffer.capped:
            weight *= ((gbuffer.last_sharp_row - row) / 50).clip(0.1, 1) ** 2
        np.copyto(relief[box], seen.relief, where=weight > best[box])
        np.maximum(best[box], weight, out=best[box])
        # Pictures of different parts share a layer, so that a large floor does not cost a layer for each.
        layer = next((n for n, taken in enumerate(weights) if not taken[box].any()), len(weights))
        if layer == len(weights):
            values.append(np.zeros((*grid.shape, np.atleast_3d(gbuffer.picture).shape[2]), "u1"))
            weights.append(np.zeros(grid.shape, "f4"))
        values[layer][box], weights[layer][box] = np.atleast_3d(seen.of(gbuffer.picture)), weight
    return Orthophotos(np.array(values), np.array(weights), relief, sharp)


def _part_in_sight(grid: Grid, gbuffer: GBuffer, depth: float) -> tuple[slice, slice]:
    points = gbuffer.coarse_points
    return box_of(grid.mark(points[abs(grid.plane.height(points)) < depth + 0.02]), round(0.4 / grid.step))
