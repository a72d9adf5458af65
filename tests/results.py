"""Compare result folders."""

import hashlib
import json


def result_in(out):
    """Every file, hidden ones too, by its content. Those that hold times or paths count only by their name."""
    files = {
        path.relative_to(out).as_posix(): path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest()
        for path in out.rglob("*")
    }
    report = json.loads((out / "report.json").read_bytes())
    files["report.json"] = report | {"seconds": sorted(report["seconds"])}
    return files | {name: name in files for name in (".defurnish.json", "scene.blend", "report.html")}


def visible(out):
    return sorted(path.name for path in out.glob("[!.]*"))
