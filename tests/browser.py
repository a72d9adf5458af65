"""Open a page in Chromium, offline, and let a script report what it finds there."""

import html
import json
import shutil
import subprocess

import pytest

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def probed(page, probe, profile):
    """`probe` is added to a copy of the page. It puts JSON between two FOUNDs in the body."""
    copy = page.with_name("probe.html")
    copy.write_text(page.read_text("utf-8").replace('loading="lazy"', "") + probe, "utf-8")
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
    command = ["chromium", "--headless", "--no-sandbox", *offline, f"--user-data-dir={profile}"]
    command += ["--virtual-time-budget=10000", "--dump-dom", copy.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(shown.split("FOUND")[1]))
