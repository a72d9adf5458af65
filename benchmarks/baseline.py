"""Time free tools on the same job: `python benchmarks/baseline.py OUT`, where OUT is a result of Defurnish.

They are handed its labels and masks. MeshLab's screened Poisson closes what is left of the scan, and OpenCV's Telea
fills the panoramas. Telea is slow, so it fills one panorama a core, and its time is scaled by the masks' area.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bpy
import cv2
import numpy as np
import pymeshlab

from defurnish.core.geometry.mesh import sample_surface
from defurnish.operators.scene import arrays, roles

CELL = 0.05  # metres; of Poisson's octree, and between its samples


def poisson_seconds(out):
    bpy.ops.wm.open_mainfile(filepath=str(out / "scene.blend"))
    scan = roles.find(bpy.context.scene, roles.SCAN)
    kept = arrays.triangles_of(scan).select(arrays.per_triangle(scan.data, arrays.REMOVED) == 0)
    start, meshes = time.perf_counter(), pymeshlab.MeshSet()
    points, face = sample_surface(kept, CELL)
    meshes.add_mesh(pymeshlab.Mesh(vertex_matrix=points, v_normals_matrix=kept.normals[face]))
    depth = round(np.log2(np.ptp(points, axis=0).max() / CELL))
    meshes.generate_surface_reconstruction_screened_poisson(depth=depth, threads=1)  # more would spin
    return time.perf_counter() - start


def telea_seconds(out):
    def mask_of(picture):
        return cv2.imread(str(out / "masks" / f"{picture.stem}.png"), cv2.IMREAD_GRAYSCALE)

    def fill(picture):
        start = time.thread_time()
        cv2.imencode(".jpg", cv2.inpaint(cv2.imread(str(picture)), mask_of(picture), 5, cv2.INPAINT_TELEA))
        return time.thread_time() - start

    areas = {picture: cv2.countNonZero(mask_of(picture)) + 1 for picture in (out / "panos").iterdir()}
    typical = sorted(areas, key=areas.get)[len(areas) // 2 :][: os.cpu_count()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        seconds = sum(pool.map(fill, typical))
    return seconds / os.cpu_count() * sum(areas.values()) / sum(map(areas.get, typical))


if __name__ == "__main__":
    result = Path(sys.argv[1]).absolute()
    print(json.dumps({"poisson": poisson_seconds(result), "telea": telea_seconds(result)}), flush=True)
