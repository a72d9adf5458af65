"""`python launch.py MODULE ...` runs a module of the backend, whatever the package's folder is called."""

import importlib.util
import os
import runpy
import sys
from pathlib import Path

# Waiting threads spin by default, and on shared cores they then hold up the one that they wait for.
NO_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}

if __name__ == "__main__":
    os.environ |= NO_SPINNING | dict(os.environ)  # before the libraries load, and under the user's own values
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]  # its modules would hide others
    spec = importlib.util.spec_from_file_location("defurnish", here.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules["defurnish"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["defurnish"])
    runpy.run_module(f"defurnish.ml_backend.{sys.argv.pop(1)}", run_name="__main__", alter_sys=True)
