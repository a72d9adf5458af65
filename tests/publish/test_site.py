"""What `defurnish publish` writes, leaves out and refuses."""

import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD
from results import command
from sites import contents_of, facts_of, needs_viewers, pictures_in

from defurnish.core.publish import write
from defurnish.core.publish.glb import _packed, jpeg, read_model

pytestmark = needs_viewers


def test_it_holds_no_name_path_or_position(result, tmp_path):
    delivered = next(result.glob("panos/*"))
    with Image.open(delivered) as image:
        assert image.getexif().get_ifd(IFD.GPSInfo) and b"Ownername" in delivered.read_bytes()
    site = tmp_path / "site"
    assert command("publish", result, "-o", site, "--with-originals", "--logo", delivered) == 0
    for name, data in contents_of(site):
        for secret in ("Ownername", tmp_path.name, str(tmp_path.parent), "to_source"):
            assert secret not in name and secret.encode() not in data, name
    pictures = list(pictures_in(site))
    assert len(pictures) > 50 and not [name for name, image in pictures if image.getexif()]


def test_the_mesh_loses_foreign_names_and_unused_texels(stored, tmp_path):
    model = read_model(stored / "mesh.glb")
    document, page = model.document, np.full((256, 256, 3), 200, "u1")
    for part in (document["nodes"][0], document["materials"][0], document["images"][0]):
        part |= {"name": "Ownername", "extras": {"file": "Ownername.blend"}}
    coordinates = document["accessors"][document["meshes"][0]["primitives"][0]["attributes"]["TEXCOORD_0"]][
        "bufferView"
    ]
    page[160:] = 255, 0, 0  # blue, where no face will be
    upper_half = (np.frombuffer(model.views[coordinates], "<f4") / 2).tobytes()
    changed = {document["images"][0]["bufferView"]: jpeg(page, 90), coordinates: upper_half}
    (stored / "mesh.glb").write_bytes(_packed(document, model.views, changed))

    site = tmp_path / "site"
    assert command("publish", stored, "-o", site) == 0
    assert not [name for name, data in contents_of(site) if b"Ownername" in data]
    pages = [np.asarray(image, int) for _, image in pictures_in(site) if image.size == (256, 256)]
    assert len(pages) == 2 and all(abs(page - 200).max() < 20 for page in pages)
    assert np.array_equal(read_model(site / "mesh.glb").mesh.corners, model.mesh.corners)


def test_each_room_has_stills_that_say_what_they_are(result, site):
    (storey,) = json.loads((result / "building.json").read_bytes())["storeys"]
    assert len(storey["rooms"]) == 2
    for room in storey["rooms"]:
        stills = list(site.glob(f"stills/{room['name']} - *.jpg"))
        assert 1 <= len(stills) <= 3 and room["name"].encode() in (site / "mesh.glb").read_bytes()
        for still in map(Image.open, stills):
            label = np.asarray(still.convert("L"))[-36:-20, 20:150]
            assert b"digitalsourcetype/composite" in still.info["xmp"] and label.min() < 90 and label.max() > 240
    assert zipfile.ZipFile(site / "stills.zip").namelist() == sorted(path.name for path in site.glob("stills/*"))
    assert {path.suffix for path in site.glob("plans/*")} == {".svg", ".dxf"}


def test_an_earlier_result_publishes_without_rooms(stored, tmp_path, capsys):
    site = tmp_path / "site"
    assert command("publish", stored, "-o", site, "--with-originals") == 0
    assert "no room names and no plans" in capsys.readouterr().err
    assert len(facts_of(site)["views"]) == 3 and (site / "stills" / "View - 1.jpg").exists()
    (stored.parent / "capture" / "panos" / "001.jpg").unlink()
    assert command("publish", stored, "-o", site, "--with-originals") == 2
    assert "001.jpg" in capsys.readouterr().err


def test_publishing_again_takes_the_originals_back_and_keeps_the_users_files(result, site, tmp_path):
    assert command("publish", result, "-o", tmp_path, "--with-originals") == 0
    assert list(tmp_path.glob("*/*furnished*"))
    (tmp_path / "CNAME").write_text("mine")
    assert command("publish", result, "-o", tmp_path) == 0
    assert dict(contents_of(tmp_path)).keys() == dict(contents_of(site)).keys() | {"CNAME"}
    (tmp_path / "index.html").write_text("mine")
    assert command("publish", result, "-o", tmp_path) == 2 and (tmp_path / "index.html").read_text() == "mine"


def test_the_user_hears_what_is_open_and_the_client_does_not(copied, tmp_path, capsys):
    report = json.loads((copied / "report.json").read_bytes()) | {"status": "review", "left_out": ["007"]}
    report["objects"][0]["confidence"], report["settings"]["rooms"] = 0.1, "Room 1"
    (copied / "report.json").write_text(json.dumps(report))
    plan = next(copied.glob("plans/*.svg"))
    plan.write_text(plan.read_text("utf-8") + "<!-- /home/Ownername -->", "utf-8")
    site = tmp_path / "site"
    assert command("publish", copied, "-o", site) == 0
    said = capsys.readouterr().err
    assert all(words in said for words in ("needs review", "in doubt", "left out: 1", "only these rooms", plan.name))
    assert not list(site.glob("plans/*.svg")) and "review" not in (site / "index.html").read_text("utf-8")


def test_room_names_make_distinct_files_within_the_site(copied, tmp_path):
    building = json.loads((copied / "building.json").read_bytes())
    for room, name in zip(building["storeys"][0]["rooms"], ("../Küche: <b>", "küche/b?"), strict=True):
        room["name"] = name
    (copied / "building.json").write_text(json.dumps(building))
    site = tmp_path / "site"
    assert command("publish", copied, "-o", site) == 0
    stills = sorted(path.name.casefold() for path in site.glob("stills/*"))
    assert stills == [f"küche b - {n + 1}.jpg" for n in range(len(list(site.glob("thumbnails/*"))))]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("out -o out", "holds other files"),
        ("out -o .", "holds other files"),
        ("out -o out/report.json", "is a file"),
        ("out/panos -o site", "not a finished result"),
        ("out -o site --colour red;top:0", "not a colour"),
        ("out -o site --logo out/report.html", "not a JPEG, PNG"),
        ("out -o site --logo missing.png", "missing.png"),
        (f"out -o site --title {'a' * 201}", "the limit is 200"),
    ],
    ids=lambda words: words[:30],
)
def test_a_bad_call_is_named_and_changes_nothing(words, cause, copied, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before = dict(contents_of(tmp_path))
    assert command("publish", *words.split()) == 2 and cause in capsys.readouterr().err
    assert dict(contents_of(tmp_path)) == before and not (tmp_path / "site").exists()


@pytest.mark.parametrize("name", ["mesh.glb", "report.json", "building.json", "transforms.json", "panos/*", "edits/*"])
def test_a_file_that_was_cut_short_is_named(name, copied, tmp_path, capsys):
    path = min(copied.glob(name))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert command("publish", copied, "-o", tmp_path / "site") == 2
    assert path.name in capsys.readouterr().err and not (tmp_path / "site").exists()


def test_without_the_viewers_it_says_what_is_missing(result, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(write, "has_viewers", lambda: False)
    assert command("publish", result, "-o", tmp_path) == 2 and "npm" in capsys.readouterr().err
