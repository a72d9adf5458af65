"""The tour and the report's viewer, driven in Chromium. Any console error or outside request fails a test."""

import io
import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import cv2
import numpy as np
import pytest
from browser import needs_chromium
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from results import command
from scipy.spatial.transform import Rotation
from sites import facts_of, needs_viewers

from defurnish.core.capture.camera import Camera
from defurnish.core.publish.source import read_source
from defurnish.core.views.crops import Crop, cut

pytestmark = [needs_chromium, needs_viewers]
DESKTOP = {"viewport": {"width": 1024, "height": 640}}
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
MARKUP = '</title><img src=x onerror="alert(1)"> & $logo'
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def chromium():
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--enable-unsafe-swiftshader"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)


@pytest.fixture
def visit(chromium):
    faults, endings = [], []

    def open_page(folder, device=DESKTOP, served=False, name="index.html"):
        home = folder.as_uri()
        if served:  # below the root, as on a shared host
            server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent))
            threading.Thread(target=server.serve_forever).start()
            endings.extend([server.server_close, server.shutdown])
            home = f"http://127.0.0.1:{server.server_port}/{folder.name}"
        page = chromium.new_page(**device)
        endings.append(page.close)
        page.set_default_timeout(60_000)
        page.loaded = []

        def note(request):
            if request.url.startswith(f"{home}/"):
                page.loaded.append(folder / unquote(urlsplit(request.url.removeprefix(f"{home}/")).path))
            elif not request.url.startswith(("blob:", "data:")):
                faults.append(request.url)

        page.on("request", note)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"{home}/{name}")
        return page

    yield open_page
    for end in reversed(endings):
        end()
    assert faults == []


def arrived(page):
    """The view's address, as numbers."""
    page.wait_for_selector("[aria-busy=false]")
    fragment = urlsplit(page.evaluate("location.href")).fragment
    return {key: float(value) for key, (value,) in parse_qs(fragment).items()}


def changes(page, act):
    arrived(page)
    page.wait_for_timeout(500)  # the address follows a moment after the view
    before = page.evaluate("location.hash")
    act()
    page.wait_for_function("before => location.hash !== before", arg=before)
    return arrived(page)


def jump(page, view, heading, pitch=0, zoom=40):
    address = f"#view={view + 1}&heading={heading:.1f}&pitch={pitch}&zoom={zoom}"
    page.evaluate("to => new Promise(done => { addEventListener('hashchange', done); location.hash = to })", address)
    return arrived(page)


def middle_of(page, selector, side=300):
    box = page.locator(selector).bounding_box()
    clip = {"x": box["x"] + (box["width"] - side) / 2, "y": box["y"] + (box["height"] - side) / 2}
    shot = page.screenshot(clip=clip | {"width": side, "height": side}, style="#spots, #plan { display: none }")
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), float)


def eventually(page, is_so):
    assert any(is_so() or page.wait_for_timeout(300) for _ in range(60))


@pytest.mark.parametrize("served", [False, True], ids=["file", "server"])
@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_visitor_steps_into_the_next_room_and_keeps_the_heading(visit, site, device, served):
    page, facts = visit(site, device, served), facts_of(site)
    assert arrived(page)["view"] == facts["start"][0] + 1 and middle_of(page, "#look").std() > 5
    expect(page.locator("#disclosure")).to_have_text("Digitally emptied")
    expect(page.locator("[data-layer=furnished]")).to_be_hidden()
    for control in page.locator("nav button, #tour .bar > :visible").all():
        box = control.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= device["viewport"]["width"] and box["y"] < 610

    views = facts["views"]
    start, step = next((n, s) for n, v in enumerate(views) for s in v["steps"] if views[s["to"]]["room"] != v["room"])
    before = jump(page, start, np.degrees(np.arctan2(*np.subtract(step["spot"], views[start]["eye"])[:2])) % 360)
    spot = page.locator(f"#spots [data-to='{step['to']}']")
    assert changes(page, spot.tap if device is PHONE else spot.click) == before | {"view": step["to"] + 1}
    expect(page.locator("#place option:checked")).to_have_text(facts["rooms"][views[step["to"]]["room"]]["name"])
    if device is PHONE:
        page.tap("#toggle-plan")
    room, you = (page.locator(f"#plan {part}").bounding_box() for part in (".here", "#you circle"))
    assert 0 < you["x"] - room["x"] < room["width"] and 0 < you["y"] - room["y"] < room["height"]


def test_keys_and_the_mouse_turn_zoom_and_step(visit, stored, tmp_path):
    site = tmp_path / "site"
    assert command("publish", stored, "-o", site) == 0
    page, view = visit(site), facts_of(site)["views"][0]
    step = view["steps"][0]
    arrived(page)
    expect(page.locator("#plan")).to_be_hidden()
    jump(page, 0, np.degrees(np.arctan2(*np.subtract(step["spot"], view["eye"])[:2])))
    assert changes(page, lambda: page.keyboard.press("Enter"))["view"] == step["to"] + 1
    jump(page, 0, 10)

    def hold(key, until):
        page.keyboard.down(key)
        page.wait_for_function(f"look.viewer.{until}")
        page.keyboard.up(key)

    assert changes(page, lambda: hold("ArrowRight", "getPosition().yaw > 0.2"))["heading"] > 11
    assert changes(page, lambda: hold("+", "getZoomLevel() > 42"))["zoom"] > 41

    def drag():
        page.mouse.move(500, 200)
        page.mouse.down()
        page.mouse.move(500, 300, steps=3)
        page.mouse.up()

    assert changes(page, drag)["pitch"] > 3


def test_the_switch_the_slider_the_changes_and_the_studios_words(visit, copied, tmp_path):
    building = json.loads((copied / "building.json").read_bytes())
    building["storeys"][0]["rooms"][0]["name"] = MARKUP
    (copied / "building.json").write_text(json.dumps(building))
    Image.new("RGB", (900, 300), "red").save(logo := tmp_path / "logo.jpg")
    words = "--with-originals", "--title", MARKUP, "--logo", logo, "--colour", "teal"
    site = tmp_path / "site"
    assert command("publish", copied, "-o", site, *words) == 0
    page = visit(site)
    assert page.title() == page.inner_text("h1") == MARKUP and MARKUP in page.locator("option").all_text_contents()
    assert page.evaluate("document.images[0].naturalWidth") == 288
    expect(page.locator("[data-page=tour]")).to_have_css("background-color", "rgb(0, 128, 128)")
    jump(page, int(arrived(page)["view"]) - 1, arrived(page)["heading"], -25, 10)
    seen = {}
    for layer in ("empty", "furnished", "changes", "compare"):
        page.click(f"[data-layer={layer}]")
        arrived(page)
        seen[layer] = middle_of(page, "#look")
    assert min(abs(seen[layer] - seen["empty"]).mean() for layer in ("furnished", "changes")) > 8
    for percent, layer in ((100, "furnished"), (0, "empty")):
        page.fill("#split", str(percent))
        eventually(page, lambda layer=layer: abs(middle_of(page, "#look") - seen[layer]).mean() < 3)


def test_the_tape_measures_the_floor_and_every_download_is_there(visit, site):
    page, facts = visit(site), facts_of(site)
    arrived(page)
    assert site / "views" / "model.js" not in page.loaded
    page.click("[data-page=model]")
    expect(page.locator("#length")).to_have_text("Click two points to measure")
    ends = [[*room["label"], facts["storeys"][0]["level"]] for room in facts["rooms"]]
    project = "([x, y, z]) => new Viewers.Vector3(x, z, -y).project(model.camera).toArray()"
    canvas = page.locator("#model canvas")
    box = canvas.bounding_box()
    for x, y, _ in (page.evaluate(project, end) for end in ends):
        canvas.click(position={"x": (1 + x) * box["width"] / 2, "y": (1 - y) * box["height"] / 2})
    assert float(page.inner_text("#length").split()[0]) == pytest.approx(np.linalg.norm(np.subtract(*ends)), abs=0.06)
    page.click("[data-page=downloads]")
    links = [unquote(link.get_attribute("href")) for link in page.locator("#downloads a").all()]
    assert {name.rpartition(".")[2] for name in links} == {"zip", "svg", "dxf", "glb", "jpg", "txt"}
    assert all((site / name).is_file() for name in links)


def test_a_tilted_8k_panorama_starts_light_and_is_level_and_sharp(visit, copied, tmp_path):
    first, poses = read_source(copied).cameras[0], json.loads((copied / "transforms.json").read_bytes())
    first.pose[:3, :3] = Rotation.from_euler("xy", [9, -14], degrees=True).as_matrix() @ first.pose[:3, :3]
    poses["frames"] = [poses["frames"][0] | {"transform_matrix": first.pose.tolist()}]
    (copied / "transforms.json").write_text(json.dumps(poses))
    blotches = np.random.default_rng(0).integers(40, 216, (48, 96, 3), "u1")
    pixels = cv2.resize(blotches, (8192, 4096), interpolation=cv2.INTER_LINEAR)
    pixels[:, ::2] += 30  # stripes that only the full size can hold
    Image.fromarray(pixels).save(first.path, quality=95)
    site = tmp_path / "site"
    assert command("publish", copied, "-o", site) == 0

    page = visit(site, served=True)
    arrived(page)
    page.wait_for_load_state("networkidle")
    assert 0.5e6 < sum(path.stat().st_size for path in page.loaded) < 1.5e6
    page.mouse.wheel(0, -1)
    jump(page, 0, 30, 0, 100)
    field = 2 * np.arctan(np.tan(np.radians(10)) * 300 / page.locator("#look").bounding_box()["height"])
    true = cut(pixels, Camera(first.path, first.pose, 8192), Crop(60, 0, np.degrees(field)), 300).astype(float)
    eventually(
        page, lambda: abs(np.diff(middle_of(page, "#look"), axis=1)).mean() > 0.6 * abs(np.diff(true, axis=1)).mean()
    )
    assert abs(cv2.blur(middle_of(page, "#look") - true, (9, 9))).mean() < 5


def test_the_report_shows_a_spot_in_perspective_before_and_after(visit, result):
    page = visit(result, name="report.html")
    page.click(".spots [data-look]")
    page.wait_for_selector("[aria-busy=false]")
    page.fill("dialog input", "100")
    before = middle_of(page, ".look", 150)
    page.fill("dialog input", "0")
    assert "removed" in page.inner_text("dialog p") and abs(middle_of(page, ".look", 150) - before).mean() > 8
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()
