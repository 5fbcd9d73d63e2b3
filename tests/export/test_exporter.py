"""From a real, tiny store to files that answer."""

import json
import re
import runpy

import pytest
from typer.testing import CliRunner

from toolkeep.cli.main import app
from toolkeep.errors import InputError
from toolkeep.export.card import model_card
from toolkeep.export.exporter import export_model
from toolkeep.export.verification import Scores
from toolkeep.store.store import Store
from toolkeep.workflows.init import init
from toolkeep.workflows.retire import retire


def test_the_folder_is_scored_and_its_cards_code_runs(store, tmp_path, monkeypatch):
    done = export_model(store, tmp_path / "out", verify=True)
    scores, card = done.scores, (done.folder / "README.md").read_text()
    assert scores.cases == len(Store(store).cases(Store(store).current()))
    assert min(scores.right, scores.same_as_toolkeep) >= 0.9 * scores.cases
    assert f"| All | {scores.right} | {scores.cases} |" in card
    assert str(tmp_path.parent) not in card
    assert len({path.stat().st_mode for path in done.folder.iterdir()}) == 1
    tools = json.loads((done.folder / "tools.json").read_text())
    assert tools == [tool.to_openai() for tool in Store(store).current().catalog.values()]

    script, printed = tmp_path / "card.py", []
    script.write_text(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1])
    monkeypatch.chdir(done.folder)
    runpy.run_path(script, {"input": lambda _: "light the attic", "print": printed.append})
    assert printed[0]["tool_calls"][0]["function"] == {"name": "lamp", "arguments": {"room": "attic"}}


def test_llama_server_returns_our_calls_from_the_gguf(needs_llama_server, store, tmp_path):
    scores = export_model(store, tmp_path / "out", format="gguf", verify=True).scores
    assert scores.runtime.startswith("llama-server")
    assert min(scores.right, scores.same_as_toolkeep) >= 0.9 * scores.cases > 0


def test_the_command_writes_one_gguf_and_claims_no_score_it_did_not_measure(store, tmp_path):
    out = tmp_path / "out"
    for options, precision in [([], "q8_0"), (["--precision", "f16"], "f16")]:
        result = CliRunner().invoke(app, ["export", str(store), str(out), "--format", "gguf", *options])
        assert result.exit_code == 0, result.exception
        [weights] = out.glob("*.gguf")
        assert precision in weights.name
        assert (out / "Modelfile").read_text().startswith(f"FROM ./{weights.name}\n")
    assert "was not scored" in (out / "README.md").read_text()


def test_refusals_say_what_to_do_and_write_nothing(store, tiny_model, tmp_path, monkeypatch):
    def refused(source, words, **options):
        with pytest.raises(InputError, match=words):
            export_model(source, tmp_path / "exports" / "out", **options)
        assert not (tmp_path / "exports").exists()

    monkeypatch.setenv("TOOLKEEP_LLAMA_SERVER", str(tmp_path / "absent"))
    refused(store, "install llama.cpp", format="gguf", verify=True)
    refused(store, 'did you mean "gguf"', format="ggufs")
    refused(store, "for GGUF only", precision="f16")
    retire(store, "lamp")
    refused(store, "toolkeep retire .* --unlearn")
    init(tmp_path / "empty", model=tiny_model())
    refused(tmp_path / "empty", "toolkeep learn")


def test_a_name_is_not_markup_in_the_card(store):
    scores = Scores("transformers", {"<img>|[a]": (1, 2), "get_time": (1, 1)})
    card = model_card("store", Store(store).current(), None, scores, 3)
    assert "| \\<img\\>\\|\\[a\\] | 1 | 2 |\n| get_time | 1 | 1 |\n| All | 2 | 3 |" in card
