"""The panorama viewer that the report and the tour share. viewers/fetch.py makes its bundle."""

import base64
from pathlib import Path

BUNDLE = Path(__file__).with_name("bundle")
LOOK = Path(__file__).with_name("look.js")


def has_viewers() -> bool:
    return (BUNDLE / "viewers.js").is_file()


def as_script(content: bytes) -> bytes:
    """For `loadBytes` in look.js. A page that is opened from a file may run scripts, but not read other files."""
    return b'document.currentScript.bytes="' + base64.b64encode(content) + b'"'
