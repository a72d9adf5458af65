"""Continue a material into a hole with large patches of itself.

Each patch is chosen by a surround much wider than it is, so planks run on and patterns stay in phase.
The search is by FFT on a reduced picture, then refined to the texel.
"""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from ...imaging.colour import grey_of
from ...imaging.filters import blocky, enlarged, layered, local_mean, shrunk
from ...imaging.morphology import grown, touching
from ...slices import Work

PATCHES = (0.9, 0.56, 0.36, 0.22, 0.12, 0.06)  # metres; the largest for which there are enough sources is used
SURROUND = 0.4  # metres round a patch that are compared
CLASH = 0.35  # relative contrast
SEARCH_SIDE = 480  # the reduced picture is searched in a window no larger than this


@dataclass(frozen=True, eq=False)
class _Sources:
    """A window of the reduced picture, ready for correlation."""

    corner: np.ndarray  # row, column
    spectra: tuple[np.ndarray, ...]  # of its values and, at half size, of its validity and its squares
    penalty: np.ndarray  # of the patch at each offset; inf where it is not all source
    repeats: np.ndarray  # how like itself the window is when shifted, with no shift in the middle


def quilt(
    detail: np.ndarray,
    known: np.ndarray,
    source: np.ndarray,
    hole: np.ndarray,
    flaws: np.ndarray,
    tint: np.ndarray,
    factor: int,
    step: float,
    plain: bool,
    random: np.random.Generator,
) -> Work[float]:
    """Fill `detail` (H, W, 3; zero mean) in place, and return the patches' size in metres.

    The other arrays are reduced by `factor`, to `step` metres.
    `known` is what to continue, `source` what may be copied, and `flaws` a cost for copying it.
    A patch is best copied from where the smooth `tint` is as in its new place.
    A `plain` material has nothing to continue, so any clean patch will do.
    """
    side, corners = _patch_size(source, step)
    if corners is None:
        return 0
    margin = round(SURROUND / step)
    penalty = np.where(corners, _over_patches(flaws, side), np.inf).astype("f4")
    grey = grey_of(shrunk(detail, factor))
    original, first = detail.copy(), grey.copy()  # a source may lie in the hole
    trust, open_ = known.astype("f4"), hole.copy()
    stride = max(1, side * 3 // 4)
    places = np.stack(
        np.meshgrid(*(np.arange(-(side // 8), n, stride) for n in hole.shape), indexing="ij"), -1
    ).reshape(-1, 2)
    places = places.clip(0, np.array(hole.shape) - side)
    places = places[_over_patches(hole.astype("f4"), side)[tuple(places.T)] > 1e-6]
    tint = _over_patches(tint, side)
    clean = np.argwhere(penalty <= np.percentile(penalty[corners], 25))
    windows: dict[tuple[int, ...], _Sources] = {}
    # Outward from what is known, so that each patch has something to continue.
    depth = _over_patches(cv2.distanceTransform((~known).astype("u1"), cv2.DIST_L2, 3), side)
    for number, place in enumerate(places[np.argsort(depth[tuple(places.T)], kind="stable")]):
        yield number / len(places)
        if not open_[_square(place, side)].any():
            continue
        # Small patches cannot carry a pattern far, and searching for each would take long.
        if plain or (side * step < 0.15 and depth[tuple(place)] * step > 0.12):
            some = clean[random.integers(len(clean), size=6)]
            origin = some[abs(some - place).sum(1).argmin()]
        else:
            corner = _window_for(place, clean, hole.shape)
            if corner not in windows:
                windows[corner] = _prepare(first, source, penalty, corner, margin, side)
            unlike = abs(tint[_square(np.array(corner), SEARCH_SIDE)] - tint[tuple(place)])
            origin = _best_match(windows[corner], grey, trust, 3 * unlike, place, margin, side, random)
        origin = _refined(detail, original, trust, place, origin, side, 0 if plain else 2 * margin, factor)
        _paste(detail, original[_square(origin, side * factor)], open_, known, place, side, factor)
        box = _square(place, side)
        grey[box] = grey_of(shrunk(detail[_square(place * factor, side * factor)], factor))
        trust[box][open_[box]] = 0.3
        open_[box] = False
    return side * step


def _square(corner: np.ndarray, side: int, margin: int = 0) -> tuple[slice, slice]:
    return slice(max(corner[0] - margin, 0), corner[0] + side + margin), slice(
        max(corner[1] - margin, 0), corner[1] + side + margin
    )


def _over_patches(values: np.ndarray, side: int) -> np.ndarray:
    """The mean of the square whose top left is at each cell."""
    return cv2.blur(values, (side, side), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)


def _patch_size(source: np.ndarray, step: float) -> tuple[int, np.ndarray | None]:
    for metres in PATCHES:
        side = max(2, round(metres / step))
        corners = _over_patches(source.astype("f4"), side) > 1 - 0.5 / side**2
        if corners.sum() > max(2 * side**2, 0.15 * source.sum()) or (metres == PATCHES[-1] and corners.any()):
            return side, corners
    return 0, None


def _window_for(place: np.ndarray, clean: np.ndarray, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The corner of a window round the sources nearest the place. Windows come in steps, to be used again."""
    few = clean[:: len(clean) // 300 + 1]
    nearest = few[abs(few - place).sum(1).argmin()]
    snap = SEARCH_SIDE // 2
    corner = (nearest - SEARCH_SIDE // 4) // snap * snap
    return tuple(corner.clip(0, np.maximum(np.array(shape) - SEARCH_SIDE, 0)).tolist())


def _prepare(
    grey: np.ndarray, source: np.ndarray, penalty: np.ndarray, corner: tuple[int, ...], margin: int, side: int
) -> _Sources:
    box = _square(np.array(corner), SEARCH_SIDE)
    valid = source[box].astype("f4")
    rows, columns = (2 * cv2.getOptimalDFTSize(max(n + margin, side + 2 * margin) // 2 + 1) for n in valid.shape)
    spectra = _spectra(valid, grey[box], (margin, margin), (rows, columns))
    return _Sources(np.array(corner), spectra, penalty[box].copy(), _repeats(grey[box], valid))


def _spectra(
    weights: np.ndarray, grey: np.ndarray, at: tuple[int, ...], size: tuple[int, ...]
) -> tuple[np.ndarray, ...]:
    """Of the weighted values, the weights and the weighted squares, laid `at` a row and column of an empty picture.

    The last two only give the energy under a surround, which varies slowly, so they are halved.
    """
    rows, columns = (first + n for first, n in zip(at, weights.shape, strict=True))
    layers = np.zeros((3, rows + rows % 2, columns + columns % 2), "f4")
    layers[:, at[0] : rows, at[1] : columns] = weights * grey, weights, weights * grey**2

    def spectrum(layer: np.ndarray, shrink: int) -> np.ndarray:
        layer, padded = shrunk(layer, shrink), np.zeros([n // shrink for n in size], "f4")
        padded[: len(layer), : layer.shape[1]] = layer
        return cv2.dft(padded, padded, nonzeroRows=len(layer))

    return tuple(map(spectrum, layers, (1, 2, 2)))


def _correlation(*pairs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Summed over the pairs of spectra."""
    product = reduce(cv2.add, (cv2.mulSpectrums(a, b, 0, conjB=True) for a, b in pairs))
    return cv2.idft(product, product, cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)


def _repeats(grey: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """(2H + 1, 2W + 1) the autocorrelation. Its peaks are a tile grid's or a wallpaper's periods."""
    rows, columns = valid.shape
    size = [cv2.getOptimalDFTSize(2 * n + 1) for n in valid.shape]
    detail = valid * (grey - local_mean(grey[..., None], valid, 12)[..., 0])
    ones, values, squares = (
        cv2.dft(np.pad(layer, ((0, size[0] - rows), (0, size[1] - columns))), nonzeroRows=rows)
        for layer in (valid, detail, detail**2)
    )
    product, energy = _correlation((values, values)), _correlation((squares, ones), (ones, squares))
    likeness = 2 * product / (np.maximum(energy, 0) + 0.04 * energy[0, 0] + 1e-6)
    return np.roll(likeness, (rows, columns), (0, 1))[: 2 * rows + 1, : 2 * columns + 1]


def _best_match(
    sources: _Sources,
    grey: np.ndarray,
    trust: np.ndarray,
    unlike: np.ndarray,
    place: np.ndarray,
    margin: int,
    side: int,
    random: np.random.Generator,
) -> np.ndarray:
    box = _square(place, side, margin)
    lead = place - [box[0].start, box[1].start]
    # What touches the patch counts most.
    y, x = (
        np.exp(-np.maximum(abs(np.arange(n) - first - (side - 1) / 2) - side / 2, 0) / (0.45 * margin), dtype="f4")
        for n, first in zip(grey[box].shape, lead, strict=True)
    )
    weights = trust[box] * y[:, None] * x
    values, ones, squares = _spectra(weights, grey[box], tuple(margin - lead), sources.spectra[0].shape)
    spectra, (rows, columns) = sources.spectra, sources.penalty.shape
    product = _correlation((spectra[0], values))[:rows, :columns]
    energy = 4 * _correlation((spectra[2], ones), (spectra[1], squares))
    # Correlation rather than squared difference, which would favour blurred sources.
    floor = 0.25 * float((weights * grey[box] ** 2).sum()) + 1e-6
    cost = sources.penalty + unlike - product * enlarged(4 / (np.maximum(energy, 0) + floor), 2)[:rows, :columns]
    # Far into a hole, this alone keeps a pattern in phase.
    down, across = (sources.corner - place + (rows, columns)).tolist()
    repeats = sources.repeats[max(down, 0) : max(down + rows, 0), max(across, 0) : max(across + columns, 0)]
    cost[max(-down, 0) :, max(-across, 0) :][: repeats.shape[0], : repeats.shape[1]] -= 3 * repeats
    best = np.array(np.unravel_index(cost.argmin(), cost.shape))
    # A patch that was just used is a little less welcome, so that a knot does not repeat.
    sources.penalty[_square(best - side // 3, 2 * side // 3)] += 0.04 + 0.02 * random.random()
    return best + sources.corner


def _refined(
    detail: np.ndarray,
    original: np.ndarray,
    trust: np.ndarray,
    place: np.ndarray,
    origin: np.ndarray,
    side: int,
    margin: int,
    factor: int,
) -> np.ndarray:
    """The origin in texels, moved by up to a reduced cell to where the overlap fits best."""
    # With as much of the surround as both have.
    before = np.minimum(np.minimum(place, origin - 1), margin)
    after = np.minimum(np.array(trust.shape) - side - np.maximum(place, origin + 1), margin)
    if min(*before, *after) < 0:
        return origin * factor

    def box(corner: np.ndarray, slack: int, scale: int) -> tuple[slice, ...]:
        return tuple(map(slice, (corner - before - slack) * scale, (corner + side + after + slack) * scale))

    target = detail[box(place, 0, factor)][..., 1] * blocky(trust[box(place, 0, 1)] ** 2, factor)
    scores = cv2.matchTemplate(np.ascontiguousarray(original[box(origin, 1, factor)][..., 1]), target, cv2.TM_CCORR)
    return (origin - 1) * factor + np.unravel_index(scores.argmax(), scores.shape)


def _paste(
    detail: np.ndarray,
    patch: np.ndarray,
    open_: np.ndarray,
    known: np.ndarray,
    place: np.ndarray,
    side: int,
    factor: int,
) -> None:
    """Feather into earlier patches, and by one reduced cell into what is known."""
    box, size = _square(place, side), side * factor
    apart = cv2.distanceTransform((~open_[box]).astype("u1"), cv2.DIST_L2, 3)
    alpha = (1 - apart / np.where(known[box], 2, max(2, side / 8))).clip(0).astype("f4")
    # Where the two differ much, a feather would show both. So each such spot comes whole from one of them.
    target = detail[_square(place * factor, size)]
    clashes = grown((abs(shrunk(patch[..., 1] - target[..., 1], factor)) > CLASH) & ~open_[box], 2)
    alpha[clashes] = touching(open_[box], clashes, 0)[clashes]
    alpha = layered(np.maximum(cv2.resize(alpha, (size, size)), blocky(open_[box], factor)))
    target += alpha * (patch - target)
