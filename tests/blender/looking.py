"""Ways to look at a scene, for the tests to assert on."""

import hashlib

import bpy
import numpy as np

from defurnish.core.composite.draw import textured_mesh
from defurnish.core.edit.near import distances
from defurnish.core.geometry.mesh import join, sample_surface
from defurnish.core.geometry.rays import Caster
from defurnish.operators.scene import arrays, roles
from defurnish.operators.scene.atlas import read_atlas
from defurnish.operators.scene.editing import editing
from defurnish.operators.scene.job import DATA_KINDS
from defurnish.operators.scene.labels import thing_of_triangle, things_of


def building():
    return roles.find(bpy.context.scene, roles.BUILDING)


def scan():
    return roles.find(bpy.context.scene, roles.SCAN)


def building_mesh():
    return arrays.triangles_of(building())


def imported_mesh():
    """All the parts of a result, in an otherwise empty scene."""
    bpy.context.view_layer.update()
    return join([arrays.triangles_of(obj) for obj in bpy.context.scene.objects if obj.type == "MESH"])


def share_near(mesh, other, reach=0.03):
    """The share of `mesh` that is within `reach` metres of `other`."""
    return (distances(sample_surface(mesh, 0.05)[0], other, reach) <= reach).mean()


def colours_from(origin, points):
    """(N, 3) what the textured building shows toward each point."""
    stage = textured_mesh(Caster(building_mesh()), read_atlas(building().data))
    face, weights = stage.building.locate(np.asarray(origin), np.asarray(points) - origin)
    assert (face >= 0).mean() > 0.99
    x, y = np.einsum("nk,nkc->cn", weights, stage.corners[face]).round().astype(int)
    return np.array([stage.mips[p][0][r, c] for p, r, c in zip(stage.page[face], y, x, strict=True)], float)


def snapshot():
    """All that a job may change, in a form that can be compared."""

    def digest(*parts):
        return hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in parts)).hexdigest()

    bpy.context.view_layer.update()
    state = {kind: sorted(block.name for block in getattr(bpy.data, kind) if block.users) for kind in DATA_KINDS}
    state["pixels"] = {i.name: digest(i.packed_file.data) for i in bpy.data.images if i.packed_file and i.users}
    for obj in bpy.context.scene.objects:
        state["object", obj.name] = [obj.visible_get(), obj.hide_render, {k: str(v) for k, v in obj.items()}]
        if obj.type == "MESH":
            mesh, ours = arrays.triangles_of(obj), sorted(n for n in obj.data.attributes.keys() if "defurnish" in n)  # noqa: SIM118
            faces = [arrays.read_faces(obj.data, name) for name in ours]
            state["mesh", obj.name] = ours, digest(mesh.corners, *faces), [m and m.name for m in obj.data.materials]
    return state


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def things():
    return things_of(scan())


def largest(wanted):
    """The number of the largest object that is `wanted`."""
    return max((n for n, thing in enumerate(things()) if wanted(thing)), key=lambda n: np.prod(things()[n].size))


def faces_of(number):
    return arrays.triangles_of(scan()).select(thing_of_triangle(scan()) == number)


def leaks(camera):
    """The share of a panorama that shows a hole or the back of a face."""
    mesh, rays = building_mesh(), camera.all_rays(256)
    face = Caster(mesh).cast(camera.origin, rays).face
    return ((face < 0) | ((mesh.normals[face] * rays).sum(-1) > 0)).mean()


def surface(camera, width=256):
    """(N, 3) the points of the building that a panorama shows, and their normals."""
    mesh, rays = building_mesh(), camera.all_rays(width).reshape(-1, 3)
    face, distance = Caster(mesh).cast(camera.origin, rays)
    return camera.origin + rays[face >= 0] * distance[face >= 0, None], mesh.normals[face[face >= 0]]


def paint(origin, point, colour, texels=12):
    """Paint a square on the atlas, as a brush would."""
    stage = textured_mesh(Caster(building_mesh()), read_atlas(building().data))
    (face,), (weights,) = stage.building.locate(origin[None], (point - origin)[None])
    x, y = (weights @ stage.corners[face]).astype(int)
    image = building().data.materials[stage.page[face]].node_tree.nodes["Atlas"].image
    pixels = np.empty((*image.size[:][::-1], 4), "f4")
    image.pixels.foreach_get(pixels.ravel())
    pixels[y - texels : y + texels, x - texels : x + texels, :3] = np.array(colour) / 255
    image.pixels.foreach_set(pixels.ravel())
    image.update()


def select(triangles):
    """Enter Edit Mode with these of the building's triangles selected."""
    assert bpy.ops.defurnish.edit(mode="EDIT") == {"FINISHED"}
    with editing(building()) as sdm:
        sdm.select(sdm.faces(triangles))
