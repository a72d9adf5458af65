"""The sample in each format."""

import pytest
from format_files import WRITERS


@pytest.fixture(scope="session")
def written(sample, tmp_path_factory):
    """The folder and the views of each format. Copy before changing."""
    folders = {name: tmp_path_factory.mktemp("format") for name in WRITERS}
    return {name: (folder, WRITERS[name](sample, folder)) for name, folder in folders.items()}
