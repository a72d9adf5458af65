"""Write building.json and the plans into a result."""

import json
from pathlib import Path

from ..building.layout import Storey
from ..building.stairs import find_stairs
from ..capture.camera import Camera
from ..geometry.mesh import Mesh
from ..geometry.rays import Caster
from .drawing import draw, page_turn
from .dxf import write_dxf
from .measures import measures
from .svg import write_svg

MEASURES, PLANS = "building.json", "plans"


def write_plans(folder: Path, sdm: Mesh, storeys: list[Storey], cameras: list[Camera], units: str) -> None:
    (folder / MEASURES).write_text(json.dumps(measures(storeys, cameras), indent=1, ensure_ascii=False), "utf-8")
    caster = Caster(sdm)
    for storey, flights in zip(storeys, find_stairs(sdm, storeys), strict=True):
        drawing = draw(storey, caster, flights, page_turn(storeys), units)
        (folder / PLANS).mkdir(exist_ok=True)
        write_svg(folder / PLANS / f"{storey.name}.svg", drawing)
        write_dxf(folder / PLANS / f"{storey.name}.dxf", drawing, units)
