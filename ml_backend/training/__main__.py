"""`launch.py training RECIPE DATA OUT` runs the recipe whose settings are in OUT, also under accelerate's launcher."""

import os
import sys
import threading
import traceback
from pathlib import Path

import psutil

from ...core.errors import BackendError, InputError
from ..worker import message_of


def _end_with(command: psutil.Process) -> None:
    command.wait()
    os._exit(1)


if __name__ == "__main__":
    if starter := os.environ.get("DEFURNISH_STARTED_BY"):
        threading.Thread(target=_end_with, args=(psutil.Process(int(starter)),), daemon=True).start()
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        from .recipes import train

        train(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    except KeyboardInterrupt:
        sys.exit(1)
    except Exception as error:
        if not isinstance(error, InputError | BackendError):
            traceback.print_exc()
        print(f"defurnish: error: {message_of(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
