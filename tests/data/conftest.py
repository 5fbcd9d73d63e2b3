import json
import logging
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from toolkeep.cli.main import main
from toolkeep.data.reading.inputs import read_inputs


@pytest.fixture(scope="session")
def home():
    return Path(__file__).parents[2] / "examples" / "home"


@pytest.fixture(scope="session")
def catalog(home):
    return read_inputs([home / "tools.py"]).catalog


@pytest.fixture
def save(tmp_path):
    """Write bytes, text, or rows as JSON Lines."""

    def save(content, name="train.jsonl"):
        if isinstance(content, list):
            content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(autouse=True)
def _logs_reach_caplog(monkeypatch):
    """The command line takes the logger over; each test starts without that."""
    log = logging.getLogger("toolkeep")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)


@pytest.fixture
def cli(monkeypatch, capsys):
    def cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["toolkeep", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return cli


@pytest.fixture(scope="session")
def seeded():
    """The settings of a property test: the same few cases in every run."""
    count = int(os.environ.get("FUZZ_EXAMPLES", "60"))
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
