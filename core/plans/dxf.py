"""A floor plan as DXF at full size, with a layer for each kind of thing and dimensions that CAD can edit."""

from pathlib import Path

import shapely

from .drawing import FIGURE_SIZE, FOOT, Drawing

COLOURS = {"rooms": 8, "walls": 7, "doors": 32, "windows": 5, "stairs": 8, "text": 7, "dimensions": 1}  # AutoCAD's


def write_dxf(path: Path, drawing: Drawing, units: str) -> None:
    import ezdxf.enums  # here, since it takes half a second
    from ezdxf.filemanagement import new

    ezdxf.options.write_fixed_meta_data_for_testing = True  # no time and no random id, so that a rerun gives this file
    scale = 1 / FOOT if units == "feet" else 1
    document = new("R2010", units=ezdxf.units.FT if units == "feet" else ezdxf.units.M)
    for name, colour in COLOURS.items():
        document.layers.add(name.upper(), color=colour)
    size = scale * FIGURE_SIZE
    marks = {"dimtxt": size, "dimtsz": size / 3, "dimgap": size / 3, "dimexo": size / 3, "dimexe": size / 3}
    document.dimstyles.new("PLAN", marks | {"dimtad": 1})
    space = document.modelspace()
    for layer, areas in (("ROOMS", drawing.rooms), ("WALLS", [drawing.walls])):
        for ring in shapely.get_rings(shapely.get_parts(areas)):
            points = (scale * shapely.get_coordinates(ring)[:-1]).tolist()
            space.add_lwpolyline(points, close=True, dxfattribs={"layer": layer})
    for layer, lines in drawing.lines.items():
        for line in lines:
            space.add_lwpolyline((scale * line).tolist(), dxfattribs={"layer": layer.upper()})
    for words, at, height in drawing.texts:
        # In DXF text, two percent signs start a code.
        text = space.add_text(words.replace("%%", "%%%%%%"), height=scale * height, dxfattribs={"layer": "TEXT"})
        text.set_placement((scale * at).tolist(), align=ezdxf.enums.TextEntityAlignment.MIDDLE_CENTER)
    for ends, gap, words in drawing.dimensions:
        start, end = (scale * ends).tolist()
        if end < start:  # so that its figure is upright
            start, end, gap = end, start, -gap
        space.add_aligned_dim(start, end, scale * gap, "PLAN", words, dxfattribs={"layer": "DIMENSIONS"}).render()
    for name in sorted(document.entitydb.dxf_types_in_use()):  # ezdxf would list them in the order of a set
        document.classes.add_class(name)
    document.saveas(path)
