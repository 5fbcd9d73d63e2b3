import csv
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from toolkeep.errors import InputError
from toolkeep.paper.figures import engines
from toolkeep.paper.figures.studies import studies
from toolkeep.paper.figures.tables import tables
from toolkeep.paper.ledger import Entry, as_lines, read_ledger
from toolkeep.paper.report import write_report
from toolkeep.paper.results import read_runs

HERE = Path(__file__).parent
script = SimpleNamespace(**runpy.run_path(str(HERE.parents[1] / "benchmarks/ledger.py")))
LINE = {"benchmark": "toy", "preset": "quick", "model": "m", "strategy": "replay", "answers": "tools"}
LINE |= {"seeds": [0], "command": "c", "commit": "h", "processor": "p", "parameters": 124_000_000}
LINE |= {"headline": "answer", "figures": {"answer": {"accuracy": 0.5}}}


def entry(accuracy=0.5, **fields):
    return Entry(**LINE | {"figures": {"answer": {"accuracy": accuracy}}} | fields)


def test_the_docs_tables_are_the_ledgers():
    text, entries = script.PAGE.read_text(encoding="utf-8"), read_ledger(script.LEDGER)
    assert script.with_tables(text, entries) == text, "run: python benchmarks/ledger.py docs"
    assert {"toy", "advanced", "glue"} <= {match[2] for match in script.BLOCK.finditer(text)}
    assert all(e.command and e.commit and e.processor for e in entries)
    wrong = entries[0].model_copy(update={"figures": {entries[0].headline: {"accuracy": 0.123}}})
    assert "| **12.3" in script.with_tables(text, [wrong, *entries[1:]])


def test_a_ledger_gives_the_same_tables_as_its_sweep(tmp_path):
    sweep = HERE / "format-1"
    added = script.add([], sweep, command="toolkeep bench toy", commit="abc")
    (tmp_path / "ledger.jsonl").write_text(as_lines(added))
    kept = {t.name: t.to_latex() for t in tables(studies([], [read_ledger(tmp_path / "ledger.jsonl")]))}
    assert "toolkeep bench toy" in kept.pop("origins")
    assert kept == {table.name: table.to_latex() for table in tables(studies(read_runs(sweep)))}
    with pytest.raises(InputError, match="already"):
        script.add(added, sweep)
    untimed = script.add([], sweep, note="Shared.", untimed=True)[0]
    assert added[0].training_seconds and (untimed.training_seconds, untimed.note) == (None, "Shared.")


def test_a_ledgers_report_has_the_papers_figures_beside_ours(tmp_path):
    copied = {"seeds": [0, 1, 2], "errors": {"answer": {"accuracy": 0.02}}, "carried_over": True}
    entries = [entry(0.4), entry(0.6, seeds=[1]), entry(0.1, variant="<b>", command="=1+1", **copied)]
    (tmp_path / "ledger.jsonl").write_text(as_lines(entries))
    html = write_report(tmp_path / "ledger.jsonl").read_text(encoding="utf-8")
    assert "<b>" not in html and (tmp_path / "report/figure-2.png").exists()

    def read(name, *columns):
        rows = csv.DictReader((tmp_path / f"report/{name}.csv").read_text().splitlines())
        return [tuple(row[column] for column in columns) for row in rows]

    assert read("table-9", "Source", "Seeds", "Tools: Acc.", "Tools: Acc. (standard error)")[:3] == [
        ("measured", "2", "50.0", "10.0"),
        ("paper", "10", "99.9", "0.0"),
        ("carried over", "3", "10.0", "2.0"),
    ]
    assert read("origins", "Carried over", "Command") == [("no", "c"), ("no", "c"), ("yes", "'=1+1")]


def test_the_tagger_is_drawn_beside_each_strategy_once():
    entries = [entry(0.9, whole_seconds=600), entry(0.1, variant="other"), entry(0.2, answers="direct")]
    assert engines.compare(studies([], [entries])) is None
    entries.append(entry(0.8, strategy="tagger", model="encoder", training_seconds=90))
    panels = engines.compare(studies([], [entries])).axes
    assert [[bar.get_width() for bar in axes.patches] for axes in panels] == [[90, 80], [0, 0], [10, 1.5]]
    assert [text.get_text() for text in panels[1].texts] == ["undefined"] * 2
    assert [bool(bar.get_hatch()) for bar in panels[2].patches] == [True, False]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "has no runs"),
        ([[LINE]], r"jsonl:1: .*one run a line"),
        ([LINE, LINE | {"figures": {"answer": {"accuracy": 50}}}], "jsonl:2: figures.answer.accuracy"),
        ([LINE | {"headline": "both"}], "no accuracy"),
        ([LINE, LINE], "jsonl:2: .* with line 1"),
        ([LINE, LINE | {"seeds": [1, 2]}], "jsonl:2: .* with line 1"),
    ],
)
def test_a_bad_ledger_is_refused(tmp_path, lines, message):
    (tmp_path / "ledger.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(InputError, match=message):
        write_report(tmp_path / "ledger.jsonl")


def test_a_run_on_a_gpu_names_it_as_its_processor():
    run = read_runs(HERE / "format-1")[0]
    found = [
        Entry.of(run.model_copy(update={"environment": {"processor": "Xeon", "device": device}})).processor
        for device in ("cpu (x86_64)", "NVIDIA H100")
    ]
    assert found == ["Xeon", "NVIDIA H100"]
