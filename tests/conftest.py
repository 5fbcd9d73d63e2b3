import functools
import shutil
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


@pytest.fixture(scope="session")
def _trained(tiny_model, tmp_path_factory):
    import tiny

    import toolkeep

    path = tmp_path_factory.mktemp("trained") / "store"
    toolkeep.init(path, model=tiny_model("llama"))
    tiny.teach(path, "lamp")
    tiny.teach(path, "fan")
    return path


@pytest.fixture
def store(_trained, tmp_path):
    """A copy of a tiny store that learned `lamp` (version 1) and then `fan` (version 2)."""
    return Path(shutil.copytree(_trained, tmp_path / "store"))
