"""A scan's upright edges against a picture's own."""

import numpy as np
import pytest
from PIL import Image
from scenes import box, photograph, room

from defurnish.core.capture.pictures import resized
from defurnish.core.geometry.mesh import join
from defurnish.core.geometry.rays import Caster
from defurnish.core.views.gbuffer import WIDTH, render_gbuffer
from defurnish.core.views.silhouettes import silhouette_shifts, slid


@pytest.mark.parametrize("error", [-0.04, 0, 0.04])
def test_a_pillar_that_was_scanned_too_fat_or_too_thin_is_moved_to_its_outline(tmp_path, error):
    def colour(points, normals):
        return np.where(abs(points[:, 1:2] - 2.2) < 0.21, 220.0, 120) + 0 * points

    def scan(margin):
        return Caster(join([room(), box((2.2 - margin, 2, 0), (2.8 + margin, 2.4, 2.6))]))

    (camera,) = photograph(tmp_path, scan(0).mesh, [(2.5, 0.8, 1.5)], colour, 2 * WIDTH)
    picture = np.asarray(Image.open(camera.path))
    true, seen = (render_gbuffer(scan(margin), camera, resized(picture, WIDTH)) for margin in (0, error))
    moved = slid(seen.distance, silhouette_shifts(seen, picture, np.full(seen.face.shape, np.inf)))
    before, after = (abs(distance - true.distance)[200:330] > 0.5 for distance in (seen.distance, moved))
    assert before.sum(1).mean() >= 200 * abs(error)
    assert after.sum(1).mean() < 2
