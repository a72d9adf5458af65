"""`defurnish publish`"""

import argparse
from contextlib import closing
from pathlib import Path

from ...core.publish import COLOUR, ORIGINALS, TITLE, Brand
from ...core.slices import Work, paced
from ..terminal import DONE, say, show


def add(commands: argparse._SubParsersAction) -> None:
    publish = commands.add_parser("publish", help="make a site for a client: a tour, stills, plans and the mesh")
    publish.set_defaults(command=_publish)
    publish.add_argument("result", type=Path, metavar="OUT", help="the folder that a run wrote")
    publish.add_argument(
        "-o", "--out", type=Path, required=True, metavar="SITE", help="a new folder, or an earlier site"
    )
    publish.add_argument("--title", default=TITLE, metavar="TEXT", help="the page's heading")
    publish.add_argument("--logo", type=Path, metavar="FILE", help="a PNG, JPEG, TIFF or WebP picture")
    publish.add_argument("--colour", "--color", default=COLOUR, help="of the buttons, such as '#1f5fbf' or teal")
    publish.add_argument("--with-originals", action="store_true", help=ORIGINALS)


def _publish(args: argparse.Namespace) -> int:
    from ...core.publish.page import INDEX
    from ...core.publish.write import publish

    notices, originals = list[str](), None
    if args.with_originals:
        from ...operators.jobs.headless import originals_of

        originals = originals_of(args.result)

    def work() -> Work[None]:
        notices.extend(
            (yield from publish(args.result, args.out, Brand(args.title, args.logo, args.colour), originals))
        )

    with paced(watched=False), closing(work()) as shares:
        show(("publish", share) for share in shares)
    for notice in notices:
        say(f"notice: {notice}")
    print(f"Tour: {args.out / INDEX}", flush=True)
    return DONE
