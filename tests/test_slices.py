import threading

import pytest

from defurnish.core import slices
from defurnish.core.slices import each, finish, together


def test_results_keep_the_order_of_their_items():
    assert finish(each(lambda number: number**2, range(500))) == [number**2 for number in range(500)]
    assert finish(each(abs, [])) == []


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        finish(each(lambda number: 1 / (number - 7), range(50)))


def test_long_works_pause_between_slices_and_leave_no_thread(monkeypatch):
    monkeypatch.setattr(slices, "_slices", [0.001])
    enough, threads = threading.Event(), threading.active_count()

    def until_told(name):
        while not enough.is_set():
            yield 0.5
        return name

    work = together([until_told(name) for name in "abcdefghijk"])
    for _ in range(3):
        assert 0 < next(work) <= 0.5
        assert threading.active_count() == threads
    enough.set()
    assert finish(work) == list("abcdefghijk")
