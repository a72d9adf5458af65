"""The metadata of a delivered picture, written from a list of what is safe.

Cameras and editors keep previews, depth maps, videos and comments in more places than could be listed, and any of
them may show the furnished room. So nothing is carried over that is not named here.
"""

import struct
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from ..capture.files import DAMAGE
from ..capture.lens import SPHERE, Lens
from ..capture.pictures import GPANO

LONGEST = 512  # characters or numbers in a value
SPARE, LONGEST_XMP = 32, 3000  # bytes
EXIF = """
    Make Model Software DateTime Artist Copyright Orientation XResolution YResolution ResolutionUnit WhitePoint
    PrimaryChromaticities YCbCrCoefficients YCbCrPositioning ExifVersion FlashPixVersion ColorSpace Gamma
    ComponentsConfiguration CompressedBitsPerPixel ExifImageWidth ExifImageHeight DateTimeOriginal DateTimeDigitized
    OffsetTime OffsetTimeOriginal OffsetTimeDigitized SubsecTime SubsecTimeOriginal SubsecTimeDigitized ExposureTime
    FNumber ExposureProgram SpectralSensitivity ISOSpeedRatings SensitivityType StandardOutputSensitivity
    RecommendedExposureIndex ISOSpeed ShutterSpeedValue ApertureValue BrightnessValue ExposureBiasValue MaxApertureValue
    SubjectDistance MeteringMode LightSource Flash FocalLength FlashEnergy FocalPlaneXResolution FocalPlaneYResolution
    FocalPlaneResolutionUnit ExposureIndex SensingMethod FileSource SceneType CFAPattern CustomRendered ExposureMode
    WhiteBalance DigitalZoomRatio FocalLengthIn35mmFilm SceneCaptureType GainControl Contrast Saturation Sharpness
    SubjectDistanceRange ImageUniqueID BodySerialNumber LensSpecification LensMake LensModel LensSerialNumber
"""
EXIF_TAGS = {Base[name].value for name in EXIF.split()}
DIRECTORIES: dict[int, set[Any]] = {IFD.Exif: EXIF_TAGS, IFD.GPSInfo: set(GPS) - {GPS.GPSAreaInformation}}
# What a TIFF says of how its own pixels are stored, with its colour profile and its XMP.
TIFF_XMP, TIFF_PROFILE = 700, 34675
TIFF_STORAGE = {254, *range(256, 260), 262, 266, 273, 277, 278, 279, 284, 317, 320, *range(322, 326), 338, 339}
TIFF_STORAGE |= {347, 530, 532, TIFF_XMP, TIFF_PROFILE}
NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "GPano": GPANO,
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}
PANORAMA = """
    ProjectionType UsePanoramaViewer CaptureSoftware StitchingSoftware PoseHeadingDegrees PosePitchDegrees
    PoseRollDegrees InitialViewHeadingDegrees InitialViewPitchDegrees InitialViewRollDegrees InitialHorizontalFOVDegrees
    InitialVerticalFOVDegrees InitialCameraDolly FirstPhotoDate LastPhotoDate SourcePhotosCount ExposureLockUsed
    FullPanoWidthPixels FullPanoHeightPixels CroppedAreaImageWidthPixels CroppedAreaImageHeightPixels
    CroppedAreaLeftPixels CroppedAreaTopPixels
"""
SOURCE_TYPE = "Iptc4xmpExt:DigitalSourceType"
CREDITS = {"dc:creator": "rdf:Seq", "dc:rights": "rdf:Alt"}  # and the kind of list that each is
XMP_FIELDS = [*(f"GPano:{name}" for name in PANORAMA.split()), SOURCE_TYPE, *CREDITS]
XMP_FRAME = [
    "x:xmpmeta",
    "x:xmptk",
    "rdf:RDF",
    "rdf:Description",
    "rdf:about",
    "rdf:Seq",
    "rdf:Alt",
    "rdf:li",
    "rdf:resource",
]
XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
UNREADABLE = ElementTree.ParseError, ValueError, LookupError  # the last two for an unknown encoding
# IPTC's terms for a mix of several elements, and for one that generative AI had a part in.
COMPOSITE = "http://cv.iptc.org/newscodes/digitalsourcetype/composite"
GENERATED = f"{COMPOSITE}WithTrainedAlgorithmicMedia"

Fields = dict[str, list[str]]  # of XMP, by their prefixed names


def safe_exif(image: Image.Image) -> dict[int, Any]:
    """By tag. The camera's directory and that of GPS are dictionaries within it."""

    def chosen(tags: dict[int, Any], allowed: set[Any]) -> dict[int, Any]:
        found = {tag: tags[tag] for tag in sorted(allowed & tags.keys())}
        return {tag: v for tag, v in found.items() if not isinstance(v, str | bytes | tuple) or len(v) <= LONGEST}

    with suppress(*DAMAGE, struct.error):  # a damaged Exif is dropped whole
        exif = image.getexif()
        inner = {int(tag): chosen(exif.get_ifd(tag), allowed) for tag, allowed in DIRECTORIES.items() if tag in exif}
        exif_bytes(safe := chosen(dict(exif), EXIF_TAGS) | {tag: tags for tag, tags in inner.items() if tags})
        return safe
    return {}


def has_only_safe_exif(image: Image.Image) -> bool:
    with suppress(*DAMAGE, struct.error):
        exif, safe = image.getexif(), safe_exif(image)
        inner = all(exif.get_ifd(tag).keys() == safe.get(tag, {}).keys() for tag in DIRECTORIES if tag in exif)
        spare = len(image.info.get("exif", b"")) - len(exif_bytes(safe))  # a thumbnail, or what no tag points to
        return inner and set(exif) <= safe.keys() | TIFF_STORAGE and spare <= SPARE
    return False


def exif_bytes(tags: dict[int, Any]) -> bytes:
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes() if tags else b""


def safe_xmp(image: Image.Image) -> Fields:
    """XMP may give a field as an attribute, as an element, or as a list."""
    fields, known = Fields(), {_qualified(name): name for name in XMP_FIELDS}
    with suppress(*UNREADABLE):  # no viewer could read it either
        for node in ElementTree.fromstring((image.info.get("xmp") or b"").rstrip(b"\0")).iter():
            fields |= {known[key]: [value] for key, value in node.attrib.items() if key in known}
            if node.tag in known:
                texts = [node.get(_qualified("rdf:resource"), ""), *node.itertext()]
                fields[known[node.tag]] = [text.strip() for text in texts if text.strip()]
    return {name: texts for name, texts in fields.items() if 0 < sum(map(len, texts)) <= LONGEST}


def has_only_safe_xmp(image: Image.Image) -> bool:
    """Whether it has no other field, and no comment."""
    packet = (image.info.get("xmp") or b"").rstrip(b"\0")
    allowed = {_qualified(name) for name in (*safe_xmp(image), *XMP_FRAME)} | {XML_LANGUAGE}
    with suppress(*UNREADABLE):
        nodes = list(ElementTree.fromstring(packet).iter())
        names = {name for node in nodes for name in (node.tag, *node.attrib)}
        return names <= allowed and b"<!" not in packet and len(b"".join(packet.split())) <= LONGEST_XMP
    return not packet


def marked(fields: Fields, lens: Lens, generated: bool) -> Fields:
    """With the facts of an edited panorama or photo. One that AI had a part in before still says so."""
    facts: dict[str, object] = {
        SOURCE_TYPE: GENERATED if generated or fields.get(SOURCE_TYPE) == [GENERATED] else COMPOSITE
    }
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
    return fields | {name: [str(value)] for name, value in facts.items()}


def xmp_bytes(fields: Fields) -> bytes:
    for prefix, address in NAMESPACES.items():
        ElementTree.register_namespace(prefix, address)

    def add(parent: ElementTree.Element, name: str) -> ElementTree.Element:
        return ElementTree.SubElement(parent, _qualified(name))

    root = ElementTree.Element(_qualified("x:xmpmeta"))
    description = add(add(root, "rdf:RDF"), "rdf:Description")
    description.set(_qualified("rdf:about"), "")
    for name, texts in fields.items():
        if name not in CREDITS:
            description.set(_qualified(name), texts[0])
            continue
        items = add(add(description, name), CREDITS[name])
        for text in texts:
            add(items, "rdf:li").text = text
        if CREDITS[name] == "rdf:Alt":  # a text in several languages, whose first is the default
            items[:] = items[:1]
            items[0].set(XML_LANGUAGE, "x-default")
    return ElementTree.tostring(root, "utf-8") if fields else b""


def _qualified(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"
