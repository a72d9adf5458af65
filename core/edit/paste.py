"""Copy texture between two atlases of the same triangles."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..geometry.mesh import components, groups
from ..imaging.colour import gained
from ..imaging.filters import enlarged
from ..imaging.morphology import scaled
from ..texture import notes
from ..texture.atlas import NOTES_SHRINK, Atlas

PAINTED = 6  # levels by which a painted texel differs from the baked one


@dataclass(frozen=True, eq=False)
class Piece:
    """Triangles that adjoin on both atlases, so that one affine map takes them from one to the other."""

    faces: np.ndarray
    source: Atlas
    target: Atlas
    box: tuple[slice, slice]  # on the target's notes, whose pixels are here called cells
    corners: np.ndarray  # (N, 3, 2) in texels, from the box's outer corner
    margin: int  # texels round the triangles that are theirs too

    @property
    def page(self) -> np.ndarray:
        """A view of the target's texels."""
        return self.target.pages[self.target.page[self.faces[0]]][scaled(self.box, NOTES_SHRINK)]

    @property
    def notes(self) -> np.ndarray:
        return self.target.notes[self.target.page[self.faces[0]]][self.box]

    def affine(self, values: np.ndarray) -> np.ndarray:
        """(K, 3) from the box's texels to (N, 3, K) values at the corners."""
        return _fit(self.corners, values)[0]

    def covered(self) -> np.ndarray:
        mask = np.zeros(self.page.shape[:2], "u1")
        for corners in ((self.corners - 0.5) * 16).round().astype("i4"):
            cv2.fillConvexPoly(mask, corners, [1], shift=4)
        return cv2.dilate(mask, np.ones((2 * self.margin + 1,) * 2))

    def source_page(self, shrink: int = 1) -> np.ndarray:
        return self._warped(self.source.pages, 1, shrink, cv2.INTER_LINEAR)

    def source_notes(self) -> np.ndarray:
        return self._warped(self.source.notes, NOTES_SHRINK, NOTES_SHRINK, cv2.INTER_NEAREST)

    def _warped(self, images: list[np.ndarray], their_shrink: int, shrink: int, method: int) -> np.ndarray:
        matrix = self.affine(texel_corners(self.source, self.faces)) * [shrink, shrink, 1] / their_shrink
        matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from the pixels' centres
        size = [side // shrink for side in self.page.shape[1::-1]]
        image, flags = images[self.source.page[self.faces[0]]], method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def paste(self, weights: np.ndarray | None = None, gain: np.ndarray | None = None) -> None:
        """Blend the source in by `weights`, which are on cells, brightened by the factors `gain`."""
        page, noted, new_notes, covered = self.page, self.notes, self.source_notes(), self.covered()
        colours = self.source_page()
        if gain is not None:
            colours = gained(colours, np.full(colours.shape, gain, "f4"))
        reached = cv2.resize(covered * np.uint8(255), noted.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
        if weights is None:
            cv2.copyTo(colours, covered, page)
            noted[reached] = new_notes[reached]
            return
        alpha = enlarged(weights, NOTES_SHRINK) * covered
        page[:] = cv2.blendLinear(colours, page, alpha, 1 - alpha)
        share = weights * reached
        blended = cv2.blendLinear(new_notes[..., :3].copy(), noted[..., :3].copy(), share, 1 - share)
        noted[:] = np.dstack([blended, np.where(share > 0.5, new_notes[..., 3], noted[..., 3])])


def texel_corners(atlas: Atlas, faces: np.ndarray) -> np.ndarray:
    return atlas.uvs[faces] * np.array([page.shape[1::-1] for page in atlas.pages])[atlas.page[faces], None]


def of_faces(atlas: Atlas, faces: np.ndarray, uvs: np.ndarray | None = None) -> Atlas:
    """The same pages, for some of the faces or for parts of them."""
    return replace(atlas, page=atlas.page[faces], uvs=atlas.uvs[faces] if uvs is None else uvs)


def pieces(source: Atlas, target: Atlas, planar: np.ndarray) -> list[Piece]:
    """The smallest first, so that the best fitted have the last word. `planar` faces have wide gutters."""
    every = np.arange(len(planar))
    if not len(every):
        return []
    theirs, ours = texel_corners(source, every), texel_corners(target, every)
    pages = np.repeat(np.stack([source.page, target.page], 1), 3, 0)
    keys = np.hstack([(np.dstack([theirs, ours]).reshape(-1, 4) * 20).round(), pages])
    joints = np.unique(keys, axis=0, return_inverse=True)[1].reshape(-1, 3)
    label = components(joints.size, np.concatenate([joints[:, :2], joints[:, 1:]]))[joints[:, 0]]
    found = []
    for group in groups(label).values():
        even = len(group) == 1 or _fit(ours[group], theirs[group])[1] < 1.5
        for faces in [group] if even else group[:, None]:
            margin, size = 6 if planar[faces[0]] else 2, target.notes[target.page[faces[0]]].shape[1::-1]
            low = np.floor((ours[faces].min((0, 1)) - margin) / NOTES_SHRINK).astype(int).clip(0, size)
            high = np.ceil((ours[faces].max((0, 1)) + margin) / NOTES_SHRINK).astype(int).clip(0, size)
            if (high > low).all():
                box = slice(low[1], high[1]), slice(low[0], high[0])
                found.append(Piece(faces, source, target, box, ours[faces] - low * NOTES_SHRINK, margin))
    return sorted(found, key=lambda piece: piece.notes.size)


def _fit(corners: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The affine map, and its largest error."""
    points, values = corners.reshape(-1, 2), values.reshape(corners.size // 2, -1)
    slopes = np.linalg.lstsq(points - points.mean(0), values - values.mean(0), rcond=1e-5)[0]
    offset = values.mean(0) - points.mean(0) @ slopes
    return np.column_stack([slopes.T, offset]), float(abs(points @ slopes + offset - values).max())


def note_paint(page: np.ndarray, baked: np.ndarray, noted: np.ndarray) -> None:
    """Note, in place, where the page is no longer as it was baked."""
    same = cv2.inRange(cv2.absdiff(page, baked), (0, 0, 0), (PAINTED,) * 3)
    painted = cv2.resize(same, noted.shape[1::-1], interpolation=cv2.INTER_AREA) < 255
    noted[cv2.dilate(painted.view("u1"), np.ones((3, 3))) > 0, 3] = notes.BY_HAND


def carry_handwork(source: Atlas, target: Atlas, planar: np.ndarray) -> None:
    """Copy what was painted or mended, and nothing else."""
    if any((noted[..., 3] == notes.BY_HAND).any() for noted in source.notes):
        for piece in pieces(source, target, planar):
            if (by_hand := piece.source_notes()[..., 3] == notes.BY_HAND).any():
                piece.paste(by_hand.astype("f4"))


def blank_atlas(shapes: list[tuple[int, int]], page: np.ndarray, uvs: np.ndarray) -> Atlas:
    noted = [np.full((h // NOTES_SHRINK, w // NOTES_SHRINK, 4), notes.BLANK, "u1") for h, w in shapes]
    return Atlas([np.full((*shape, 3), 128, "u1") for shape in shapes], noted, page, uvs)
