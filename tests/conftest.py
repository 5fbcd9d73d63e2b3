from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The real data, which is kept beside the checkout and never in it."""
    path = Path(__file__).parents[2] / "shared"
    if not (path / "data").is_dir():
        pytest.skip(f"the real data is not at {path}")
    return path
