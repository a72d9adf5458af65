"""A floor plan as SVG, which prints at 1:50."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import shapely

from ..geometry.mesh import unit
from .drawing import FIGURE_SIZE, Drawing

MARGIN = 1.0  # metres
MILLIMETRES_A_METRE = 20
STROKES = {"doors": "#8a5a2b", "windows": "#2b6cb0", "stairs": "#555", "dimensions": "#999"}


def write_svg(path: Path, drawing: Drawing) -> None:
    left, bottom, right, top = np.add(drawing.walls.bounds, [-MARGIN, -MARGIN, MARGIN, MARGIN])
    box = {"x": left, "y": -top, "width": right - left, "height": top - bottom}
    page = {side: f"{box[side] * MILLIMETRES_A_METRE:.1f}mm" for side in ("width", "height")}
    root = Element("svg", page, xmlns="http://www.w3.org/2000/svg", viewBox=" ".join(map(_cm, box.values())))
    SubElement(root, "title").text = drawing.title
    SubElement(root, "rect", {name: _cm(value) for name, value in box.items()}, fill="white")
    for name, areas, fill in (("rooms", drawing.rooms, "#f4f1ea"), ("walls", [drawing.walls], "#333")):
        group = SubElement(root, "g", {"fill-rule": "evenodd"}, id=name, fill=fill, stroke=STROKES["stairs"])
        for polygon in shapely.get_parts(areas):
            SubElement(group, "path", d=" ".join(_path(shapely.get_coordinates(r)) for r in shapely.get_rings(polygon)))
    lines = drawing.lines | {"dimensions": list[np.ndarray]()}
    words = Element("g", {"font-family": "sans-serif", "text-anchor": "middle"}, id="text", fill="#222")
    for ends, gap, figure in drawing.dimensions:
        along = unit(ends[1] - ends[0])
        left_of = along[::-1] * [-1, 1]
        line, tick = ends + gap * left_of, 0.03 * (along + left_of)
        lines["dimensions"] += [line, *(np.array([end - tick, end + tick]) for end in line)]
        angle = (np.degrees(np.arctan2(*along[::-1])) + 80) % 180 - 80  # never upside down
        _text(words, figure, line.mean(0) + 0.8 * FIGURE_SIZE * left_of, FIGURE_SIZE, angle)
    for name, some in lines.items():
        group = SubElement(root, "g", {"stroke-width": "1.2"}, id=name, fill="none", stroke=STROKES[name])
        for line in some:
            SubElement(group, "path", d=_path(line))
    for text in drawing.texts:
        _text(words, *text)
    root.append(words)
    indent(root)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _cm(metres: float) -> str:
    return f"{100 * metres:.1f}"


def _path(points: np.ndarray) -> str:
    return "M" + " ".join(f"{_cm(x)},{_cm(-y)}" for x, y in points)


def _text(group: Element, words: str, at: np.ndarray, size: float, degrees: float = 0) -> None:
    place = f"translate({_cm(at[0])} {_cm(-at[1])}) rotate({-degrees:.1f})"
    SubElement(group, "text", {"font-size": _cm(1.2 * size)}, transform=place, y=_cm(0.42 * size)).text = words
