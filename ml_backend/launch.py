"""`python launch.py MODULE ...` runs a module of the backend, whatever the package's folder is called."""

import importlib.util
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]  # its modules would hide others
    spec = importlib.util.spec_from_file_location("defurnish", here.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules["defurnish"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["defurnish"])
    runpy.run_module(f"defurnish.ml_backend.{sys.argv.pop(1)}", run_name="__main__", alter_sys=True)
