"""Work out what a folder, a zip or a file is, and read it as a capture. The mesh and the pixels are not read yet."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from types import ModuleType

from ..errors import InputError
from ..slices import Work, part
from .camera import Camera
from .files import RESULT_MARK, Finder, folded, lasting, list_files, read_text, reading, unzip
from .hints import MESH_SUFFIXES, Hints
from .meshfiles.ply import is_point_cloud
from .pictures import SUFFIXES
from .readers import colmap, matterport3d, metashape, nerfstudio, opensfm, polycam, scanner, scannet, table
from .shots import Poses, make_cameras, size_of
from .unused import spare_pictures, unused_note

# Where a folder holds several formats, the earlier wins.
READERS = (nerfstudio, polycam, scannet, matterport3d, metashape, opensfm, colmap, table, scanner)
# Where formats keep their poses, below the capture's own folder.
POSE_PLACES = (
    "sparse/images.*",
    "sparse/*/images.*",
    "opensfm/reconstruction.json",
    "pano/pano-poses.csv",
    "intrinsic/intrinsic_color.txt",
    "undistorted_camera_parameters/*.conf",
)
MOST_ZIPS = 4
FROM_POINTS = "no mesh came with it, so one is made from the E57's points; --mesh gives another"
NEEDS_MESH = "a mesh of the same rooms is needed, since pictures alone cannot be emptied"
Source = tuple[ModuleType, list[Path]]  # a reader and its files


@dataclass(frozen=True)
class Capture:
    path: Path  # the folder, or the zip
    kind: str
    meshes: list[Path]  # one mesh, or the E57 files whose points are to make one
    cameras: list[Camera] = field(default_factory=list)  # in the poses' own frame; none for a mesh alone
    left_out: dict[str, str] = field(default_factory=dict)  # why, by the picture's name
    to_scale: bool = True
    notes: list[str] = field(default_factory=list)
    spare: list[Path] = field(default_factory=list)  # pictures that are unused, unless they are textures or masks

    def mesh_home(self, hints: Hints) -> Path:
        """The folder whose files the mesh may refer to."""
        mesh, given = self.meshes[0], hints.mesh.resolve() if hints.mesh else self.path
        if member := lasting(mesh)[1]:
            return mesh.parents[member.count("/")]
        return next(folder for folder in (self.path, given, mesh.parent) if folder in mesh.parents)


def read_capture(path: Path, hints: Hints | None = None) -> Work[Capture]:
    hints = hints or Hints()
    for given in (path, hints.mesh):
        if given and not given.exists():
            raise InputError(f"{given}: no such file or folder")
    path = path.resolve()
    if path.stem in ("cameras", "points3D") and path.suffix in (".txt", ".bin") and path.with_stem("images").exists():
        path = path.with_stem("images")  # any file of a COLMAP model stands for it
    home = path if path.is_dir() or _is_zip(path) else home_of(path)
    meshes = (yield from part(_meshes_in(hints.mesh.resolve()), 0, 0.5)) if hints.mesh else []
    if home == path:
        files, source = yield from part(_search(path, bool(meshes), hints.mesh_only), 0.5, 1)
    elif _is_mesh(path):
        beside = [file for place in ("[!.]*", *POSE_PLACES) for file in sorted(home.glob(place))]
        meshes, source = meshes or [path], None if hints.mesh_only else _source([f for f in beside if f.is_file()])
        files = list_files(home) if source else []
    else:
        source = None if hints.mesh_only else _named_source(path)
        files = list_files(home) if source else [path]
        if path.suffix.lower() == ".e57":  # not the other scans that may lie beside it, nor meshes far below
            files = [f for f in files if f == path or (_is_mesh(f) and len(f.parts) <= len(path.parts) + 1)]
    if not meshes:
        _require_mesh(files, path if home == path or not source else home)
    pictures = Finder(files, SUFFIXES, home)
    if source:
        source = _largest_model(source)
        poses = _read_poses(source, pictures)
        meshes = meshes or _choose_meshes(files, poses.mesh, home)
        cameras, left_out = make_cameras(poses, source[1][0], pictures)
        notes = poses.notes + [FROM_POINTS] * (meshes[0].suffix.lower() == ".e57" and not hints.mesh)
        capture = Capture(home, poses.kind, meshes, cameras, left_out, poses.to_scale, notes)
    else:
        poses, capture = None, Capture(home, "a mesh alone", meshes or _choose_meshes(files, "*", path))
        if home == path and not hints.mesh_only:
            _refuse_unposed(files, path)
    # What lies beside a file that the user has picked out may be anything. A result holds its masks and exports.
    if home != path or hints.mesh_only or (home / RESULT_MARK).exists():
        return capture
    notes = _other_models(files, source[1] if source else [], [] if hints.mesh else capture.meshes, home)
    return replace(capture, notes=capture.notes + notes, spare=spare_pictures(files, poses, capture.left_out))


def _other_models(files: list[Path], poses: list[Path], meshes: list[Path], home: Path) -> list[str]:
    """Files that differ from a used one only in their suffix are other forms of it."""
    used = {file.with_suffix("") for file in (*poses, *meshes)}
    others = [file for file in files if file.with_suffix("") not in used and file.suffix.lower() not in SUFFIXES]

    def holds_poses(file: Path) -> bool:
        with suppress(InputError):
            return any(_claims(reader, file) for reader in READERS)
        return True  # or so its name says

    notes = unused_note("other poses are", [file for file in others if holds_poses(file)], home)
    return notes + unused_note("other models are", [file for file in others if meshes and _is_mesh(file)], home)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _is_mesh(path: Path) -> bool:
    return path.suffix.lower() in MESH_SUFFIXES


def home_of(file: Path) -> Path:
    """The capture's folder, from a file in it."""
    return file.parents[max((place.count("/") for place in POSE_PLACES if file.match(place)), default=0)]


def _files_in(path: Path) -> Work[list[Path]]:
    return list_files((yield from unzip(path)) if _is_zip(path) else path)


def _meshes_in(path: Path) -> Work[list[Path]]:
    if path.is_dir() or _is_zip(path):
        return _choose_meshes((yield from _files_in(path)), "*", path)
    return _choose_meshes([path], "*", path)


def _search(path: Path, have_mesh: bool, mesh_only: bool) -> Work[tuple[list[Path], Source | None]]:
    """Zips in a folder are opened only if it lacks the mesh or the poses, as with Matterport's two downloads."""
    files = yield from _files_in(path)
    source, zips = None if mesh_only else _source(files), [f for f in files if _is_zip(f) and f.parent == path]
    if not zips or ((source or mesh_only) and (have_mesh or any(map(_is_mesh, files)))):
        return files, source
    if len(zips) > MOST_ZIPS:
        raise InputError(f"{path}: holds {len(zips)} zips; unzip those that make up the capture")
    for number, archive in enumerate(zips):
        files += yield from part(_files_in(archive), number / len(zips), (number + 1) / len(zips))
    return files, source or (None if mesh_only else _source(files))


def _source(files: list[Path]) -> Source | None:
    """The poses nearest the top of the folder."""
    depths = {file: len(home_of(file).parts) for file in files if file.suffix.lower() not in SUFFIXES}
    for depth in sorted(set(depths.values())):
        for reader in READERS:
            if claimed := [file for file in depths if depths[file] == depth and _claims(reader, file)]:
                return reader, claimed
    return None


def _claims(reader: ModuleType, path: Path) -> bool:
    with reading(path, reader.KIND):
        return reader.claims(path)


def _named_source(path: Path) -> Source | None:
    """A file that the user has chosen may have any name. None for an E57 of points alone."""
    suffix = path.suffix.lower()
    if (source := _source([path])) or suffix == ".e57":
        return source
    if reader := {".json": nerfstudio, **dict.fromkeys(table.SUFFIXES, table)}.get(suffix):
        return reader, [path]
    if suffix in SUFFIXES:
        raise InputError(f"{path}: is a picture; {NEEDS_MESH}")
    raise InputError(f"{path}: is not a mesh, a zip or a file of poses that Defurnish knows")


def _largest_model(source: Source) -> Source:
    """Of COLMAP's, which share no frame; or one of two forms of the same poses."""
    reader, files = source
    if reader not in (colmap, scannet) or len({home_of(file) for file in files}) > 1 or len(files) == 1:
        return source
    return reader, [max(files, key=colmap.count_pictures) if reader is colmap else files[0]]


def _read_poses(source: Source, pictures: Finder) -> Poses:
    reader, files = source
    if len(files) > 1 and (reader is not scanner or len({file.parent for file in files}) > 1):
        raise InputError(f"{files[0]}: and {files[1]} both hold poses; give the path of the one to use")
    parts = []
    for file in files:  # a scanner may write an E57 for each of its positions
        with reading(file, reader.KIND):
            parts.append(reader.read(file, pictures))
    shots, notes = [shot for poses in parts for shot in poses.shots], [note for poses in parts for note in poses.notes]
    return replace(parts[0], shots=shots, notes=notes)


def _require_mesh(files: list[Path], folder: Path) -> None:
    if not any(_is_mesh(file) or file.suffix.lower() == ".e57" for file in files):
        raise InputError(f"{folder}: has no mesh (OBJ, GLB, PLY, FBX or USD) and no E57; {NEEDS_MESH}")


def _choose_meshes(files: list[Path], preferred: str, folder: Path) -> list[Path]:
    _require_mesh(files, folder)
    found = [file for file in files if _is_mesh(file)]
    meshes = [file for file in found if not is_point_cloud(file)]
    meshes = [file for file in meshes if fnmatch(file.as_posix(), preferred)] or meshes
    meshes = [file for file in meshes if len(file.parts) == min(len(mesh.parts) for mesh in meshes)]
    if len({file.with_suffix("") for file in meshes}) > 1:
        names = ", ".join(file.name for file in meshes[:5])
        raise InputError(f"{folder}: has several meshes ({names}); give the path of the one to use, or --mesh")
    if meshes:  # one mesh, perhaps in several formats
        return [min(meshes, key=lambda file: MESH_SUFFIXES.index(file.suffix.lower()))]
    if clouds := [file for file in files if file.suffix.lower() == ".e57"]:
        return clouds
    raise InputError(f"{found[0]}: has points but no faces; export a mesh, or the points as E57")


def _refuse_unposed(files: list[Path], folder: Path) -> None:
    """Pictures whose poses were forgotten must not pass for a mesh alone."""
    texts = [file for file in files if file.suffix.lower() in (".mtl", ".gltf", ".usda", ".ply")]
    with reading(folder, "a folder"):
        materials = folded("".join(read_text(file, most=2**20) for file in texts))
    loose = [f for f in files if f.suffix.lower() in SUFFIXES and folded(f.stem + ".") not in materials]
    for file in (file for file in loose if "colorplan" not in file.name):  # a MatterPak's floor plans
        width, height = size_of(file) or (0, 1)
        if width == 2 * height or file.parent.name.lower() in ("images", "color", "panos"):
            raise InputError(
                f"{folder}: has pictures, such as {file.name}, but no transforms.json or other file of poses; "
                "add one, or use --mesh-only"
            )
