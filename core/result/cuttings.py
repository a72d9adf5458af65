"""Cut a page of the atlas into small textures, each for one part of the mesh or a few.

Some programs, trimesh among them, give each part its own copy of its texture. Hundreds of whole pages fit in no memory.
"""

from collections.abc import Iterator

import numpy as np

from ..geometry.mesh import components, grid_cells, groups
from ..texture.atlas import PAGE, pack

BLOCK = 8  # texels; a JPEG that is cut between its blocks loses next to nothing when it is encoded again
MARGIN = 2  # texels
MOST_COPIED = 2e6  # texels in a shared texture, times the parts that share it


def cuttings(
    page: np.ndarray, uvs: np.ndarray, part: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For (N, 3, 2) `uvs` on the page and their (N,) parts: each new texture, its triangles, and their UVs on it."""
    size = np.array(page.shape[1::-1])
    corners = uvs.clip(0, 1) * size
    vertex = grid_cells(np.column_stack([corners.reshape(-1, 2), np.repeat(part, 3)]), 1)[1].reshape(-1, 3)
    island = components(vertex.max() + 1, vertex[:, [0, 1, 0, 2]].reshape(-1, 2))[vertex[:, 0]]
    low, high = np.full((island.max() + 1, 2), np.inf), np.zeros((island.max() + 1, 2))
    np.minimum.at(low, island, corners.min(1))
    np.maximum.at(high, island, corners.max(1))
    low = ((low - MARGIN).clip(0) // BLOCK * BLOCK).astype(int)
    high = np.minimum(np.ceil((high + MARGIN) / BLOCK) * BLOCK, size).astype(int)
    owner = part[np.unique(island, return_index=True)[1]]
    for mine in groups(_sharing(np.bincount(owner, (high - low).prod(1)))[owner]).values():
        sizes = (high - low)[mine, ::-1]
        width = max(sizes[:, 1].max(), min(PAGE, int(np.sqrt(sizes.prod(1).sum()))))
        sheets, places, shapes = pack(sizes, width, max(PAGE, size[1]))
        for sheet, some in groups(sheets).items():
            texture, shifts = np.zeros((*shapes[sheet], 3), "u1"), np.zeros(low.shape)
            for (top, left), (rows, columns), (x, y) in zip(places[some], sizes[some], low[mine[some]], strict=True):
                texture[top : top + rows, left : left + columns] = page[y : y + rows, x : x + columns]
            shifts[mine[some]] = places[some, ::-1] - low[mine[some]]
            faces = np.flatnonzero(np.isin(island, mine[some]))
            yield texture, faces, (corners[faces] + shifts[island[faces], None]) / shapes[sheet][::-1]


def _sharing(texels: np.ndarray) -> np.ndarray:
    """A number for each part, the same for small ones that share a texture."""
    numbers, number, count, total = np.zeros(len(texels), int), 0, 0, 0.0
    for part in np.argsort(texels, kind="stable")[(texels == 0).sum() :]:
        if (count + 1) * (total + texels[part]) > MOST_COPIED:
            number, count, total = number + 1, 0, 0.0
        numbers[part], count, total = number, count + 1, total + texels[part]
    return numbers
