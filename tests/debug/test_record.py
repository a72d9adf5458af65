"""The debug page, from a pixel of a view to what lies there."""

import numpy as np
import pytest
from browser import needs_chromium, probed
from PIL import Image
from scenes import box, room, sheet

from defurnish.core.capture.camera import Camera
from defurnish.core.debug import record
from defurnish.core.debug.views import note_view, recorded_layers
from defurnish.core.errors import InputError
from defurnish.core.geometry.grid import Grid
from defurnish.core.geometry.planes import UP, Plane
from defurnish.core.geometry.rays import Caster

MARKUP = '</script><img src=x onerror="document.title=1"> ../%'
CLICK = """<script>(async () => {
  const until = async ready => { while (!ready()) await new Promise(go => setTimeout(go, 10)); };
  location.hash = document.querySelector("nav a[href^='#view']").hash;
  await until(() => buffers.length);
  const found = [];
  for (const [x, y] of PLACES) {
    await pick(main.querySelector("figure"), x, y);
    await until(() => [...behind.querySelectorAll("img")].every(image => image.naturalWidth));
    const spot = behind.querySelector(".spot")?.style;
    const names = [...behind.querySelectorAll("h2")].map(heading => heading.textContent);
    found.push({names, text: behind.innerText, spot: spot && [spot.left, spot.top].map(parseFloat)});
  }
  document.body.textContent = "FOUND" + JSON.stringify(found) + "FOUND";
})()</script>"""


@needs_chromium
def test_a_click_in_a_view_leads_to_the_object_and_the_spot_on_the_surface(tmp_path):
    pose = np.array([[1.0, 0, 0, 2], [0, 0, -1, 2], [0, 1, 0, 1.5], [0, 0, 0, 1]])
    camera, floor = Camera(tmp_path / "a #1.png", pose, 64), Grid(Plane(UP, 0), np.zeros(2), 0.1, (40, 50))
    with record.recording(tmp_path / "debug"):
        record.note("object", MARKUP, {"reason": MARKUP}, shape=box((3.5, 0.5, 0), (4.5, 1.5, 0.5)))
        record.note("object", "next door", shape=box((6, 1, 1), (7, 3, 2)))
        record.note("surface", 0, shape=sheet((0, 0, 0), (5, 0, 0), (0, 4, 0)))
        record.note("surface", 0, {"area": 20.0}, {"holes": np.zeros(floor.shape, bool)}, grid=floor)
        note_view(camera, {"after": np.zeros((32, 64, 3), "u1")}, Caster(room()), recorded_layers())
    places = np.transpose(camera.pixels(np.array([[4.0, 1, 0], [1, 3, 0], [5, 2, 1.5]]), 1000)) / [1000, 500]
    probe = CLICK.replace("PLACES", str(places.tolist()))
    covered, bare, wall = probed(tmp_path / "debug" / "index.html", probe, tmp_path / "profile")
    assert covered["names"] == [f"object {MARKUP}", "surface 0"] and covered["text"].count(MARKUP) == 2
    assert covered["spot"] == pytest.approx([80, 75], abs=2)
    assert bare["names"] == ["surface 0"] and bare["spot"] == pytest.approx([20, 25], abs=2)
    assert wall["names"] == []


def test_a_later_run_replaces_only_the_kinds_that_it_notes(tmp_path):
    for notes in ([("object", 1), ("surface", 1), ("surface", 2)], [("surface", 3)]):
        with record.recording(tmp_path):
            for kind, name in notes:
                record.note(kind, name)
    assert [path.relative_to(tmp_path).parts for path in sorted(tmp_path.glob("*/*"))] == [
        ("object", "1"),
        ("surface", "3"),
    ]


def test_a_folder_with_other_files_is_refused(tmp_path):
    (tmp_path / "object").mkdir()
    with pytest.raises(InputError, match="neither empty"), record.recording(tmp_path):
        pass
    assert record.note("object", 1) is None and (tmp_path / "object").exists()


def test_each_type_of_array_can_be_read_from_its_picture(tmp_path):
    rows = {"mask": [False, True], "labels": [-1, 7], "share": [0.2, 1.0]}
    with record.recording(tmp_path):
        home = record.note("surface", 0, pictures={title: np.array([row]) for title, row in rows.items()})
    mask, labels, share = (np.asarray(Image.open(home / f"{title}.png"))[0] for title in rows)
    assert mask.tolist() == [0, 255] and share.tolist() == [51, 255] and labels.any(1).tolist() == [False, True]
