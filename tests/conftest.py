"""Fixtures that several test files share."""

import pytest
from capture_files import copy_capture

from defurnish.core.sample import make_sample


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """One small furnished room with its ground truth. Copy it before changing it."""
    return make_sample(tmp_path_factory.mktemp("sample"), seed=2, width=512)


@pytest.fixture
def capture(sample, tmp_path):
    return copy_capture(sample, tmp_path / "capture")
