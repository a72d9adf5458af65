"""Write the site. Nothing is copied from the result unseen: each file is made anew, or is known by its hash."""

import re
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from ..capture.camera import Camera
from ..errors import InputError
from ..geometry.rays import Caster
from ..result.draft import Draft
from ..result.folder import is_ours, read_ledger, require_free
from ..result.lock import locked
from ..result.viewer import as_script, has_viewers
from ..slices import Work, each, part
from . import Brand, framing
from .framing import Frame
from .glb import clean_files, read_model
from .page import INDEX, dress, tour_facts, write_page
from .pictures import CHANGES_WIDTH, cut_still, disclosure_xmp, levels_of, read_pixels, write_changes, write_tiles
from .source import Source, read_edits, read_source

NO_VIEWERS = (
    "this install has no viewers, since npm did not fetch them; use a zip or the wheel from `python build.py package`, "
    "or install Node.js with npm and then install Defurnish again"
)
EMPTIED, FURNISHED = "Digitally emptied", "As photographed"
THUMBNAIL = 480, 320


def check(site: Path, brand: Brand) -> None:
    """All that can be refused before there is a result."""
    if not has_viewers():
        raise InputError(NO_VIEWERS)
    dress(brand)
    require_free(site, [], [])
    earlier = read_ledger(site)[0]
    # Whatever else a folder holds would be sent along with the site.
    if INDEX not in earlier and (earlier or any(site.glob("[!.]*"))):
        raise InputError(f"{site}: holds other files than a site; choose a new or an empty folder")
    require_free(site, list(earlier), [])


def publish(out: Path, site: Path, brand: Brand, originals: list[Camera] | None = None) -> Work[list[str]]:
    """`originals` are the furnished pictures, if they are to be shown. Returns what the user should know."""
    check(site, brand)
    source = read_source(out)
    if out.resolve().is_relative_to(site.resolve()):
        raise InputError(f"{site}: holds the result, which shows the furnished rooms; choose another folder")
    furnished = {camera.name: camera for camera in originals or []}
    if originals is not None and (lacking := [c.name for c in source.cameras if c.name not in furnished]):
        raise InputError(f"{out}: the original of picture {lacking[0]} is not in its scene")
    with locked(site), Draft(site, "site").passing() as draft:
        with draft.making("site") as (folder, _):
            notices = yield from _write(source, folder, brand, furnished)
        draft.seal(["site"], [str(brand.logo)] if brand.logo else [])
        draft.publish()
    return source.notices + notices + ["the site shows the furnished rooms, as you asked"] * bool(furnished)


def _write(source: Source, folder: Path, brand: Brand, furnished: dict[str, Camera]) -> Work[list[str]]:
    for name in ("code", "views", "stills", "thumbnails"):
        (folder / name).mkdir()
    cameras, model = source.cameras, read_model(source.folder / "mesh.glb")
    whole, small = yield from part(clean_files(model, [name for name, _ in source.storeys]), 0, 0.1)
    (folder / "mesh.glb").write_bytes(whole)
    (folder / "views" / "model.js").write_bytes(as_script(small))
    building, sights = Caster(model.mesh), []
    for camera in cameras:
        sights.append(framing.look_round(building, camera, read_edits(source, camera, framing.WIDTH)))
        yield 0.1 + 0.1 * len(sights) / len(cameras)
    frames = framing.choose_frames(sights, [camera.name for camera in cameras], source.rooms)
    names = _still_names(source, frames)

    def write_view(n: int) -> None:
        camera, levels = cameras[n], levels_of(cameras[n])
        layers = [("empty", camera, "", EMPTIED)]
        layers += [("furnished", furnished[camera.name], ", furnished", FURNISHED)] if furnished else []
        for layer, picture, ending, caption in layers:
            pixels = read_pixels(picture)
            coarse = write_tiles(pixels, levels, folder / "views" / f"{n}-{layer}")
            if picture is camera:
                edits = read_edits(source, camera, min(CHANGES_WIDTH, coarse.shape[1]))
                write_changes(coarse, edits, folder / "views" / f"{n}-changes")
            for number in np.flatnonzero([frame.camera == n for frame in frames]):
                still = cut_still(pixels, camera, frames[number], caption)
                xmp = disclosure_xmp(source.generated) if picture is camera else b""
                still.save(folder / "stills" / f"{names[number]}{ending}.jpg", quality=92, xmp=xmp)
                if picture is camera:
                    still.resize(THUMBNAIL, reducing_gap=1.5).save(folder / "thumbnails" / f"{number}.jpg")

    yield from part(each(write_view, range(len(cameras))), 0.2, 0.97)
    with zipfile.ZipFile(folder / "stills.zip", "w") as archive:
        for path in sorted((folder / "stills").iterdir()):
            archive.write(path, path.name)
    plans, notices = _copy_plans(source, folder)
    if bare := [room.name for n, room in enumerate(source.rooms) if n not in {frame.room for frame in frames}]:
        notices.append(f"no picture shows enough for a still of: {', '.join(bare)}")
    fields, logo = dress(brand)
    if logo:
        (folder / "logo.png").write_bytes(logo)
    facts = tour_facts(source, building, [framing.best_frame(sight, n) for n, sight in enumerate(sights)], frames)
    stills = [f"stills/{name}.jpg" for name in names]
    write_page(folder, fields, facts | {"originals": bool(furnished)}, stills, ["stills.zip", *plans, "mesh.glb"])
    return notices


def _still_names(source: Source, frames: list[Frame]) -> list[str]:
    """After their rooms, in words that every file system takes."""
    names, counts = [], Counter[str]()
    for frame in frames:
        room = "View" if frame.room is None else source.rooms[frame.room].name
        stem = re.sub(r"[^\w'()&+-]+", " ", room)[:50].strip() or "Room"
        counts[stem.casefold()] += 1
        names.append(f"{stem} - {counts[stem.casefold()]}")
    return names


def _copy_plans(source: Source, folder: Path) -> tuple[list[str], list[str]]:
    """Their names, and notices. A drawing program saves its user's name and folders into a plan."""
    ledger, copied, notices = read_ledger(source.folder)[0], [], []
    for path in sorted(source.folder.glob("plans/[!.]*")):
        if is_ours(path, ledger.get(name := f"plans/{path.name}", [])):
            (folder / "plans").mkdir(exist_ok=True)
            shutil.copyfile(path, folder / name)
            copied.append(name)
        else:
            notices.append(f"{name} is left out, since another program has saved it, and may have put names in it")
    return copied, notices
