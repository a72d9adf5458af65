"""Fetch the viewers with npm, and bundle them with their licences into core/result/bundle/."""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUNDLE = HERE.parent / "core" / "result" / "bundle"
SOURCES = [HERE / "package.json", HERE / "viewers.js"]


def fetch() -> bool:
    """Whether they are there afterwards. A bundle that was made from the same sources is left as it is."""
    stamp = f"/* {hashlib.sha256(b''.join(path.read_bytes() for path in SOURCES)).hexdigest()[:16]} */\n"
    script = BUNDLE / "viewers.js"
    if script.exists() and script.read_text("utf-8").startswith(stamp):
        return True
    if not (npm := shutil.which("npm")):
        print("The viewers were not fetched, since npm is missing. Only `defurnish publish` needs them.")
        return False
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for path in SOURCES:
            shutil.copy(path, scratch)
        install = ["install", "--include=dev", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
        for words in (install, ["run", "bundle"]):
            if subprocess.run([npm, *words, "--loglevel=error"], cwd=scratch).returncode:
                print(f"The viewers were not fetched, since `npm {words[0]}` failed.")
                return False
        licences = "\n".join(
            f"{package} {version}\n\n{(scratch / 'node_modules' / package / 'LICENSE').read_text('utf-8')}"
            for package, version in json.loads(SOURCES[0].read_bytes())["dependencies"].items()
        )
        BUNDLE.mkdir(exist_ok=True)
        shutil.copy(scratch / "bundle" / "viewers.css", BUNDLE)
        (BUNDLE / "licences.txt").write_text(licences, "utf-8")
        # The licences go wherever the code goes. The script is last, since it vouches for the others.
        script.write_text(f"{stamp}/*\n{licences}*/\n{(scratch / 'bundle' / 'viewers.js').read_text('utf-8')}", "utf-8")
    return True


if __name__ == "__main__":
    sys.exit(not fetch())
