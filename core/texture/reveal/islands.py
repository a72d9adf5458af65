"""Texture the faces that lie on no plane, texel by texel."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...geometry.mesh import Mesh, across, dot, groups
from ...imaging.colour import PEDESTAL, log_colour
from ...imaging.morphology import spread_from
from ...masks.survey import View
from ...slices import Work, each
from ..atlas import Layout, island_texels

PLUMB = np.array([1, 1, 0.2], "f4")  # what a metre along each axis counts for
UNLIKE = 0.45  # log colour


@dataclass(frozen=True, eq=False)
class Islands:
    """The islands' texels, as flat lists. Each picture's colours are kept apart until all are in."""

    layout: Layout
    sheet: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    texels: dict[int, np.ndarray]  # by island
    points: np.ndarray
    normals: np.ndarray
    samples: dict[int, tuple[np.ndarray, ...]]  # by picture: texels, weights, colours, and which are clear of furniture

    def see(self, number: int, view: View, picture: np.ndarray, gain: np.ndarray) -> None:
        shown = np.flatnonzero(np.bincount(np.pad(self.layout.island + 1, (0, 1)).take(view.gbuffer.face).ravel())[1:])
        texels = np.concatenate([np.empty(0, "i4"), *(self.texels[island] for island in shown.tolist())], dtype="i4")
        at, distance = view.gbuffer.look_up(self.points[texels])
        cosine = dot(view.camera.origin.astype("f4") - self.points[texels], self.normals[texels]) / distance
        shows = (distance < view.gbuffer.distance[at] * 1.015 + 0.02) & (cosine > -0.2)
        weights = shows * np.sqrt(view.trust()[at]) * (1 - 0.7 * view.risky[at]) * (cosine.clip(0) + 0.2) / distance**2
        texels, weights, clear = (values[weights > 0] for values in (texels, weights, ~view.risky[at]))
        colours = picture[view.camera.nearest_pixels(self.points[texels], picture.shape[1])]
        self.samples[number] = (
            texels,
            weights,
            ((colours + np.float32(PEDESTAL)) * gain - PEDESTAL).clip(0, 255).astype("u1"),
            clear,
        )

    def paint(self, pages: list[np.ndarray]) -> None:
        """A texel that no picture saw takes the colour of the nearest that one did, above or below it if may be.

        So the folds of a curtain and the bars of a radiator run on. So does one that was seen only beside
        furniture, if it is quite unlike that.
        """
        sums, total = np.zeros((len(self.points), 3)), np.zeros(len(self.points))
        clean = np.zeros(len(self.points), bool)
        for _, (texels, weights, colours, clear) in sorted(self.samples.items()):
            clean[texels[clear]] = True
            strong = weights.astype(float) ** 3
            sums[texels] += strong[:, None] * colours
            total[texels] += strong
        colours = np.full(sums.shape, 128, "u1")
        seen = total > 0
        colours[seen] = (sums[seen] / total[seen, None]).round()
        if len(some := np.flatnonzero(clean if clean.any() else seen)):
            some, asked = some[:: 1 + len(some) // max(150_000, 2000 * len(self.samples))], np.flatnonzero(~clean)
            tree = KDTree(self.points[some] * PLUMB, balanced_tree=False)
            nearest = colours[some[tree.query(self.points[asked] * PLUMB, eps=1, workers=-1)[1]]]
            scraps = across(np.maximum, abs(log_colour(colours[asked]) - log_colour(nearest))) > UNLIKE
            colours[asked] = np.where((scraps | ~seen[asked])[:, None], nearest, colours[asked])
        for sheet, (page, box) in enumerate(self.layout.island_boxes):
            mine = self.sheet == sheet
            covered = np.zeros(pages[page][box].shape[:2], bool)
            at = self.rows[mine] - box[0].start, self.columns[mine] - box[1].start
            pages[page][box][at], covered[at] = colours[mine], True
            pages[page][box] = spread_from(pages[page][box], covered)


def find_islands(mesh: Mesh, layout: Layout) -> Work[Islands]:
    nothing = (np.empty(0, int),) * 3 + (np.empty((0, 3), "f4"),)
    sheets = yield from each(lambda sheet: island_texels(mesh, layout, *sheet), layout.island_boxes)
    rows, columns, face, points = (np.concatenate(lists) for lists in zip(nothing, *sheets, strict=True))
    sheet = np.repeat(np.arange(len(sheets)), [len(texels[0]) for texels in sheets])
    return Islands(
        layout, sheet, rows, columns, groups(layout.island[face]), points, mesh.normals.astype("f4")[face], {}
    )
