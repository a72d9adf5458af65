"""What the user may say about a capture, in place of what would be inferred."""

from dataclasses import dataclass
from pathlib import Path

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}  # metres in each
AXES = ("+x", "-x", "+y", "-y", "+z", "-z")
MESH_SUFFIXES = (".obj", ".glb", ".gltf", ".ply", ".fbx", ".usd", ".usda", ".usdc", ".usdz")
POSE_SUFFIXES = (".json", ".e57", ".xml", ".csv", ".tsv", ".txt", ".bin", ".conf", ".sens")
FILE_PATTERN = ";".join(f"*{suffix}" for suffix in (".zip", *MESH_SUFFIXES, *POSE_SUFFIXES))


@dataclass(frozen=True)
class Hints:
    units: float | None = None  # metres in one unit of the mesh
    up: str | None = None  # one of AXES, in the mesh's frame
    yaw: float | None = None  # degrees to turn every panorama's camera to the right
    mesh: Path | None = None  # a file, folder or zip, where it is not beside the poses
    mesh_only: bool = False  # ignore any poses and pictures
