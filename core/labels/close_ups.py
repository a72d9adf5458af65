"""Choose the crops: a ring round each picture, since a person may be in any, and close-ups of what is in doubt."""

import numpy as np

from ..capture.camera import Camera
from ..capture.pictures import read_coverage
from ..geometry.mesh import Mesh, groups, lengths
from ..views.crops import SIZE, Crop, crop_toward, inset
from ..views.gbuffer import GBuffer
from .things import Verdict

RING_FIELD, RING_PITCH = 105.0, -15.0  # degrees
LEGIBLE = 60  # pixels across an object, for a network to know it
SETTLED = 0.85  # a confidence that needs no close-up
VIEWS = 2  # of each object in doubt
MOST_CLOSE_UPS = 1  # a picture, on average


def ring(camera: Camera) -> list[Crop]:
    """Four crops that overlap; for a photo, those that it reaches into."""
    ahead = crop_toward(-camera.pose[:3, 2], RING_FIELD)
    crops = [Crop(ahead.heading + turn, RING_PITCH, RING_FIELD) for turn in range(0, 360, 90)]
    if (real := read_coverage(camera, 128)) is None:
        return crops
    rays = camera.all_rays(128)[real]
    if len(rays) and (reach := 0.5 - inset(ahead.places(rays)).min()) < 0.55:
        return [ahead._replace(field=float(np.degrees(2 * np.arctan(reach * ahead.span))) + 3)]
    return [crop for crop in crops if (inset(crop.places(rays)) > 0.1).any()]


def plan_crops(mesh: Mesh, piece: np.ndarray, verdicts: list[Verdict], gbuffers: list[GBuffer]) -> list[list[Crop]]:
    """For each picture. `piece` is each face's object, or -1."""
    plans = [ring(gbuffer.camera) for gbuffer in gbuffers]
    owner, members = np.append(piece, -1) + 1, groups(piece)
    # (pictures, objects) in solid angle
    shown = np.array([_solid_angles(owner, gbuffer, len(verdicts)) for gbuffer in gbuffers])
    doubtful = [n for n, faces in members.items() if verdicts[n].confidence < SETTLED and mesh.areas[faces].sum() > 0.1]
    spare = MOST_CLOSE_UPS * len(gbuffers)
    for number in sorted(doubtful, key=lambda n: (verdicts[n].confidence, -shown[:, n].max())):
        points = mesh.centres[members[number]]
        centre, radius = (points.min(0) + points.max(0)) / 2, float(np.linalg.norm(np.ptp(points, axis=0))) / 2
        for picture in np.argsort(-shown[:, number], kind="stable")[:VIEWS]:
            toward, across = centre - gbuffers[picture].camera.origin, np.sqrt(shown[picture, number])
            if not spare or across < 0.03 or any(_shows(crop, toward, across) for crop in plans[picture]):
                continue
            field = np.degrees(2 * np.arctan(2.5 * radius / lengths(toward)))  # with room round it, for context
            plans[picture].append(crop_toward(toward, float(np.clip(field, 40, 90))))
            spare -= 1
    return plans


def _solid_angles(owner: np.ndarray, gbuffer: GBuffer, count: int) -> np.ndarray:
    face = gbuffer.face[: gbuffer.last_sharp_row : 2, ::2]
    weights = np.broadcast_to(gbuffer.solid_angles()[: gbuffer.last_sharp_row : 2], face.shape)
    return np.bincount(owner[face].ravel(), weights.ravel(), count + 1)[1:] * (2 * np.pi / len(gbuffer.face)) ** 2


def _shows(crop: Crop, toward: np.ndarray, across: float) -> bool:
    """`across` is the object's size in radians."""
    return bool(inset(crop.places(toward)) > 0.04 and (across / crop.span * SIZE > LEGIBLE or crop.field < 50))
