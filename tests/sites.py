"""Look into a published site."""

import base64
import io
import json
import re

import pytest
from PIL import Image

from defurnish.core.result.viewer import has_viewers

needs_viewers = pytest.mark.skipif(not has_viewers(), reason="needs the viewers: run viewers/fetch.py")


def contents_of(site):
    """Each file, hidden ones too, with what a script carries unpacked."""
    for path in sorted(filter(lambda path: path.is_file(), site.rglob("*"))):
        data = path.read_bytes()
        packed = re.fullmatch(rb'document.currentScript.bytes="(.*)"', data)
        yield path.relative_to(site).as_posix(), base64.b64decode(packed[1]) if packed else data


def pictures_in(site):
    """Every JPEG and PNG, wherever in a file it lies."""
    for name, data in contents_of(site):
        for found in re.finditer(rb"\xff\xd8\xff[\xe0\xe1]..(JFIF|Exif)|\x89PNG\r\n", data, re.DOTALL):
            yield name, Image.open(io.BytesIO(data[found.start() :]))


def facts_of(site):
    return json.loads((site / "code" / "facts.js").read_text("utf-8").removeprefix("const TOUR = ").rstrip(";\n"))
