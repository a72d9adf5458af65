"""Each part's own texture shows what the atlas did, and the copies that a reader may make stay small."""

import numpy as np

from defurnish.core.result.cuttings import cuttings


def colours(texture, uvs):
    x, y = (uvs.mean(1) * texture.shape[1::-1]).astype(int).T
    return texture[y, x]


def test_every_triangle_keeps_its_texels_and_no_part_gets_the_whole_page():
    random = np.random.default_rng(0)
    page, part = random.integers(0, 256, (2048, 3072, 3), "u1"), random.integers(200, size=600)
    uvs = random.uniform(0, 0.98, (600, 1, 2)) + random.uniform(0, 0.02, (600, 3, 2))
    found, copied = np.zeros((600, 3), "u1"), 0
    for texture, faces, theirs in cuttings(page, uvs, part):
        found[faces] = colours(texture, theirs)
        copied += texture.size * len(set(part[faces]))
    assert np.array_equal(found, colours(page, uvs))
    assert copied < 0.1 * page.size * len(set(part))
