import functools
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The real data, which is kept beside the checkout and never in it."""
    path = Path(__file__).parents[2] / "shared"
    if not (path / "data").is_dir():
        pytest.skip(f"the real data is not at {path}")
    return path


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a tiny random model of the named architecture."""
    import tiny

    return functools.cache(lambda name="llama": tiny.build(name, tmp_path_factory.mktemp(name)))
