"""Save an edited picture in its input's format, with its metadata, and say in the file that it was edited."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from ..capture.lens import SPHERE, Lens
from ..capture.pictures import GPANO, as_rgb

NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "GPano": GPANO,
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
# IPTC's term for a mix of captured and synthesised parts.
SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeSynthetic"
TIFF_XMP, TIFF_PROFILE = 700, 34675
# What a TIFF says of how its own pixels are stored, and where editors keep previews and layers.
TIFF_STORAGE = {254, *range(256, 260), 262, 266, 273, 277, 278, 279, 284, 317, 320, *range(322, 326), 330, 338, 339}
TIFF_STORAGE |= {347, 513, 514, 530, 532, 34377, TIFF_PROFILE, 37724}
PNG_HEADER = 33  # bytes: the signature and the first chunk


def save_new(image: Image.Image, lens: Lens, target: Path) -> None:
    """For a panorama that had no file of its own."""
    xmp = _marked_xmp(None, lens)
    if target.suffix == ".png":
        image.save(target, **_png_options(xmp))
    else:
        image.save(target, "JPEG", quality=95, subsampling=0, xmp=xmp)


def is_deep(image: Image.Image) -> bool:
    """Whether it has 16 bits a channel. Ask before it is loaded."""
    return image.mode.startswith("I") or any(";16" in str(tile.args) for tile in getattr(image, "tile", []))


def save_like(image: Image.Image, original: Image.Image, deep: bytes | None, lens: Lens, target: Path) -> None:
    """`image` is RGB; `deep` is the original's file, if that has 16 bits a channel.

    Pillow's Exif leaves out the thumbnail, which would show the furniture."""
    xmp, exif = _marked_xmp(original.info.get("xmp"), lens), original.getexif()
    if ExifTags.IFD.Exif in exif:
        exif.get_ifd(ExifTags.IFD.Exif).pop(ExifTags.Base.MakerNote, None)  # cameras keep previews there too
    options: dict[str, Any] = {"exif": exif, "xmp": xmp}
    if original.mode != "CMYK":
        options["icc_profile"] = original.info.get("icc_profile")
    if isinstance(original, JpegImagePlugin.JpegImageFile):
        # With the input's own tables, untouched blocks come out nearly as they went in.
        sampling = JpegImagePlugin.get_sampling(original)
        options |= {"format": "JPEG", "qtables": original.quantization, "subsampling": sampling}
    elif original.format == "PNG":
        options |= _png_options(xmp)
    elif original.format == "TIFF":
        tags = _tiff_tags(options.pop("exif")) | {TIFF_XMP: xmp}
        options |= {"format": "TIFF", "compression": "raw", "tiffinfo": tags}
    else:
        options |= {"format": original.format, "quality": 95}
    if deep:
        target.write_bytes(_deep_file(_deepened(image, original, deep), options))
        return
    if original.has_transparency_data:
        image = Image.merge("RGBA", (*image.split(), original.convert("RGBA").getchannel("A")))
    (image.convert(original.mode) if original.mode in ("L", "LA") else image).save(target, **options)


def _png_options(xmp: bytes) -> dict[str, Any]:
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    return {"format": "PNG", "pnginfo": text, "compress_level": 3}


def _tiff_tags(exif: Image.Exif) -> dict[int, Any]:
    tags = {tag: exif[tag] for tag in set(exif) - TIFF_STORAGE}
    for tag in tags.keys() & {ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo}:
        tags[tag] = {inner: value for inner, value in exif.get_ifd(tag).items() if inner != ExifTags.IFD.Interop}
    return tags


def _deepened(image: Image.Image, original: Image.Image, file: bytes) -> np.ndarray:
    """(H, W, channels) the edit at 16 bits, in OpenCV's order. The original's low bytes stay."""
    pixels = np.atleast_3d(cv2.imdecode(np.frombuffer(file, "u1"), cv2.IMREAD_UNCHANGED))
    after, before = (np.asarray(picture)[..., ::-1] for picture in (image, as_rgb(original)))
    colours = pixels[..., :3]
    after, before = (after[..., 1:2], before[..., 1:2]) if colours.shape[2] == 1 else (after, before)
    np.copyto(colours, after * np.uint16(256) + colours % 256, where=after != before)
    return pixels


def _deep_file(pixels: np.ndarray, options: dict[str, Any]) -> bytes:
    """Pillow cannot write 16-bit colour, nor OpenCV metadata, so each writes its part."""
    if options["format"] == "PNG":
        Image.new("RGB", (1, 1)).save(stub := io.BytesIO(), **options)
        encoded, chunks = cv2.imencode(".png", pixels)[1].tobytes(), stub.getvalue()
        return encoded[:PNG_HEADER] + chunks[PNG_HEADER : chunks.rindex(b"IDAT") - 4] + encoded[PNG_HEADER:]
    height, width, channels = pixels.shape
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.update(options["tiffinfo"] | ({TIFF_PROFILE: options["icc_profile"]} if options["icc_profile"] else {}))
    tags.update({256: width, 257: height, 258: (16,) * channels, 259: 1, 262: 1 if channels == 1 else 2})
    tags.update({273: 0, 277: channels, 278: height, 279: pixels.nbytes} | ({338: 2} if channels == 4 else {}))
    order = [2, 1, 0, 3][:channels] if channels > 1 else [0]
    return b"II*\0\x08\0\0\0" + tags.tobytes(8) + pixels[..., order].astype("<u2").tobytes()


def _marked_xmp(packet: bytes | None, lens: Lens) -> bytes:
    """The input's XMP, with the facts of an edited panorama or photo in place of any that it had."""
    for prefix, address in NAMESPACES.items():
        ElementTree.register_namespace(prefix, address)

    def tag(name: str) -> str:
        prefix, local = name.split(":")
        return f"{{{NAMESPACES[prefix]}}}{local}"

    facts: dict[str, object] = {"Iptc4xmpExt:DigitalSourceType": SOURCE_TYPE}
    if lens.model == SPHERE:
        width, height = 2 * np.pi * lens.focal[0], np.pi * lens.focal[1]
        facts |= {
            "GPano:ProjectionType": "equirectangular",
            "GPano:UsePanoramaViewer": "True",
            "GPano:FullPanoWidthPixels": round(width),
            "GPano:FullPanoHeightPixels": round(height),
            "GPano:CroppedAreaImageWidthPixels": lens.size[0],
            "GPano:CroppedAreaImageHeightPixels": lens.size[1],
            "GPano:CroppedAreaLeftPixels": round(width / 2 - lens.centre[0]),
            "GPano:CroppedAreaTopPixels": round(height / 2 - lens.centre[1]),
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
