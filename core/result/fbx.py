"""Take the folders out of a binary FBX file. Blender writes the whole path of the scene and of each texture."""

import re

# A string property is an S, its length, and its text. Offsets point across it, so the length has to stay.
PATH = re.compile(rb"S(..\0\0)(?=[A-Za-z]:[\\/]|[\\/]|\.\.[\\/])", re.DOTALL)


def without_folders(file: bytes) -> bytearray:
    """Each path becomes `.//name`, with as many slashes as fill its place."""
    changed = bytearray(file)
    for found in PATH.finditer(file):
        text = file[found.end() : found.end() + int.from_bytes(found[1], "little")]
        folder = max(text.rfind(b"/"), text.rfind(b"\\"))
        if folder > 0 and min(text) >= ord(" "):  # or it is other data that looks so by chance
            changed[found.end() : found.end() + folder + 1] = b"." + b"/" * folder
    return changed
