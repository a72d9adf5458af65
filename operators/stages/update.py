"""Update: bring the building into line with the artist's decisions and edits, and change nothing else."""

import bmesh
import bpy
import numpy as np
from scipy.spatial import KDTree

from ...core.building.holes import cap_holes
from ...core.capture.camera import positions
from ...core.diffusion.surface import invented_spots
from ...core.edit.decisions import is_decided
from ...core.edit.near import distances
from ...core.edit.rebake import rebake
from ...core.edit.reshape import CLOSE, close_holes, made_from
from ...core.geometry.free_space import FreeSpace
from ...core.geometry.mesh import Mesh, join, sample_surface, soup, weld
from ...core.geometry.nearby import within
from ...core.geometry.rays import Caster
from ...core.labels.things import KEEP, REMOVE
from ...core.masks.survey import View
from ...core.slices import Work, part
from ..scene import arrays, roles
from ..scene.atlas import apply_atlas, drop_unused_pages, is_page, read_atlas, stale_faces, store_pages
from ..scene.cameras import cameras_of
from ..scene.editing import WELD, Editing, editing
from ..scene.furniture import put_away
from ..scene.job import Job
from ..scene.labels import from_text, furniture_of, planes_of, removed_patches, thing_of_triangle, things_of
from .diffusion import repaint
from .empty import give_mesh
from .texture import look_around, surveyor

HIDDEN = 1.0  # metres round an object within which its hole is closed


def reshape(job: Job) -> Work[None]:
    """Take out the faces of what is now to go, close the holes, and put back those of what is now to stay."""
    scan, building = roles.find(job.scene, roles.SCAN), roles.find(job.scene, roles.BUILDING)
    removed, emptied = (arrays.per_triangle(scan.data, name) > 0 for name in (arrays.REMOVED, arrays.EMPTIED))
    mesh = arrays.triangles_of(scan)
    job.results.flipped = mesh.select(removed != emptied)
    if (removed == emptied).all() and not arrays.read_faces(building.data, arrays.OVERRIDE).any():
        return
    _own_mesh(job, building)
    with editing(building) as sdm:
        unwanted = sdm.marks == REMOVE
        if (gone := removed & ~emptied).any():
            kept, objects = mesh.select(~removed), thing_of_triangle(scan)[~removed] >= 0
            theirs = made_from(sdm.mesh, sdm.planes, sdm.fixture, mesh.select(gone), kept, objects)
            unwanted |= theirs & (sdm.marks != KEEP)
        yield 0.1
        beside = sdm.mesh.select(unwanted)
        sdm.delete(unwanted)
        back = mesh.select(emptied & ~removed)
        back = back.select(KDTree(sdm.mesh.centres[~unwanted]).query(back.centres)[0] > WELD)
        yield from part(_put_back(job, sdm, back, sdm.mesh.select(~unwanted)), 0.1, 0.1)
        if unwanted.any():
            sdm.read()
            points = np.vstack([beside.vertices, sample_surface(beside, 0.05)[0]])
            origins = positions(cameras_of(job.scene))
            work = close_holes(sdm.mesh, sdm.planes, mesh.select(removed), origins, points, HIDDEN)
            sdm.add(*(yield from part(work, 0.1, 0.9)))
    building.data.attributes.remove(building.data.attributes[arrays.OVERRIDE])  # the scan has them now
    yield from part(put_away(job), 0.9, 1)


def restore_kept(job: Job) -> Work[None]:
    """Rebuilding takes a small object for a crumb of the furniture beside it, but the artist's word wins."""
    scan, building = roles.find(job.scene, roles.SCAN), roles.find(job.scene, roles.BUILDING)
    kept = [n for n, thing in enumerate(things_of(scan)) if is_decided(thing) and not thing.removed]
    if not kept:
        return
    mesh, built, owner = arrays.triangles_of(scan), arrays.triangles_of(building), thing_of_triangle(scan)
    theirs = np.isin(owner, kept) & (arrays.per_triangle(scan.data, arrays.EMPTIED) == 0)
    mesh, owner = mesh.select(theirs), owner[theirs]
    missing = np.isinf(distances(mesh.centres, built, CLOSE))
    lost = np.bincount(owner, missing * mesh.areas) > np.bincount(owner, mesh.areas) / 4
    if lost.any():
        with editing(building) as sdm:
            yield from _put_back(job, sdm, mesh.select(lost[owner]), built)


def _put_back(job: Job, sdm: Editing, faces: Mesh, rest: Mesh) -> Work[None]:
    """Add faces of the scan, with lids where removed things stood on them. `rest` is the building so far."""
    if len(faces.faces):
        scan, origins = arrays.triangles_of(roles.find(job.scene, roles.SCAN)), positions(cameras_of(job.scene))
        lids = yield from cap_holes(weld(faces), rest, furniture_of(job.scene), FreeSpace(Caster(scan), origins))
        sdm.add(join([faces, lids]))


def retexture(job: Job) -> Work[None]:
    scan, building = roles.find(job.scene, roles.SCAN), roles.find(job.scene, roles.BUILDING)
    before, now = removed_patches(from_text(building[roles.DECIDED])), removed_patches(things_of(scan))
    patches = soup(np.array(sorted(before.keys() ^ now.keys())))
    assert job.results.flipped
    flipped, stale = join([job.results.flipped, patches]), stale_faces(building.data)
    job.tag(building, roles.DECIDED, scan[roles.THINGS])
    if not len(flipped.faces) and not stale.any():
        return
    if len(patches.faces):
        yield from part(put_away(job), 0, 0.02)
    data = _own_mesh(job, building)
    if (arrays.read(data.polygons, "loop_total", "i4")[stale] > 3).any():
        with editing(building) as sdm:
            bmesh.ops.triangulate(sdm.edit, faces=sdm.faces(stale[sdm.face_of]))
    stale, atlas = stale_faces(data)[arrays.face_of_triangle(data)], read_atlas(data, to_change=True)
    yield 0.1
    ours = stale | np.array([is_page(material) for material in data.materials])[atlas.page]
    mesh, planes, (furniture, look) = (
        arrays.triangles_of(building),
        np.where(ours, planes_of(building), -1),
        surveyor(job),
    )
    work = rebake(mesh, planes, atlas, stale, flipped, furniture, cameras_of(job.scene), look, job.settings.seed)
    rebaked = yield from part(work, 0.1, 0.85)
    store_pages(job, data, atlas, rebaked.pages)
    yield 0.95
    if rebaked.fresh:
        apply_atlas(data, rebaked.fresh, stale)
    drop_unused_pages(job, data)
    job.results.retextured = join([flipped, mesh.select(stale)])


def repaint_update(job: Job) -> Work[None]:
    """What `retexture` filled with patches gets the diffusion fill that the rest has."""
    changed, data = job.results.retextured, roles.find(job.scene, roles.BUILDING).data
    if changed is None or job.settings.fill == "patch":
        return
    building, views = Caster(arrays.triangles_of(roles.find(job.scene, roles.BUILDING))), list[View]()
    if job.settings.fill == "panorama":
        building, _, views = yield from part(look_around(job), 0, 0.1)
    atlas = read_atlas(data, to_change=True)
    spots = invented_spots(building.mesh, atlas)
    spots = spots[within(spots.points, sample_surface(changed, 0.1)[0], HIDDEN)]
    yield from part(repaint(job, building, atlas, spots, views), 0.1, 0.95)
    store_pages(job, data, atlas, range(len(atlas.pages)))


def _own_mesh(job: Job, building: bpy.types.Object) -> bpy.types.Mesh:
    """A copy for this job to change, so that stopping it loses nothing."""
    if building.data.session_uid in job.foreign:
        give_mesh(job, building, building.data.copy())
    return building.data
