"""What stages hand on to later ones, and the scene does not store."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # so that enabling the add-on is quick
    from ...core.capture.read import Capture
    from ...core.capture.settle import Settled
    from ...core.geometry.mesh import Mesh
    from ...core.geometry.rays import Caster
    from ...core.masks.survey import View
    from ...core.texture.atlas import Atlas
    from ...core.texture.bake import Canvas
    from ...core.texture.relight.surface import Relit


class Surveyed(NamedTuple):
    building: Caster
    views: list[View]


@dataclass
class Results:
    """No stage changes a result that it is given. The last one to need it lets it go, to free its memory."""

    checked: tuple[Capture, Settled] | None = None  # from check
    canvas: Canvas | None = None  # from reveal
    relit: list[Relit] | None = None  # from relight, by chart
    surveyed: Surveyed | None = None  # from fill, or from writing the building
    atlas: Atlas | None = None  # from writing the building: as the scene stores it
    flipped: Mesh | None = None  # from reshape: the scan's faces that came or went
    retextured: Mesh | None = None  # from retexture: round which it filled anew
