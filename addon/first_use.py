"""How `run` and `batch` install the recogniser."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from ..core.backend.home import fill_models, home, resolved
from ..core.backend.install import chosen_models, size_in_words
from ..core.farm.captures import count_pictures
from ..core.farm.order import Order
from ..core.segments.classes import words_of
from ..core.segments.vocabulary import names_with
from ..core.settings import Settings
from ..operators.jobs.first_use import install_recogniser, is_due
from .terminal import say, show


class Provider:
    """Called before an order that labels is fixed. It tries once, however many orders there are."""

    tried = False

    def __call__(self, order: Order, settings: Settings) -> None:
        if self.tried or not is_due(settings):
            return
        # A bad call is refused before the download, and not after it.
        fill_models(resolved(replace(settings, segmenter="none")))
        words_of(settings, names_with({}))
        if not order.is_scene:
            count_pictures(order)
        self.tried = True
        size = size_in_words(chosen_models([]))
        tell(f"Installing the recogniser into {home()}, once: {size}. `--segmenter none` does without it.")
        with closing(install_recogniser(tell, lambda warning: say(f"warning: {warning}"))) as work:
            show_installing(work)


def tell(news: str) -> None:
    print(news, flush=True)


def show_installing(shares: Iterator[float]) -> None:
    show(("install", share) for share in shares)
