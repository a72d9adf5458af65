"""Builds, lights, photographs and scans one sample, and writes it to a folder."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ..capture.camera import Camera
from ..errors import InputError
from ..geometry.mesh import Mesh
from ..geometry.rays import Caster
from .arrangement import furnish, place_cameras
from .atlas import Atlas, develop, lit, pack, paint, unwrap
from .building import Doorway, Light, make_building
from .lighting import light_maps
from .obj import write_obj, write_shape
from .render import Scenery, atlas_maps, render
from .scan import scan
from .shapes import Patch, mesh_of, moved, placement, transform

WIDTHS = range(64, 8193, 2)


@dataclass(frozen=True, eq=False)
class Sample:
    """Everything is in the capture's frame. The meshes are exact, with large faces and unwelded edges."""

    capture: Path  # mesh.obj, panos/, transforms.json
    truth: Path  # panos/NAME.jpg without furniture, at the same exposure; masks/NAME.png; empty.obj
    empty: Mesh  # the building with its built-ins
    furniture: Mesh
    builtins: Mesh  # kitchen, column, radiators, ceiling lamps
    doorways: list[Doorway]
    cameras: list[Camera]


def make_sample(folder: Path, seed: int = 0, width: int = 1024, furnished: bool = True) -> Sample:
    """Write `folder`/capture and `folder`/truth.

    The geometry depends on `seed` alone. Seeds 2, 5, 8... give one room and the others two.
    """
    if width not in WIDTHS:
        raise InputError(f"The width must be an even number from {WIDTHS[0]} to {WIDTHS[-1]}, not {width}")
    if seed < 0:
        raise InputError(f"The seed must not be negative, but is {seed}")
    capture, truth = folder / "capture", folder / "truth"
    for path in (capture / "panos", truth / "panos", truth / "masks"):
        path.mkdir(parents=True, exist_ok=True)

    rng, grain = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    building = make_building(rng, room_count=1 if seed % 3 == 2 else 2)
    pieces, boxes = furnish(rng, building) if furnished else ([], [])
    poses = place_cameras(rng, building, boxes)
    to_world = placement(rng.uniform(0, 2 * np.pi), rng.uniform((-4, -4, -1.5), (4, 4, 0.5)))
    turn = to_world[:3, :3].T
    shell, builtins, furniture = (moved(part, to_world) for part in (building.shell, building.builtins, pieces))
    lights = [x._replace(centre=transform(x.centre, to_world), edges=x.edges @ turn) for x in building.lights]
    doorways = [x._replace(centre=transform(x.centre, to_world), normal=x.normal @ turn) for x in building.doorways]
    cameras = [Camera(capture / "panos" / f"{n:03}.jpg", to_world @ pose, width) for n, pose in enumerate(poses)]

    patches = shell + builtins + furniture
    atlas = pack(patches, texel=max(10 / width, 0.004))  # a pixel's width at 1.6 m
    scenery = _stage(
        grain, shell + builtins, furniture, atlas, lights, light_step=float(np.clip(60 / width, 0.04, 0.12))
    )
    for camera in cameras:
        view, exposure = render(scenery, camera), 2 ** rng.uniform(-0.15, 0.15)
        save_picture(camera.path, develop(view.furnished, exposure))
        save_picture(truth / "panos" / camera.path.name, develop(view.empty, exposure))
        Image.fromarray(view.mask.astype("u1") * 255).save(truth / "masks" / f"{camera.name}.png")
    save_picture(capture / "mesh.jpg", develop(scenery.furnished_atlas))
    origins = np.array([camera.origin for camera in cameras])
    write_obj(capture / "mesh.obj", scan(rng, patches, atlas, scenery.furnished, origins), [capture / "mesh.jpg"])
    write_shape(truth / "empty.obj", mesh_of(shell + builtins))
    _write_transforms(capture / "transforms.json", cameras)
    return Sample(capture, truth, mesh_of(shell + builtins), mesh_of(furniture), mesh_of(builtins), doorways, cameras)


def _stage(
    rng: np.random.Generator,
    building: list[Patch],
    furniture: list[Patch],
    atlas: Atlas,
    lights: list[Light],
    light_step: float,
) -> Scenery:
    patches = building + furniture
    mesh, pixels = unwrap(patches, atlas)
    furnished, empty = Caster(mesh), Caster(mesh_of(building))
    colours = paint(patches, atlas, rng)
    return Scenery(
        furnished,
        empty,
        lit(colours, patches, atlas, light_maps(patches, furnished, lights, light_step)),
        lit(colours, building, atlas, light_maps(building, empty, lights, light_step)),
        atlas_maps(mesh, pixels),
    )


def save_picture(path: Path, image: np.ndarray) -> None:
    Image.fromarray(image).save(path, quality=93, subsampling=0)


def _write_transforms(path: Path, cameras: list[Camera]) -> None:
    frames = [
        {"file_path": f"panos/{camera.path.name}", "transform_matrix": camera.pose.tolist()} for camera in cameras
    ]
    width = cameras[0].width
    document = {"camera_model": "EQUIRECTANGULAR", "w": width, "h": width // 2, "frames": frames}
    path.write_text(json.dumps(document, indent=1), "utf-8")
