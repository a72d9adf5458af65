"""Make the simplified defurnished mesh: a closed shell, the fixtures that stand in it, and the rest as scanned."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry.cells import partition
from ..geometry.free_space import FreeSpace
from ..geometry.mesh import Mesh, join, weld
from ..geometry.nearby import bounds
from ..geometry.planes import find_regions, wall_heading
from ..geometry.rays import Caster
from ..slices import Work, part
from .candidates import box_sides, implied_planes, scanned_planes
from .detail import backs, clear_of, unexplained
from .evidence import weigh
from .holes import cap_holes
from .rooms import find_storeys
from .sheets import cut_at_rims, mesh_of, sheets_of
from .solid import label_cells
from .surfaces import by_room, surface_labels, under_open_sky

MARGIN = 0.1  # metres round the scan
GUESSED = 0.2  # metres by which a scan may sink furniture into the wall behind it


class Sdm(NamedTuple):
    mesh: Mesh
    planes: np.ndarray  # (F,) each face's surface, or -1 for detail
    fixture: np.ndarray  # (F,) false on the shell


def rebuild(
    kept: Mesh,
    plane_of_face: np.ndarray,
    fixture: np.ndarray,
    furniture: Mesh,
    origins: np.ndarray,
    decimate: Callable[[Mesh], Mesh] = lambda detail: detail,
) -> Work[Sdm]:
    """From what is left of the scan. Its `fixture` faces belong to some object, which stays now and may go later."""
    if not len(kept.faces):
        raise InputError("Every face of the scan is marked as furniture, so there is no building to rebuild")
    yield 0
    cosine, sine = np.cos(heading := wall_heading(kept)), np.sin(heading)
    turn = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])  # so that boxes fit the walls
    kept, furniture = (weld(Mesh(mesh.vertices @ turn.T, mesh.faces)) for mesh in (kept, furniture))
    scan, origins = join([kept, furniture]), origins @ turn.T
    free = FreeSpace(Caster(scan), origins, np.repeat([0, GUESSED], [len(kept.faces), len(furniture.faces)]))
    yield 0.03
    scanned, numbers = scanned_planes(kept, plane_of_face, fixture)
    yield 0.08
    fronts = yield from part(find_regions(furniture), 0.08, 0.1)
    implied = implied_planes(kept, numbers, scanned, furniture, fronts, free)
    box = bounds(np.vstack([scan.vertices, *(candidate.seen for candidate in implied)]), MARGIN)
    candidates = scanned + implied + box_sides(box)
    yield 0.15
    equations = np.array([[*candidate.plane.normal, candidate.plane.offset] for candidate in candidates])
    extents = np.array([candidate.extent for candidate in candidates])
    cells = yield from part(partition(bounds(box, MARGIN), equations, extents), 0.15, 0.4)
    evidence = yield from part(weigh(cells, candidates, Caster(kept), numbers, fixture, free), 0.4, 0.65)
    inside, air = label_cells(cells, candidates, evidence)
    yield 0.7
    front, back = cells.sides.T
    shell = yield from part(sheets_of(cells, candidates, inside[front] * 1 - inside[back]), 0.7, 0.78)
    facing = (air[front] * 1 - air[back]) * (inside[front] & inside[back])
    standing = yield from part(sheets_of(cells, candidates, facing), 0.78, 0.86)
    (outer, of_shell), (inner, of_standing) = mesh_of(shell), mesh_of(standing)
    built, sheet, sheets = join([outer, inner]), np.append(of_shell, len(shell) + of_standing), shell + standing
    indoors = ~under_open_sky(built, sheet, free)
    built, sheet = built.select(indoors), sheet[indoors]
    yield 0.88
    storeys = find_storeys(built.select(sheet < len(shell)), origins)
    labels = by_room(built, sheet, surface_labels(built, sheet, sheets), storeys)
    yield 0.9
    caster, sources = Caster(built), np.array([-1 if s.source % 2 else s.source // 2 for s in sheets], int)
    detail = decimate(unexplained(*cut_at_rims(kept, numbers, sheets), caster, sources[sheet], furniture))
    yield 0.93
    detail = weld(join([detail, (yield from part(cap_holes(detail, built, furniture, free), 0.93, 0.98))]))
    detail = clear_of(detail, caster)
    whole = join([built, detail, backs(detail, built, origins)])
    rest = (0, len(whole.faces) - len(sheet))
    planes = np.unique(np.append(-1, np.pad(labels, rest, constant_values=-1)), return_inverse=True)[1][1:] - 1
    return Sdm(
        Mesh(whole.vertices @ turn, whole.faces), planes, np.pad(sheet >= len(shell), rest, constant_values=True)
    )
