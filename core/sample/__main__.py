"""`python -m defurnish.core.sample FOLDER` writes a sample capture and its ground truth."""

import argparse
from pathlib import Path

from ..errors import InputError
from . import make_sample


def main() -> None:
    parser = argparse.ArgumentParser("python -m defurnish.core.sample", description="Make a furnished sample capture.")
    parser.add_argument("folder", type=Path, help="gets capture/ and truth/")
    parser.add_argument("--seed", type=int, default=0, help="chooses the rooms, materials and furniture (default 0)")
    parser.add_argument("--width", type=int, default=1024, help="of each panorama, in pixels (default 1024)")
    parser.add_argument("--empty", action="store_true", help="leave the furniture out")
    args = parser.parse_args()
    try:
        print(make_sample(args.folder, args.seed, args.width, not args.empty).capture)
    except (InputError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
