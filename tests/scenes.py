"""Small rooms built from boxes, and the pipeline's own stages run on them."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import bpy
import numpy as np
from mathutils import Matrix
from PIL import Image
from scipy.spatial import KDTree

from defurnish.core.capture.camera import Camera, positions
from defurnish.core.composite.draw import textured_mesh
from defurnish.core.geometry.mesh import Mesh, dot, join, sample_surface, weld
from defurnish.core.geometry.rays import Caster
from defurnish.core.labels.things import Labels
from defurnish.core.result.panoramas import redrawing
from defurnish.core.settings import Settings
from defurnish.core.slices import finish
from defurnish.operators.jobs import pipeline
from defurnish.operators.jobs.headless import open_scene
from defurnish.operators.jobs.run import run
from defurnish.operators.scene import arrays, roles
from defurnish.operators.scene.atlas import read_atlas
from defurnish.operators.scene.cameras import make_camera_data
from defurnish.operators.scene.job import Job
from defurnish.operators.scene.labels import planes_of, thing_of_triangle, things_of

CELL = 0.1


def sheet(corner, across, up):
    """A parallelogram in cells, facing along across x up."""
    u, v = (np.linspace(0, 1, max(1, round(np.linalg.norm(side) / CELL)) + 1) for side in (across, up))
    return lattice(np.add(corner, u[None, :, None] * across + v[:, None, None] * up))


def lattice(points):
    index = np.arange(points[..., 0].size).reshape(points.shape[:2])
    quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], -1).reshape(-1, 4)
    return Mesh(points.reshape(-1, 3), quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


def box(low, high):
    edges, sides = np.diag(np.subtract(high, low)).astype(float), []
    for axis in range(3):
        a, b = edges[(axis + 1) % 3], edges[(axis + 2) % 3]
        sides += [sheet(low, b, a), sheet(low + edges[axis], a, b)]
    return join(sides)


def room(low=(0, 0, 0), high=(5, 4, 2.6)):
    outward = box(low, high)
    return Mesh(outward.vertices, outward.faces[:, ::-1])


def pillar(x, y, radius, bottom, top):
    angles, heights = np.linspace(0, 2 * np.pi, 25), np.linspace(bottom, top, round((top - bottom) / CELL) + 1)
    radii, z = np.array([0, *[radius] * len(heights), 0])[:, None], np.array([bottom, *heights, top])[:, None]
    whole = lattice(np.stack(np.broadcast_arrays(x + radii * np.cos(angles), y + radii * np.sin(angles), z), -1))
    return whole.select(whole.areas > 1e-9)


def pale(points, normals):
    return 170 + 30 * normals[:, 2:] + 0 * points


def photograph(folder, mesh, spots, colour=pale, width=512, mirror=None):
    """`colour(points, normals)` paints the surfaces, and `mirror(points)` says which of them reflect."""
    caster, cameras = Caster(mesh), []
    for number, spot in enumerate(spots):
        pose = np.array([[1.0, 0, 0, spot[0]], [0, 0, -1, spot[1]], [0, 1, 0, spot[2]], [0, 0, 0, 1]])
        cameras.append(camera := Camera(folder / f"{number}.png", pose, width))
        rays = camera.all_rays(width).reshape(-1, 3)
        face, distance = caster.cast(camera.origin, rays)
        points = camera.origin + rays * np.minimum(distance, 50)[:, None]
        if mirror:
            glass = mirror(points)
            normals = mesh.normals[face[glass]]
            onward = rays[glass] - 2 * dot(rays[glass], normals)[:, None] * normals
            face[glass], distance = caster.cast(points[glass] + 0.001 * normals, onward)
            points[glass] += onward * np.minimum(distance, 50)[:, None]
        pixels = colour(points, mesh.normals[face]).clip(0, 255).astype("u1").reshape(width // 2, width, 3)
        Image.fromarray(pixels).save(camera.path)
    return cameras


def scanned(mesh, cameras):
    """What the cameras saw of it, with 2 mm of noise."""
    mesh = weld(mesh)
    caster = Caster(mesh)
    seen = [caster.sees(o, mesh.centres, 0.005) & (dot(o - mesh.centres, mesh.normals) > 0) for o in positions(cameras)]
    noise = np.random.default_rng(0).normal(0, 0.002, mesh.vertices.shape)
    return Mesh(mesh.vertices + noise, mesh.faces).select(np.any(seen, 0))


@dataclass
class Emptied:
    scan: Mesh
    cameras: list
    labels: Labels
    sdm: Mesh
    planes: np.ndarray
    settings: Settings
    saved: Path  # the scene

    def leaks(self):
        """The share of the view that shows a hole or a back face."""
        caster, shares = Caster(self.sdm), []
        for camera in self.cameras:
            rays = camera.all_rays(256)
            face = caster.cast(camera.origin, rays).face
            wrong = (face < 0) | (dot(self.sdm.normals[face], rays) > 0)
            shares.append(np.average(wrong.mean(1), weights=np.sin((np.arange(128) + 0.5) * np.pi / 128)))
        return np.mean(shares)

    def kept(self, part):
        """The share of what was scanned of `part` that the SDM still has."""
        points = sample_surface(part, 0.04)[0]
        return near(points[near(points, self.scan, 0.015)], self.sdm).mean()

    def bake(self, seed=0):
        """The atlas, ready to draw, and the views."""
        building, atlas, views = self.atlas(seed)
        return textured_mesh(building, atlas), views

    def atlas(self, seed=0):
        job = Job(open_scene(self.saved), replace(self.settings, seed=seed))
        finish(run(job, pipeline.BAKE))
        building, views = job.results.surveyed
        return building, read_atlas(roles.find(job.scene, roles.BUILDING).data), views


def empty_out(scan, cameras, masks=None, only_clutter=False, segmenter=None, texture=None):
    """`masks` is a folder, `segmenter` a stand-in, and `texture` a picture that is laid on the scan from above."""
    settings = Settings(segmenter="none", masks=masks, remove="clutter" if only_clutter else "furniture")
    scene = scene_of(scan, cameras, texture)
    with patch("defurnish.operators.stages.label.segmenter_of", lambda job: nullcontext(segmenter)):
        finish(run(Job(scene, settings), pipeline.LABEL + pipeline.REMOVE + pipeline.EXTEND))
    labelled, building = roles.find(scene, roles.SCAN), roles.find(scene, roles.BUILDING)
    removed = arrays.per_triangle(labelled.data, arrays.REMOVED) > 0
    labels = Labels(planes_of(labelled), thing_of_triangle(labelled), removed, things_of(labelled))
    saved = Path(bpy.app.tempdir, f"{scene.session_uid}.blend")
    bpy.ops.wm.save_as_mainfile(filepath=str(saved), copy=True, relative_remap=False)
    return Emptied(scan, cameras, labels, arrays.triangles_of(building), planes_of(building), settings, saved)


def scene_of(scan, cameras, texture=None):
    """As loading leaves it, but with the frame and the poses taken on trust."""
    bpy.ops.wm.read_homefile(use_empty=True)
    scene, data = bpy.context.scene, arrays.new_mesh("Scan", scan)
    roles.add(scene, "Scan", data, roles.SCAN)
    for camera in cameras:
        roles.add(scene, camera.name, make_camera_data(camera), roles.CAMERA).matrix_world = Matrix(camera.pose)
    if texture:
        flat = scan.corners[..., :2]
        arrays.write_uvs(data, slice(None), (flat - flat.min((0, 1))) / np.ptp(flat, axis=(0, 1)))
        data.materials.append(material := bpy.data.materials.new("Scan"))
        material.use_nodes = True
        tree, node = material.node_tree, material.node_tree.nodes.new("ShaderNodeTexImage")
        node.image = bpy.data.images.load(str(texture))
        node.image.pack()
        tree.links.new(node.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    return scene


def delivered(stage, view):
    """The picture as floats, and its edits."""
    image, change = Image.open(view.camera.path).convert("RGB"), redrawing(stage, view)
    if change:
        change.apply(image)
    return np.asarray(image, float), change and change.edits


def near(points, mesh, reach=0.03):
    tree = KDTree(sample_surface(mesh, 0.015)[0], balanced_tree=False, compact_nodes=False)
    return np.isfinite(tree.query(points, distance_upper_bound=reach)[0])
