"""The folder of answers."""

import os

import numpy as np

from defurnish.core.backend.keeping import keep_arrays, kept_arrays, trim


def test_the_answers_that_were_used_last_stay_and_so_do_other_files(tmp_path):
    paths = [tmp_path / f"{number:032x}.npz" for number in range(4)]
    for age, path in enumerate([mine := tmp_path / "mine.npz", *paths]):
        keep_arrays(path, vector=np.zeros(9))
        os.utime(path, (age, age))
    assert kept_arrays(paths[0])
    trim(tmp_path, 2.5 * mine.stat().st_size / 1e6)
    assert set(tmp_path.iterdir()) == {mine, paths[0], paths[3]}
