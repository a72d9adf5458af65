"""The E57 container (ASTM E2807): its XML, its blobs and its packed points, each read only when asked for.

A file is pages of 1020 bytes and a checksum. Offsets count the checksums and lengths do not.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import InputError
from .files import reading

PAGE, PAYLOAD = 1024, 1020
BLOB_HEADER = 16
DATA_PACKET = 1
BATCH = 1_000_000  # points


def read_tree(path: Path) -> Element:
    """The XML, with no namespace on the standard's own tags."""
    with reading(path, "E57"), path.open("rb") as file:
        if (header := file.read(48))[:8] != b"ASTM-E57":
            raise InputError(f"{path}: is not an E57 file")
        length, offset, size = struct.unpack_from("<3Q", header, 16)
        if (found := file.seek(0, os.SEEK_END)) < length:
            raise InputError(f"{path}: was cut short; it has {found:,} of its {length:,} bytes")
        root = ElementTree.fromstring(_read(file, _logical(offset), size, checked=True))
    standard = root.tag.removesuffix("e57Root")
    for node in root.iter():
        node.tag = node.tag.removeprefix(standard)
    return root


def number(node: Element, name: str) -> float:
    """An empty element means 0."""
    text = node.findtext(name)
    if text is None:
        raise KeyError(name)
    return float(text.strip() or 0)


def pose_of(node: Element) -> np.ndarray | None:
    """(4, 4) to the file's frame."""
    if node.find("pose") is None:
        return None
    pose = np.eye(4)
    if node.find("pose/rotation") is not None:
        turn = np.array([number(node, f"pose/rotation/{part}") for part in "xyzw"])
        pose[:3, :3] = Rotation.from_quat(turn).as_matrix() if 0 < turn @ turn < np.inf else np.nan
    if node.find("pose/translation") is not None:
        pose[:3, 3] = [number(node, f"pose/translation/{axis}") for axis in "xyz"]
    return pose


def read_blob(path: Path, offset: int, length: int) -> bytes:
    with path.open("rb") as file:
        return _read(file, _logical(offset) + BLOB_HEADER, length)


def read_points(path: Path, scan: Element, most: int) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Batches of a scan's valid points (N, 3) in its own frame, with their RGB bytes if it has any.

    A scan of more than `most` points is thinned to about that many."""
    prefixes = ("cartesian", "spherical", "color")
    for batch in _records(path, scan, prefixes, most):
        if "cartesianX" in batch:
            points, state = np.stack([batch[f"cartesian{axis}"] for axis in "XYZ"], 1), "cartesianInvalidState"
        else:
            around, rise, state = batch["sphericalAzimuth"], batch["sphericalElevation"], "sphericalInvalidState"
            points = np.stack([np.cos(rise) * np.cos(around), np.cos(rise) * np.sin(around), np.sin(rise)], 1)
            points *= batch["sphericalRange"][:, None]
        valid = (batch.get(state, 0) == 0) & np.isfinite(points).all(1) & points.any(1)
        colours = None
        if "colorRed" in batch:
            colours = np.stack([batch[f"color{name}"][valid] for name in ("Red", "Green", "Blue")], 1)
            colours = (colours * (255 / _brightest(scan))).clip(0, 255).astype("u1")
        yield points[valid], colours


def _brightest(scan: Element) -> float:
    stated = [scan.findtext("colorLimits/colorRedMaximum"), *(n.get("maximum") for n in scan.iter("colorRed"))]
    return next((float(text) for text in stated if text and float(text)), 255)


def _records(path: Path, scan: Element, prefixes: tuple[str, ...], most: int) -> Iterator[dict[str, np.ndarray]]:
    """Each field is a stream of bits of its own, cut into the same packets as the others."""
    (points,) = scan.iterfind("points")
    fields = [node for top in points.iterfind("prototype/*") for node in top.iter() if not len(node)]
    wanted = {index: field for index, field in enumerate(fields) if field.tag.startswith(prefixes)}
    streams = {index: bytearray() for index in wanted}
    left, section = int(points.attrib["recordCount"]), _logical(int(points.attrib["fileOffset"]))
    share, random = most / max(left, 1), np.random.default_rng(0)
    with path.open("rb") as file:
        position = _logical(struct.unpack("<16xQ", _read(file, section, 24))[0]) if left else 0
        while left:
            count = min(left, BATCH)  # a multiple of 8, so that each batch starts on a byte
            sizes = {index: -(-count * _bits(field) // 8) for index, field in wanted.items()}
            while any(len(streams[index]) < size for index, size in sizes.items()):
                kind, length = struct.unpack("<BxH", _read(file, position, 4))
                if kind == DATA_PACKET:
                    packet = _read(file, position, length + 1)
                    ends = np.cumsum([6 + 2 * len(fields), *struct.unpack_from(f"<{len(fields)}H", packet, 6)])
                    for index, stream in streams.items():
                        stream += packet[ends[index] : ends[index + 1]]
                elif kind > 2 or length < 3:
                    raise ValueError("its points are damaged")
                position += length + 1
            # At random, since every nth point of a scanner's grid would leave stripes.
            chosen = np.flatnonzero(random.random(count, "f4") < share)
            yield {field.tag: _unpack(bytes(streams[i][: sizes[i]]), field, chosen) for i, field in wanted.items()}
            for index, size in sizes.items():
                del streams[index][:size]
            left -= count


def _limits(field: Element) -> tuple[int, int]:
    return int(field.get("minimum", -(2**63))), int(field.get("maximum", 2**63 - 1))


def _bits(field: Element) -> int:
    if field.get("type") == "Float":
        return 32 if field.get("precision") == "single" else 64
    low, high = _limits(field)
    return (high - low).bit_length()


def _unpack(data: bytes, field: Element, chosen: np.ndarray) -> np.ndarray:
    bits = _bits(field)
    if field.get("type") == "Float":
        return np.frombuffer(data, f"<f{bits // 8}")[chosen].astype(float)
    # An integer is its distance from the minimum, lowest bit first, and may straddle two words.
    words = np.frombuffer(data + bytes(16 - len(data) % 8), "<u8")
    word, shift = (chosen * bits) >> 6, ((chosen * bits) & 63).astype("u8")
    raw = (words[word] >> shift | words[word + 1] << np.uint64(1) << (np.uint64(63) - shift)) & np.uint64(2**bits - 1)
    return (raw.view("i8") + np.int64(_limits(field)[0])) * float(field.get("scale", 1)) + float(field.get("offset", 0))


def _logical(offset: int) -> int:
    return offset // PAGE * PAYLOAD + offset % PAGE


def _read(file: BinaryIO, start: int, length: int, checked: bool = False) -> bytes:
    """`start` and `length` both leave the checksums out. Checking them is too slow for pictures and points."""
    first, skip = divmod(start, PAYLOAD)
    pages = -(-(skip + length) // PAYLOAD)
    if min(start, length) < 0 or (first + pages) * PAGE > file.seek(0, os.SEEK_END):
        raise ValueError("it points past its own end")
    file.seek(first * PAGE)
    data = np.frombuffer(file.read(pages * PAGE), "u1").reshape(pages, PAGE)
    if checked and (_crc32c(data[:, :PAYLOAD]) != data[:, PAYLOAD:].view(">u4")[:, 0]).any():
        raise ValueError("a checksum is wrong, so it is damaged")
    return data[:, :PAYLOAD].tobytes()[skip : skip + length]


def _crc32c(rows: np.ndarray) -> np.ndarray:
    """Of each row of bytes. The standard library has only the other CRC-32."""
    table = np.arange(256, dtype="u4")
    for _ in range(8):
        table = table >> 1 ^ (table & 1) * np.uint32(0x82F63B78)
    sums = np.full(len(rows), 0xFFFFFFFF, "u4")
    for column in rows.T:
        sums = table[(sums ^ column) & 255] ^ sums >> 8
    return ~sums
