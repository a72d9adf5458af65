"""`defurnish doctor`"""

import argparse
import platform

from ... import __version__
from ..terminal import DONE, FAILED


def add(commands: argparse._SubParsersAction) -> None:
    doctor = commands.add_parser("doctor", help="say what works, what is missing and how to mend it")
    doctor.set_defaults(command=_doctor)


def _doctor(_: argparse.Namespace) -> int:
    from ...core.backend.doctor import BROKEN, WORKS, Finding, findings
    from ...core.backend.home import home

    print(f"Defurnish {__version__} on Python {platform.python_version()}. Models are in {home()}.")
    try:
        import bpy

        blender = Finding(WORKS, "Blender", bpy.app.version_string)
    except ImportError as error:
        blender = Finding(BROKEN, "Blender", f"its module does not load ({error}); install the library that it names")
    found = [blender, *findings()]
    for state, subject, words in found:
        print(f"{state:8} {subject}: {words}", flush=True)
    return FAILED if any(finding.state == BROKEN for finding in found) else DONE
