"""Deliver a picture that needs no edit: its file as it is, less any metadata that is not known to be safe.

What it embeds may show more than it does itself, such as the whole of a cropped photo, or a few seconds of video.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator

from PIL import Image

from .metadata import exif_bytes, has_only_safe_exif, has_only_safe_xmp, safe_exif, safe_xmp, xmp_bytes

EXIF = b"Exif\0\0"
JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # the others occur within a scan
JPEG_APP0, JPEG_APP1, JPEG_END = 0xE0, 0xE1, 0xD9  # from APP0 on come the application segments and the comment
JPEG_NEEDED = {0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}  # how those begin that say how to show the pixels
JPEG_XMP = b"http://ns.adobe.com/xap/1.0/\0"
PNG_NEEDED = b"IHDR PLTE IDAT IEND tRNS iCCP sRGB gAMA cHRM cICP sBIT pHYs bKGD tIME".split()
PNG_XMP = b"XML:com.adobe.xmp\0"
WEBP_NEEDED = {b"VP8X", b"ICCP", b"ALPH", b"VP8 ", b"VP8L"}
WEBP_FLAGS = {b"EXIF": 8, b"XMP ": 4}  # in the VP8X chunk


def cleaned(file: bytes, image: Image.Image) -> bytes | None:
    """`image` is the opened file. None if the pixels have to be saved anew: parts of a TIFF point at each other."""
    safe = has_only_safe_exif(image), has_only_safe_xmp(image)
    if image.format == "TIFF" or (image.format == "WEBP" and getattr(image, "is_animated", False)):
        return file if all(safe) and not getattr(image, "is_animated", False) else None
    # None keeps what is there.
    exif = None if safe[0] else exif_bytes(safe_exif(image)).removeprefix(EXIF)
    xmp = None if safe[1] else xmp_bytes(safe_xmp(image))
    rewrite = {"PNG": _png, "WEBP": _webp}.get(image.format or "", _jpeg)
    return b"".join(rewrite(file, exif, xmp))


def _jpeg(file: bytes, exif: bytes | None, xmp: bytes | None) -> Iterator[bytes]:
    def segment(code: int, data: bytes) -> bytes:
        return struct.pack(">BBH", 0xFF, code, len(data) + 2) + data

    yield file[:2]
    start, ours = 2, {EXIF: exif, JPEG_XMP: xmp}
    while (marker := JPEG_MARKER.search(file, start)) and (code := marker[0][1]) != JPEG_END:
        yield file[start : marker.start()]  # a scan's data
        start = marker.end() + int.from_bytes(file[marker.end() : marker.end() + 2])
        data = file[marker.end() + 2 : start]
        if code < JPEG_APP0 or (code in JPEG_NEEDED and data.startswith(JPEG_NEEDED[code])):
            yield segment(code, data)
        elif code == JPEG_APP0 and data.startswith(b"JFIF\0"):
            yield segment(code, data[:12] + b"\0\0")  # with a thumbnail of 0 by 0 pixels
        elif code == JPEG_APP1 and (header := next(filter(data.startswith, ours), None)):
            new = ours.pop(header)
            yield segment(code, data) if new is None else new and segment(code, header + new)
    yield file[start : marker.end() if marker else None]


def _png(file: bytes, exif: bytes | None, xmp: bytes | None) -> Iterator[bytes]:
    stream, name = io.BytesIO(file), b""
    ours = {b"eXIf": exif, b"iTXt" + PNG_XMP: xmp and b"\0\0\0\0" + xmp}  # not compressed, and in no language
    yield stream.read(8)
    while name != b"IEND" and len(header := stream.read(8)) == 8:
        name, rest = header[4:], stream.read(int.from_bytes(header[:4]) + 4)
        key = next(filter((name + rest[:32]).startswith, ours), b"")
        new = ours.pop(key, None if name in PNG_NEEDED else b"")
        if new is None:
            yield header + rest
        elif new:
            yield (len(key + new) - 4).to_bytes(4) + key + new + zlib.crc32(key + new).to_bytes(4)


def _webp(file: bytes, exif: bytes | None, xmp: bytes | None) -> Iterator[bytes]:
    stream, chunks = io.BytesIO(file[12 : 8 + int.from_bytes(file[4:8], "little")]), {}
    ours = {b"EXIF": exif, b"XMP ": xmp}
    while len(header := stream.read(8)) == 8:
        name, size = header[:4], int.from_bytes(header[4:], "little")
        data = stream.read(size + size % 2)[:size]
        new = ours.pop(name, None if name in WEBP_NEEDED else b"")
        if kept := data if new is None else new:
            chunks[name] = kept
    if extended := chunks.get(b"VP8X"):
        gone = sum(flag for name, flag in WEBP_FLAGS.items() if name not in chunks)
        chunks[b"VP8X"] = bytes([extended[0] & ~gone]) + extended[1:]
    body = b"".join(name + struct.pack("<I", len(d)) + d + b"\0" * (len(d) % 2) for name, d in chunks.items())
    yield b"RIFF" + struct.pack("<I", len(body) + 4) + b"WEBP" + body
