"""The report, for programs and for people."""

import json
from html import escape
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from ... import __version__
from ..labels.things import SURE, Thing
from . import PRIVATE
from .folder import FORMAT_VERSION, REPORT
from .viewer import BUNDLE, LOOK, has_viewers

MOST_SPOTS = 10  # close-ups, unless more objects than that were kept in doubt
DOUBTFUL = 0.8  # a removal of lower confidence is shown among the spots to check
KEY = "Blue dots are the cameras. Red was removed; yellow is in doubt, and was kept. Click any of them."


def make_report(
    settings: dict[str, Any],
    things: list[Thing],
    pictures: list[dict[str, Any]],
    left_out: dict[str, str],
    faces: dict[str, int],
    seconds: dict[str, float],
    warnings: list[str],
    sights: dict[int, tuple[int, list[float]]],
    repainted: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """`sights` say in which picture each doubtful object shows, and where. `repainted` is diffusion's tally."""
    rejected = (repainted or {}).get("rejected", {})
    warnings = [
        *warnings,
        *(
            f"the guard kept the patch fill in {count} of the repainted views: {fault}"
            for fault, count in rejected.items()
        ),
    ]
    seen = {number: {"seen_in": {"picture": picture, "at": at}} for number, (picture, at) in sights.items()}
    facts = ("kind", "name", "removed", "confidence", "reason", "centre", "size")
    return {
        "format_version": FORMAT_VERSION,
        "defurnish_version": __version__,
        "status": "review" if left_out or any(thing.confidence < SURE for thing in things) else "done",
        "summary": f"{count_things(things)} Pictures edited: {sum(p['edited'] for p in pictures)} of {len(pictures)}.",
        "settings": settings,
        "warnings": [*(f"picture {name} is left out: {why}" for name, why in left_out.items()), *warnings],
        "left_out": sorted(left_out),
        "faces": faces,
        "fill": repainted or {"fill": "patch"},
        "seconds": {stage: round(time, 2) for stage, time in seconds.items()},
        "objects": [
            {"id": number} | {fact: getattr(t, fact) for fact in facts} | seen.get(number, {})
            for number, t in enumerate(things)
        ],
        "pictures": pictures,
    }


def write_report(out: Path, report: dict[str, Any], plans: list[str]) -> None:
    (out / "report.html").write_text(_page(report, plans), encoding="utf-8")
    (out / REPORT).write_text(json.dumps(report, indent=1))


def is_doubtful(thing: Thing) -> bool:
    return thing.confidence < (DOUBTFUL if thing.removed else SURE)


def count_things(things: list[Thing]) -> str:
    unsure = sum(thing.confidence < SURE for thing in things)
    removed = f"Objects removed: {sum(thing.removed for thing in things)}."
    return f"{removed} Unsure, so kept: {unsure}." if unsure else removed


def _page(report: dict[str, Any], plans: list[str]) -> str:
    doubtful = sorted((t for t in report["objects"] if "seen_in" in t), key=lambda thing: thing["confidence"])
    shown = [thing for number, thing in enumerate(doubtful) if number < MOST_SPOTS or not thing["removed"]]
    spots = "".join(_spot(thing, report["pictures"]) for thing in shown)
    invented = sorted(enumerate(report["pictures"]), key=lambda entry: -entry[1]["invented"])[:3]
    links = [
        f'<a href="#picture-{n}">{escape(p["name"])}</a> ({p["invented"]:.0%})'
        for n, p in invented
        if p["invented"] > 0.005
    ]
    titles = [f"Storey {number + 1} of {len(plans)}. " if len(plans) > 1 else "" for number in range(len(plans))]
    return Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).substitute(
        private=escape(PRIVATE),
        summary=escape(report["summary"]),
        warnings="".join(f'<p class="warning">{escape(warning)}</p>' for warning in report["warnings"]),
        spots=f'<div class="spots">{spots}</div>' if spots else "<p>No object is in doubt.</p>",
        invented=f"<p>The pictures with most that no camera saw: {', '.join(links)}.</p>" if links else "",
        plans="".join(
            f"<figure>{plan}<figcaption>{title}{KEY}</figcaption></figure>"
            for plan, title in zip(plans, titles, strict=True)
        ),
        pictures="".join(_slider(number, picture) for number, picture in enumerate(report["pictures"])),
        removed=_table("Removed", [thing for thing in report["objects"] if thing["removed"]]),
        settings=escape(", ".join(f"{name}: {value}" for name, value in report["settings"].items())),
        seconds=escape(", ".join(f"{stage} {time:.1f} s" for stage, time in report["seconds"].items())),
        version=escape(report["defurnish_version"]),
        viewer=_viewer() if has_viewers() else "",
    )


def _viewer() -> str:
    """Within the page, so that the result needs no further folder."""
    scripts = (path.read_text("utf-8") for path in (BUNDLE / "viewers.js", LOOK, LOOK.with_name("report.js")))
    style = (BUNDLE / "viewers.css").read_text("utf-8")
    return f"<style>{style}</style>" + "".join(f"<script>{script}</script>" for script in scripts)


def _opens(picture: dict[str, Any], x: float, y: float, radius: float) -> str:
    """The attribute that has a click open the viewer there. See report.js."""
    look = escape(json.dumps([picture["name"], x, y, radius]))
    return f' data-look="{look}"' if has_viewers() and picture.get("panorama") else ""


def _spot(thing: dict[str, Any], pictures: list[dict[str, Any]]) -> str:
    """A close-up from the furnished picture, which is laid three times side by side, since it wraps round."""
    number, (x, y, radius) = thing["seen_in"]["picture"], thing["seen_in"]["at"]
    half, name = min(max(1.5 * radius, 0.05), 0.25), pictures[number]["name"]
    view = f"{x - half:.4f} {min(max(y - half, 0), 0.5 - 2 * half):.4f} {2 * half:.4f} {2 * half:.4f}"
    images = "".join(
        f'<image x="{n}" width="1" height="0.5" href="previews/{quote(name)}.before.jpg"/>' for n in (-1, 0, 1)
    )
    title = escape((thing["name"] or thing["kind"]).capitalize())
    anchor = "" if thing["removed"] else f' id="object-{thing["id"]}"'
    link = f'href="#picture-{number}" aria-label="{escape(name)}"{_opens(pictures[number], x, y, radius)}'
    return f"""<figure{anchor}><a {link}><svg viewBox="{view}">{images}
<circle class="{"remove" if thing["removed"] else "unsure"}" cx="{x}" cy="{y}" r="{max(radius, 0.01)}"/></svg></a>
<figcaption><b>{title} {thing["id"]}: {"removed" if thing["removed"] else "kept"}</b>,
{thing["confidence"]:.0%} sure: {escape(thing["reason"])}.</figcaption></figure>"""


def _table(title: str, things: list[dict[str, Any]]) -> str:
    def row(thing: dict[str, Any]) -> str:
        size, centre = (
            joint.join(f"{n:.1f}" for n in thing[key]) for joint, key in ((" by ", "size"), (", ", "centre"))
        )
        cells = thing["id"], thing["name"] or thing["kind"], size, centre, f"{thing['confidence']:.0%}", thing["reason"]
        return f'<tr id="object-{thing["id"]}">' + "".join(f"<td>{escape(str(cell))}</td>" for cell in cells) + "</tr>"

    head = "".join(f"<th>{name}</th>" for name in ("Id", "Kind", "Size (m)", "Place (m)", "Confidence", "Why"))
    return f"<h2>{title}</h2><table><tr>{head}</tr>{''.join(map(row, things))}</table>" if things else ""


def _slider(number: int, picture: dict[str, Any]) -> str:
    name, link = escape(picture["name"]), quote(picture["name"])
    shares = ", ".join(f"{picture[kind]:.1%} {kind}" for kind in ("relit", "revealed", "invented"))
    opens = _opens(picture, 0.5, 0.27, 0.07)
    button = opens and f" <button{opens}>Look round</button>"
    return f"""<figure id="picture-{number}"><div class="pair">
<img loading="lazy" src="previews/{link}.after.jpg" alt="{name}, empty">
<img loading="lazy" src="previews/{link}.before.jpg" alt="{name}, furnished">
<input type="range" value="50" aria-label="Before and after of {name}"></div>
<figcaption><a href="{quote(picture["file"])}">{name}</a>:
{f'<a href="edits/{link}.png">{shares}</a>' if picture["edited"] else "unchanged"}{button}</figcaption></figure>
"""
