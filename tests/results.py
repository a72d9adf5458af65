"""Run the command in this process, and compare result folders."""

import hashlib
import json

from defurnish.addon.cli import main


def command(*words):
    return main(list(map(str, words)))


def write_job(captures, out, *options):
    """Returns the exit code, and a way to run a task."""
    code = command("batch", *captures, "-o", out, "--openjd", out / "template.yaml", "--per-task", 2, *options)
    job = max(out.glob("job-*.json"), key=lambda path: path.stat().st_mtime_ns)
    return code, lambda *words: command("task", job, *words)


def _digest(path):
    """Blender names the open .blend file in an MTL file's first line."""
    data = path.read_bytes()
    return hashlib.sha256(data.partition(b"\n")[2] if path.suffix == ".mtl" else data).hexdigest()


def result_in(out):
    """Every file, hidden ones too, by its content. Those that hold times or paths count only by their name."""
    files = {path.relative_to(out).as_posix(): path.is_file() and _digest(path) for path in out.rglob("*")}
    report = json.loads((out / "report.json").read_bytes())
    files["report.json"] = report | {"seconds": sorted(report["seconds"])}
    return files | {name: name in files for name in (".defurnish.json", "scene.blend", "report.html")}


def visible(out):
    return sorted(path.name for path in out.glob("[!.]*"))
