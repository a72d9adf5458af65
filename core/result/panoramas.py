"""Write a delivered panorama in its input's format, and say in the file that it was edited."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin, PngImagePlugin

from ..capture.pictures import opened, resized
from ..texture.draw import Stage
from ..texture.retouch import plan_retouch, retouch
from ..texture.survey import View

EDIT_COLOURS = (0, 0, 0, 255, 200, 0, 0, 170, 90, 230, 40, 120)  # untouched, relit, revealed, invented
PREVIEW_WIDTH = 1024
NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
# IPTC's term for a mix of captured and synthesised parts.
SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeSynthetic"
TIFF_XMP = 700


def deliver_panorama(stage: Stage, view: View, out: Path) -> dict[str, Any]:
    """Write one picture's files under `out`, and return its entry in the report."""
    camera = view.camera
    size, target = (camera.width, camera.width // 2), out / "panos" / camera.path.name
    plan = plan_retouch(stage, view)
    if plan is None:
        shutil.copyfile(camera.path, target)
        edits, after = np.zeros_like(view.tight()), view.sighting.picture
    else:
        with opened(camera.path) as original:
            original.load()
        image = original if original.mode == "RGB" else original.convert("RGB")
        retouch(stage, view, plan, image)
        _save_like(image, original, target)
        edits, after = plan.edits, np.asarray(image.reduce(max(1, camera.width // PREVIEW_WIDTH)))
    mask = cv2.threshold(resized(view.tight() * np.uint8(255), camera.width), 127, 255, cv2.THRESH_BINARY)[1]
    (out / "masks" / f"{camera.name}.png").write_bytes(
        cv2.imencode(".png", mask, [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()
    )
    coded = Image.fromarray(edits.astype("u1")).resize(size, Image.Resampling.NEAREST)
    coded.putpalette(EDIT_COLOURS)
    coded.save(out / "edits" / f"{camera.name}.png", compress_level=1)
    for name, pixels in (("before", view.sighting.picture), ("after", after)):
        Image.fromarray(pixels).save(out / "previews" / f"{camera.name}.{name}.jpg", quality=82)

    weights = np.sin((np.arange(len(edits)) + 0.5) * np.pi / len(edits))

    def share(where: np.ndarray) -> float:
        return round(float(np.average(where.mean(1), weights=weights)), 5)

    return {
        "name": camera.name,
        "file": f"panos/{camera.path.name}",
        "edited": plan is not None,
        "masked": share(view.tight()),
        **{name: share(edits == code) for code, name in enumerate(("relit", "revealed", "invented"), 1)},
    }


def _save_like(image: Image.Image, original: Image.Image, target: Path) -> None:
    """Pillow's Exif leaves out the thumbnail, which would show the furniture."""
    if original.has_transparency_data:
        image.putalpha(original.convert("RGBA").getchannel("A"))
    if original.mode in ("L", "LA"):
        image = image.convert(original.mode)
    xmp, exif = _marked_xmp(original.info.get("xmp"), *image.size), original.getexif()
    options: dict[str, Any] = {"exif": exif, "xmp": xmp}
    if original.mode != "CMYK":
        options["icc_profile"] = original.info.get("icc_profile")
    if isinstance(original, JpegImagePlugin.JpegImageFile):
        # With the input's own tables, untouched blocks come out nearly as they went in.
        options |= {
            "format": "JPEG",
            "qtables": original.quantization,
            "subsampling": JpegImagePlugin.get_sampling(original),
        }
    elif original.format == "PNG":
        text = PngImagePlugin.PngInfo()
        text.add_itxt("XML:com.adobe.xmp", xmp)
        options |= {"format": "PNG", "pnginfo": text, "compress_level": 3}
    elif original.format == "TIFF":
        exif[TIFF_XMP] = xmp
        options |= {"format": "TIFF"}
    else:
        options |= {"format": original.format, "quality": 95}
    image.save(target, **options)


def _marked_xmp(packet: bytes | None, width: int, height: int) -> bytes:
    """The input's XMP, with the facts of a full edited panorama in place of any that it had."""
    for prefix, address in NAMESPACES.items():
        ElementTree.register_namespace(prefix, address)

    def tag(name: str) -> str:
        prefix, local = name.split(":")
        return f"{{{NAMESPACES[prefix]}}}{local}"

    facts = {
        "GPano:ProjectionType": "equirectangular",
        "GPano:UsePanoramaViewer": "True",
        "GPano:FullPanoWidthPixels": width,
        "GPano:FullPanoHeightPixels": height,
        "GPano:CroppedAreaImageWidthPixels": width,
        "GPano:CroppedAreaImageHeightPixels": height,
        "GPano:CroppedAreaLeftPixels": 0,
        "GPano:CroppedAreaTopPixels": 0,
        "Iptc4xmpExt:DigitalSourceType": SOURCE_TYPE,
    }
    root = ElementTree.Element(tag("x:xmpmeta"))
    rdf = ElementTree.SubElement(root, tag("rdf:RDF"))
    with suppress(ElementTree.ParseError):  # no viewer could read it either
        rdf.extend(ElementTree.fromstring((packet or b"<none/>").rstrip(b"\0")).findall(".//rdf:RDF/*", NAMESPACES))
    dropped = {tag(name) for name in (*facts, "xmp:Thumbnails")}
    for description in rdf:
        description.attrib = {name: value for name, value in description.attrib.items() if name not in dropped}
        description[:] = [child for child in description if child.tag not in dropped]
    attributes = {tag("rdf:about"): ""} | {tag(name): str(value) for name, value in facts.items()}
    ElementTree.SubElement(rdf, tag("rdf:Description"), attributes)
    return ElementTree.tostring(root, "utf-8")
