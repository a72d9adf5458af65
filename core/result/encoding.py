"""Save an edited picture in its input's format, with the metadata that is safe."""

import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from ..capture.pictures import as_rgb
from .metadata import TIFF_PROFILE, TIFF_XMP, Fields, exif_bytes, safe_exif, xmp_bytes

PNG_HEADER = 33  # bytes: the signature and the first chunk


def save_new(image: Image.Image, fields: Fields, target: Path) -> None:
    """For a panorama that had no file of its own."""
    xmp = xmp_bytes(fields)
    if target.suffix == ".png":
        image.save(target, **_png_options(xmp))
    else:
        image.save(target, "JPEG", quality=95, subsampling=0, xmp=xmp)


def is_deep(image: Image.Image) -> bool:
    """Whether it has 16 bits a channel. Ask before it is loaded."""
    return image.mode.startswith("I") or any(";16" in str(tile.args) for tile in getattr(image, "tile", []))


def save_like(image: Image.Image, original: Image.Image, deep: bytes | None, fields: Fields, target: Path) -> None:
    """`image` is RGB; `deep` is the original's file, if that has 16 bits a channel. `fields` are its XMP."""
    xmp, exif = xmp_bytes(fields), safe_exif(original)
    options: dict[str, Any] = {"exif": exif_bytes(exif), "xmp": xmp}
    if original.mode != "CMYK":
        options["icc_profile"] = original.info.get("icc_profile")
    if isinstance(original, JpegImagePlugin.JpegImageFile):
        # With the input's own tables, untouched blocks come out nearly as they went in.
        sampling = JpegImagePlugin.get_sampling(original)
        options |= {"format": "JPEG", "qtables": original.quantization, "subsampling": sampling}
    elif original.format == "PNG":
        options |= _png_options(xmp)
    elif original.format == "TIFF":
        del options["exif"]
        options |= {"format": "TIFF", "compression": "raw", "tiffinfo": exif | ({TIFF_XMP: xmp} if xmp else {})}
    else:
        options |= {"format": original.format, "quality": 95}
    if deep:
        target.write_bytes(_deep_file(_deepened(image, original, deep), options))
        return
    if original.has_transparency_data:
        image = Image.merge("RGBA", (*image.split(), original.convert("RGBA").getchannel("A")))
    image = image.convert(original.mode) if original.mode in ("L", "LA") else image
    # Pillow would write the comment and tags of a picture that came from a file. `_new` shares only the pixels.
    bare = image._new(image.im)
    bare.info = {}
    bare.save(target, **options)


def _png_options(xmp: bytes) -> dict[str, Any]:
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    return {"format": "PNG", "pnginfo": text, "compress_level": 3}


def _deepened(image: Image.Image, original: Image.Image, file: bytes) -> np.ndarray:
    """(H, W, channels) the edit at 16 bits, in OpenCV's order. An edited pixel loses its low bytes, which
    still show what was there.
    """
    pixels = np.atleast_3d(cv2.imdecode(np.frombuffer(file, "u1"), cv2.IMREAD_UNCHANGED))
    after, before = (np.asarray(picture)[..., ::-1] for picture in (image, as_rgb(original)))
    colours = pixels[..., :3]
    after, before = (after[..., 1:2], before[..., 1:2]) if colours.shape[2] == 1 else (after, before)
    np.copyto(colours, after * np.uint16(257), where=(after != before).any(-1, keepdims=True))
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
