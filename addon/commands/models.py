"""`defurnish models`"""

import argparse
from collections.abc import Generator
from contextlib import closing

from ...core.backend.catalogue import BUNDLES, MODELS
from ...core.backend.home import backend_python, folder_of, home
from ...core.errors import InputError
from ..terminal import DONE


def add(commands: argparse._SubParsersAction) -> None:
    models = commands.add_parser("models", help="list the models, or install some")
    models.set_defaults(command=_list)
    actions = models.add_subparsers(metavar="ACTION")
    actions.add_parser("list", help="show each model's size and licence, and whether it is installed")
    install = actions.add_parser("install", help="make the backend's environment, and download models")
    install.set_defaults(command=_install)
    install.add_argument(
        "names",
        nargs="*",
        metavar="MODEL",
        help=f"a short name or a hub id; {', '.join(BUNDLES)} each stand for all that they need (default: siglip)",
    )
    install.add_argument(
        "--torch", metavar="BUILD", help="make the environment anew with this build, such as cpu or cu128"
    )


def _line(name: str) -> str:
    if name not in MODELS:
        return name
    return f"{name:8} {MODELS[name].megabytes:5} MB  {MODELS[name].repo}  ({MODELS[name].licence})"


def _list(_: argparse.Namespace) -> int:
    print(f"Folder: {home()}\nBackend: {backend_python() or 'not installed'}")
    known = {folder_of(name) for name in MODELS}
    others = [
        path for path in sorted((home() / "models").glob("*--*")) if path not in known and path.suffix != ".partial"
    ]
    for name in (*MODELS, *(path.name.replace("--", "/") for path in others)):
        print(f"{'installed' if folder_of(name).is_dir() else '-':10} {_line(name)}", flush=True)
    return DONE


def _install(args: argparse.Namespace) -> int:
    from ...core.backend.install import chosen_models, install, size_in_words
    from ...operators.jobs.first_use import why_offline
    from ..first_use import show_installing, tell

    names = chosen_models(args.names)
    if size := size_in_words(names, args.torch):
        if why := why_offline():
            raise InputError(why)
        tell(f"Installing {size}")
    for name in names:
        if not folder_of(name).is_dir():
            tell(f"Downloading {_line(name)}")
    facts: dict[str, dict[str, object]] = {}

    def work() -> Generator[float, None, None]:
        facts.update((yield from install(names, args.torch, tell)))

    with closing(work()) as shares:
        show_installing(shares)
    for name in facts.keys() - MODELS.keys():
        print(f"{name}: {facts[name]['megabytes']} MB, licence: {facts[name]['licence']}")
    print(f"Installed in {home()}: {', '.join(names)}.", flush=True)
    return DONE
