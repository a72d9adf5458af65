"""Decide what each material takes from elsewhere in the building: its colour, its detail or its skirting."""

import numpy as np

from ...geometry.planes import LEVEL
from ...geometry.rays import Caster
from ...slices import Work, each
from ..relight.chart import LOWEST_STOREY
from .fill import Borrowed, Surface, is_paint
from .materials import Material, best_donor, colours_nearby, could_be, materials_of
from .skirting import SkirtingProfile, profile_of

SCANT = 1.5  # m² of a material that are too few to copy from
SURE = 0.4  # metres of its own skirting that a wall needs


def borrowings(surfaces: list[Surface], building: Caster) -> Work[list[dict[int, Borrowed]]]:
    """By chart and material."""

    def survey(number: int) -> list[tuple[Material, SkirtingProfile | None]]:
        parts = surfaces[number].chart, surfaces[number].revealed, surfaces[number].relit
        return [(material, profile_of(material, *parts)) for material in materials_of(number, *parts)]

    found = [pair for pairs in (yield from each(survey, range(len(surfaces)))) for pair in pairs]
    materials = [material for material, _ in found]
    boarded = [(material, profile) for material, profile in found if profile and material.height > LOWEST_STOREY]
    areas, worths = np.array([m.area for m in materials]), np.array([profile.worth for _, profile in boarded])
    textured = np.array([not is_paint(surfaces[m.chart], m.number) for m in materials], bool)
    unseen = [material for material in materials if not material.area]
    colours = dict(zip(unseen, colours_nearby(unseen, materials, building), strict=True))
    borrowed: list[dict[int, Borrowed]] = [{} for _ in surfaces]
    for (material, skirting), patterned in zip(found, textured, strict=True):
        best, colour = None, colours.get(material)
        # Walls that meet often differ, so of an unseen one only the colour is guessed.
        if not material.area and material.slope > LEVEL:
            best = best_donor(material, materials, areas.clip(0, min(material.size, 4) + 0.01), building, 1)
        elif material.area and patterned and material.area < min(SCANT, material.size / 2):
            rich = (areas > SCANT) & textured & could_be(material, materials)
            best = best_donor(material, materials, areas.clip(0, 4) * rich, building, 0.15)
        donor = None
        if best is not None and textured[best] and not material.whole and could_be(material, [materials[best]])[0]:
            donor = surfaces[materials[best].chart], materials[best].number
        if material.number in surfaces[material.chart].relit.floors and not (skirting and skirting.worth > SURE):
            best = best_donor(material, [owner for owner, _ in boarded], worths, building, 0.5, near=2)
            skirting = skirting if best is None else boarded[best][1]
        borrowed[material.chart][material.number] = Borrowed(colour, skirting, donor)
        yield 1
    return borrowed
