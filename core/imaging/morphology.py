"""Morphology and connected components of (H, W) boolean masks."""

import cv2
import numpy as np

Box = tuple[slice, slice]  # rows and columns


def disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """Dilated by `radius` cells, or eroded if it is negative."""
    if abs(radius) > 7:
        outside = cv2.distanceTransform((mask if radius < 0 else ~mask).astype("u1"), cv2.DIST_L2, 3)
        return outside > -radius if radius < 0 else outside <= radius
    return (cv2.dilate if radius >= 0 else cv2.erode)(mask.astype("u1"), disc(abs(radius))) > 0


def distance_to(mask: np.ndarray) -> np.ndarray:
    """In cells; very far if the mask is empty."""
    return np.minimum(cv2.distanceTransform((~mask).view("u1"), cv2.DIST_L2, 3), np.float32(1e6))


def closed(mask: np.ndarray, radius: int) -> np.ndarray:
    return grown(grown(mask, radius), -radius)


def touching(seed: np.ndarray, mask: np.ndarray, gap: int) -> np.ndarray:
    """The pieces of the mask that hold a seed. Pieces that meet when grown by `gap` cells are one."""
    count, pieces = cv2.connectedComponents(grown(mask, gap).astype("u1"))
    return mask & (np.bincount(pieces[seed & mask], minlength=count) > 0).take(pieces)


def large_pieces(mask: np.ndarray, cells: float) -> np.ndarray:
    pieces = cv2.connectedComponents(mask.astype("u1"))[1]
    return mask & (np.bincount(pieces.ravel()) > cells)[pieces]


def spread_from(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Every cell takes the (H, W, ...) values of the nearest cell of the mask, which must have one."""
    labels = cv2.distanceTransformWithLabels((~mask).astype("u1"), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]
    nearest = np.flatnonzero(mask).take(labels - 1)
    return values.reshape(mask.size, *values.shape[2:]).take(nearest, axis=0)


def blobs(mask: np.ndarray, smallest: float) -> list[np.ndarray]:
    """The outer contour, as (N, 2) columns and rows, of each connected piece that spans `smallest` cells."""
    contours = cv2.findContours(mask.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [contour[:, 0] for contour in contours if cv2.contourArea(contour) >= smallest]


def filled(shape: tuple[int, ...], outline: np.ndarray) -> np.ndarray:
    return cv2.fillPoly(np.zeros(shape, "u1"), [outline.round().astype("i4")], [1]) > 0


def box_of(mask: np.ndarray, margin: int = 0) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask.view("u1") if mask.dtype == bool else mask.astype("u1"))
    return (
        slice(max(top - margin, 0), min(top + height + margin, mask.shape[0])),
        slice(max(left - margin, 0), min(left + width + margin, mask.shape[1])),
    )


def scaled(box: tuple[slice, slice], factor: int) -> tuple[slice, slice]:
    rows, columns = box
    return slice(rows.start * factor, rows.stop * factor), slice(columns.start * factor, columns.stop * factor)


def round_grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """`grown`, across the panorama's seam too."""
    pad = abs(radius) + 1
    return grown(np.pad(mask, ((0, 0), (pad, pad)), "wrap"), radius)[:, pad:-pad]
