"""The report, for programs and for people."""

import json
from html import escape
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from ... import __version__
from ..labels.things import SURE, Thing
from .folder import FORMAT_VERSION, REPORT


def make_report(
    settings: dict[str, Any],
    things: list[Thing],
    pictures: list[dict[str, Any]],
    left_out: dict[str, str],
    faces: dict[str, int],
    seconds: dict[str, float],
    warnings: list[str],
) -> dict[str, Any]:
    facts = ("kind", "removed", "confidence", "reason", "centre", "size")
    return {
        "format_version": FORMAT_VERSION,
        "defurnish_version": __version__,
        "status": "review" if left_out or any(thing.confidence < SURE for thing in things) else "done",
        "summary": f"{count_things(things)} Pictures edited: {sum(p['edited'] for p in pictures)} of {len(pictures)}.",
        "settings": settings,
        "warnings": [*(f"picture {name} is left out: {why}" for name, why in left_out.items()), *warnings],
        "left_out": sorted(left_out),
        "faces": faces,
        "seconds": {stage: round(time, 2) for stage, time in seconds.items()},
        "objects": [{"id": number} | {fact: getattr(t, fact) for fact in facts} for number, t in enumerate(things)],
        "pictures": pictures,
    }


def write_report(out: Path, report: dict[str, Any]) -> None:
    (out / "report.html").write_text(_page(report), encoding="utf-8")
    (out / REPORT).write_text(json.dumps(report, indent=1))


def count_things(things: list[Thing]) -> str:
    unsure = sum(thing.confidence < SURE for thing in things)
    removed = f"Objects removed: {sum(thing.removed for thing in things)}."
    return f"{removed} Unsure, so kept: {unsure}." if unsure else removed


def _page(report: dict[str, Any]) -> str:
    unsure = [thing for thing in report["objects"] if thing["confidence"] < SURE]
    removed = [thing for thing in report["objects"] if thing["removed"]]
    return Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).substitute(
        summary=escape(report["summary"]),
        warnings="".join(f'<p class="warning">{escape(warning)}</p>' for warning in report["warnings"]),
        unsure=_table("To review", unsure),
        pictures="".join(map(_slider, report["pictures"])),
        removed=_table("Removed", removed),
        settings=escape(", ".join(f"{name}: {value}" for name, value in report["settings"].items())),
        seconds=escape(", ".join(f"{stage} {time:.1f} s" for stage, time in report["seconds"].items())),
        version=escape(report["defurnish_version"]),
    )


def _table(title: str, things: list[dict[str, Any]]) -> str:
    def row(thing: dict[str, Any]) -> str:
        size, centre = (
            joint.join(f"{n:.1f}" for n in thing[key]) for joint, key in ((" by ", "size"), (", ", "centre"))
        )
        cells = thing["id"], thing["kind"], size, centre, f"{thing['confidence']:.0%}", thing["reason"]
        return "<tr>" + "".join(f"<td>{escape(str(cell))}</td>" for cell in cells) + "</tr>"

    head = "".join(f"<th>{name}</th>" for name in ("Id", "Kind", "Size (m)", "Place (m)", "Confidence", "Why"))
    return f"<h2>{title}</h2><table><tr>{head}</tr>{''.join(map(row, things))}</table>" if things else ""


def _slider(picture: dict[str, Any]) -> str:
    name, link = escape(picture["name"]), quote(picture["name"])
    shares = ", ".join(f"{picture[kind]:.1%} {kind}" for kind in ("relit", "revealed", "invented"))
    return f"""<figure><div class="pair">
<img loading="lazy" src="previews/{link}.after.jpg" alt="{name}, empty">
<img loading="lazy" src="previews/{link}.before.jpg" alt="{name}, furnished">
<input type="range" value="50" aria-label="Before and after of {name}"></div>
<figcaption><a href="{quote(picture["file"])}">{name}</a>:
{f'<a href="edits/{link}.png">{shares}</a>' if picture["edited"] else "unchanged"}</figcaption></figure>
"""
