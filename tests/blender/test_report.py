"""report.html, as Chromium shows it."""

import re
from dataclasses import replace

import bpy
from browser import needs_chromium, probed
from looking import largest, scan, things

from defurnish.core.result import report
from defurnish.operators.scene import roles
from defurnish.operators.scene.labels import as_text

MARKUP = '<img src=x onerror="document.title=1"> & "quoted"'
PROBE = """<script>addEventListener("load", () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const top = element => element.getBoundingClientRect().top;
  const [slider, other] = all(".pair input"), clip = input => getComputedStyle(input.previousElementSibling).clipPath;
  const at_first = clip(slider);
  slider.value = 20;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  const plan = all(".plan")[0].getBoundingClientRect();
  const within = box => box.left >= plan.left && box.right <= plan.right;
  document.body.textContent = "FOUND" + JSON.stringify({
    title: document.title,
    text: document.body.innerText,
    widths: all("img").map(image => image.naturalWidth),
    clips: [at_first, clip(slider), clip(other)],
    order: [".spots", ".plan", ".pair"].map(selector => top(all(selector)[0])),
    drawn: [".camera", ".remove", ".unsure"]
      .map(s => all(".plan " + s).filter(e => within(e.getBoundingClientRect())).length),
    dead_links: all("a[href^='#']").map(link => link.getAttribute("href")).filter(to => !document.querySelector(to)),
    addresses: all("[src], [href]").map(element => element.getAttribute("src") ?? element.getAttribute("href")),
  }) + "FOUND";
})</script>"""


@needs_chromium
def test_the_report_works_offline_and_shows_doubt_first(defurnished, sample, tmp_path):
    found, number = things(), largest(lambda thing: not thing.removed)
    found[number] = replace(found[number], confidence=0.4, reason=MARKUP)
    scan()[roles.THINGS], scan()[roles.WARNINGS] = as_text(found), MARKUP
    bpy.ops.defurnish.export(directory=str(tmp_path / "out"))
    page = tmp_path / "out" / "report.html"
    seen = probed(page, PROBE, tmp_path / "profile")

    assert seen["title"] == "Defurnish report" and seen["text"].count(MARKUP) == 2
    assert len(seen["widths"]) == 2 * len(sample.cameras) and min(seen["widths"]) > 0
    assert seen["clips"][0] == seen["clips"][2] != seen["clips"][1] and "80%" in seen["clips"][1]
    assert seen["order"] == sorted(seen["order"])
    unsure = sum(thing.confidence < 0.6 for thing in found)
    assert seen["drawn"] == [len(sample.cameras), sum(thing.removed for thing in found), unsure]
    assert seen["dead_links"] == []
    files = [address for address in seen["addresses"] if not re.match("#|data:", address)]
    assert files and all((page.parent / name).is_file() for name in files)


def test_without_the_viewers_the_report_keeps_its_flat_sliders(defurnished, sample, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "has_viewers", lambda: False)
    bpy.ops.defurnish.export(directory=str(tmp_path))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count('class="pair"') == len(sample.cameras) and "data-look" not in page
