"""A delivered picture holds nothing but its pixels and the metadata that is known to be safe."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from defurnish.core.capture.camera import Camera
from defurnish.core.result.metadata import COMPOSITE, GENERATED, SOURCE_TYPE, safe_xmp
from defurnish.core.result.panoramas import _write_picture

SECRET = "the-furnished-room"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PIXELS = np.random.default_rng(0).integers(0, 256, (32, 64, 3), "u1")
FORMATS = ["jpg", "png", "tif", "webp"]
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" xmlns:dc="http://purl.org/dc/elements/1.1/"
xmlns:other="http://example.org/" GPano:PoseHeadingDegrees="41.5" {}>
<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">© Müller &amp; Co</rdf:li></rdf:Alt></dc:rights>{}
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def write(path, secret=None, elements="", **options):
    """With a secret in each place that the format has for one."""
    exif = {Base.Make: "Lab", IFD.Exif: {Base.ISOSpeedRatings: 400}, IFD.GPSInfo: {GPS.GPSLatitudeRef: "N"}}
    xmp, text, image = XMP.format("", elements), PngImagePlugin.PngInfo(), Image.fromarray(PIXELS)
    if secret:
        exif |= dict.fromkeys((Base.ImageDescription, Base.XPComment, Base.ImageResources, 65000), secret.encode())
        exif[IFD.Exif] |= dict.fromkeys((Base.MakerNote, Base.UserComment), secret.encode())
        xmp = XMP.format(f'other:Data="{secret}"', f"<other:Depth>{secret}</other:Depth><!-- {secret} -->")
        text.add_text("Comment", secret)
        text.add(b"prVt", secret.encode(), after_idat=True)
        options |= {"comment": secret, "extra": b"\xff\xe9\0" + bytes([len(secret) + 2]) + secret.encode()}
    text.add_itxt("XML:com.adobe.xmp", xmp)
    (tags := Image.Exif()).update(exif)
    options |= {"tiffinfo": exif | {700: xmp.encode()}} if path.suffix == ".tif" else {"exif": tags}
    image.save(path, icc_profile=PROFILE, xmp=xmp.encode(), pnginfo=text, **options)
    path.write_bytes(path.read_bytes() + (secret or "").encode())  # where a phone keeps a video
    return path


def deliver(path, edited, generated=False):
    edit = (lambda image: image.paste((99, 99, 99), (0, 0, 32, 32))) if edited else None
    target = path.with_stem(f"{path.stem}-out")
    _write_picture(Camera(path, np.eye(4), 64), edit, np.zeros((32, 64), "u1"), target, generated)
    return target


@pytest.mark.parametrize("edited", [True, False])
@pytest.mark.parametrize("suffix", FORMATS)
def test_only_what_is_safe_is_delivered(suffix, edited, tmp_path):
    result = deliver(source := write(tmp_path / f"a.{suffix}", SECRET, progressive=True), edited)
    assert SECRET.encode() not in result.read_bytes()
    image = Image.open(io.BytesIO(result.read_bytes()))
    exif, fields = image.getexif(), safe_xmp(image)
    assert (exif[Base.Make], exif.get_ifd(IFD.Exif)) == ("Lab", {Base.ISOSpeedRatings: 400})
    assert exif.get_ifd(IFD.GPSInfo) == {GPS.GPSLatitudeRef: "N"} and image.info["icc_profile"] == PROFILE
    assert (fields["GPano:PoseHeadingDegrees"], fields["dc:rights"]) == (["41.5"], ["© Müller & Co"])
    assert fields.get(SOURCE_TYPE) == ([COMPOSITE] if edited else None)
    assert np.array_equal(image, Image.open(source)) != edited


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_picture_with_no_edit_and_only_safe_metadata_is_copied(suffix, tmp_path):
    source = write(tmp_path / f"a.{suffix}")
    assert deliver(source, False).read_bytes() == source.read_bytes()


@pytest.mark.parametrize("edited", [True, False])
@pytest.mark.parametrize("kind", ["MPO", "TIFF", "PNG", "WEBP"])
def test_a_further_picture_in_the_file_is_left_out(kind, edited, tmp_path):
    first, second = Image.fromarray(PIXELS), Image.fromarray(255 - PIXELS)
    first.save(path := tmp_path / f"a.{'jpg' if kind == 'MPO' else kind}", kind, save_all=True, append_images=[second])
    result = Image.open(deliver(path, edited))
    assert getattr(result, "n_frames", 1) == 1 and result.size == first.size


def test_xmp_that_would_not_fit_once_it_is_marked_is_no_trouble(tmp_path):
    source = write(tmp_path / "a.jpg", elements=f"<dc:creator>{'a' * 64_900}</dc:creator>")
    assert safe_xmp(Image.open(deliver(source, True))).keys() >= {"dc:rights", SOURCE_TYPE}


def test_a_picture_that_diffusion_had_a_part_in_says_so_from_then_on(tmp_path):
    once = deliver(write(tmp_path / "a.jpg"), True, generated=True)
    assert [safe_xmp(Image.open(path))[SOURCE_TYPE] for path in (once, deliver(once, True))] == [[GENERATED]] * 2


def test_the_low_bytes_of_a_deep_picture_do_not_keep_what_was_painted_out(tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), PIXELS * np.uint16(257))
    result = cv2.imread(str(deliver(path, True)), cv2.IMREAD_UNCHANGED)
    assert (result[:, :32] == 99 * 257).all() and (result[:, 32:] == PIXELS[:, 32:] * np.uint16(257)).all()
