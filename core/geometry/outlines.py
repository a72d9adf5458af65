"""Outlines in a plane, as Shapely's geometries."""

from typing import TypeVar

import numpy as np
import shapely

Outlines = TypeVar("Outlines", shapely.Geometry, np.ndarray)


def mitred(outlines: Outlines, distance: float, limit: float = 3, **options: str) -> Outlines:
    """Grown by `distance`, or shrunk if that is negative, with sharp corners. Takes one outline or an array of them.

    GEOS may return mitres that cross each other, on which any later overlay raises.
    """
    grown = shapely.buffer(outlines, distance, join_style="mitre", mitre_limit=limit, **options)
    return shapely.make_valid(grown, method="structure", keep_collapsed=False)
