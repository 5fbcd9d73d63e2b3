import csv
import json
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

from toolkeep.config import override
from toolkeep.errors import InputError
from toolkeep.paper.figures import engines, plots
from toolkeep.paper.figures.studies import studies
from toolkeep.paper.figures.tables import tables
from toolkeep.paper.ledger import Entry, as_lines, read_ledger
from toolkeep.paper.report import write_report
from toolkeep.paper.results import read_runs
from toolkeep.paper.settings import PRESETS

HERE = Path(__file__).parent
script = SimpleNamespace(**runpy.run_path(str(HERE.parents[1] / "benchmarks/ledger.py")))
LINE = {"benchmark": "toy", "preset": "quick", "model": "m", "strategy": "replay", "answers": "tools"}
LINE |= {"seeds": [0], "command": "c", "commit": "h", "processor": "p", "parameters": 124_000_000}
LINE |= {"headline": "answer", "figures": {"answer": {"accuracy": 0.5}}}
WHOLE = LINE | {"figures": {}, "order": ["a", "b"], "matrices": {"answer": [[1], [0, 1]]}}


def entry(accuracy=0.5, **fields):
    return Entry(**LINE | {"figures": {"answer": {"accuracy": accuracy}}} | fields)


def whole(order, last, seed=0, **fields):
    """A run that gets every task right until the last row."""
    matrix = [[1] * n for n in range(1, len(order))] + [last]
    matrices = dict.fromkeys(["call", "answer"], matrix)
    return Entry(**WHOLE | {"order": list(order), "matrices": matrices, "seeds": [seed]} | fields)


def block(name, entries):
    return script.regenerate(f"<!-- ledger: {name} -->\n<!-- end -->", entries)[0]


def sweep(folder, *changes):
    [run] = read_runs(HERE / "format-1")
    (folder / "runs.json").write_text(json.dumps([run.model_dump() | change for change in changes]))
    return folder


def test_the_docs_tables_are_the_ledgers():
    text, entries = script.PAGE.read_text(encoding="utf-8"), read_ledger(script.LEDGER)
    assert script.regenerate(text, entries)[0] == text, "run: python benchmarks/ledger.py docs"
    assert {match[2] for match in script.BLOCK.finditer(text)} == {*script.TABLES, *script.PICTURES}
    assert all(e.command and e.commit and e.processor for e in entries)


def test_a_ledger_gives_the_same_tables_and_plots_as_its_sweep(tmp_path):
    added = script.add([], HERE / "format-1", commit="abc", variant="")
    (tmp_path / "ledger.jsonl").write_text(as_lines(added))
    kept, swept = studies([], [read_ledger(tmp_path / "ledger.jsonl")]), studies(read_runs(HERE / "format-1"))
    found = {table.name: table.to_latex() for table in tables(kept)}
    assert "toolkeep bench toy" in found.pop("origins")
    assert found == {table.name: table.to_latex() for table in tables(swept)}
    drawn = list(plots.plots(kept))
    assert drawn == list(plots.plots(swept)) and {"curves", "matrices-1"} <= {plot.name for plot in drawn}
    [untimed] = script.add([], HERE / "format-1", note="Shared.", untimed=True)
    assert added[0].training_seconds and (untimed.training_seconds, untimed.note) == (None, "Shared.")


def test_adding_a_growing_sweep_adds_only_its_new_cells(tmp_path, capsys):
    first = script.add([], sweep(tmp_path, {}), commit="old")
    grown = script.add(first, sweep(tmp_path, {}, {"seed": 1}), commit="new")
    assert [(e.seeds, e.commit) for e in grown] == [((0,), "old"), ((1,), "new")]
    assert script.add(grown, tmp_path) == grown and not capsys.readouterr().err

    other = [first[0].model_copy(update={"matrices": {"answer": [[0.5]]}})]
    assert script.add(other, sweep(tmp_path, {})) == other
    assert "another run of this cell" in capsys.readouterr().err
    for change in ({"ceiling": {"add": 0.5}}, {"cell_settings": {"revision": "2", "strategy": {}}}):
        with pytest.raises(InputError, match="give --variant"):
            script.add(grown, sweep(tmp_path, {"seed": 2} | change))


def test_a_runs_command_and_variant_follow_from_its_settings(tmp_path):
    given = ["train_rows=none", "recipe.betas=[0.5, 0.6]", 'syntax="hermes"', 'runtime.precision="bf16"']
    given += ["strategy.memory=3"]
    settings = override(PRESETS["quick"]("toy", 4), None, given)
    own = {"strategy": settings.strategy.model_dump(mode="json"), "tools": {"cola": "/home/a/fits/cola@1"}}
    [found] = script.add(
        [], sweep(tmp_path, {"seed": 7, "settings": settings.shared(), "cell_settings": own})
    )
    assert found.variant == ", ".join(given)
    start = "toolkeep bench toy --out DIR --preset quick --model tiny --strategy replay --answers tools"
    start += " --first-seed 7 --classifier cola=fits/cola"
    assert shlex.split(found.command) == start.split() + [w for change in given for w in ("--set", change)]


def test_the_opening_table_and_figure_show_the_setup_with_most_runs():
    entries = [
        whole("abcd", [1, 1, 0, 0]),
        whole("dcba", [1, 1, 1, 0], seed=1),
        entry(0.999, model="luckier"),
    ]
    assert "| Toy | tools | m | 0, 2, 0 | – (25.0) | **62.5 ± 12.5** (99.9) | – (99.9) |" in block(
        "summary", entries
    )
    assert "- Toy with tools: `sequential`, `mixed`.\n- Advanced with" in block("missing", entries)
    assert "has not been run" in block("glue", entries)
    [curve] = script.regenerate("", entries)[1]["reproduction"].axes[0].containers
    assert list(curve[0].get_ydata()) == [100, 100, 100, 62.5]
    assert curve[2][0].get_segments()[-1].tolist() == [[4, 50], [4, 75]]


def test_survival_is_by_task_and_place():
    cell = {"benchmark": "advanced", "strategy": "sequential"}
    entries = [whole("abcdefg", [0.4] + [0] * 5 + [1], **cell), whole("gfedcba", [0] * 6 + [0.7], 1, **cell)]
    table = block("survival", entries)
    assert "| m | any | 20.0 (2) |" + " 0.0 (2) |" * 5 + " 85.0 (2) | 15.0 ± 5.0 |" in table
    assert "|  | a | 40.0 |" + "  |" * 5 + " 70.0 | 10.0 |" in table


def test_the_taggers_row_has_its_score_before_any_example():
    tagger = whole("ab", [1, 1], strategy="tagger", model="reader", untaught={"answer": [0.2, 0.6]})
    row = "| Toy | reader | `answer` | 1 | 40.0 | 100.0 | 0.0 | 100.0 | 50.0 (m) |"
    assert row in block("tagger", [tagger, entry()])


def test_the_size_plot_joins_a_family():
    sizes = {"pythia-14m": 14e6, "pythia-410m": 405e6, "pythia-1.4b": 1.4e9, "granite-4.0-350m": 352e6}
    entries = [
        whole("ab", [0, 1], strategy="sequential", model=f"o/{m}", parameters=n) for m, n in sizes.items()
    ]
    axes = script.regenerate("", entries)[1]["sizes"].axes[1]
    lines = {line.get_label(): list(line[0].get_xdata()) for line in axes.containers}
    assert (lines["pythia, tools"], lines["granite-4.0, tools"]) == ([14e6, 405e6, 1.4e9], [352e6])
    assert axes.get_xlim()[0] < 14e6


def test_a_ledger_of_the_first_release_is_read(tmp_path, caplog):
    copied = {"seeds": [0, 1, 2], "errors": {"answer": {"accuracy": 0.02}}, "carried_over": True}
    lines = [LINE | copied, LINE | {"figures": {"answer": {"accuracy": 0.7}}}, WHOLE | {"seeds": [1]}]
    lines.append(LINE | {"variant": "<b>", "command": "=1+1"})
    (tmp_path / "ledger.jsonl").write_text("\r\n".join(map(json.dumps, lines)), encoding="utf-8-sig")
    html = write_report(tmp_path / "ledger.jsonl").read_text(encoding="utf-8")
    assert "<b>" not in html and "ledger.jsonl:1: left out" in caplog.text

    def read(name, *columns):
        rows = csv.DictReader((tmp_path / f"report/{name}.csv").read_text().splitlines())
        return [tuple(row[column] for column in columns) for row in rows]

    assert read("table-9", "Source", "Seeds", "Tools: Acc.", "Tools: Acc. (standard error)")[:2] == [
        ("measured", "2", "60.0", "10.0"),
        ("paper", "10", "99.9", "0.0"),
    ]
    assert read("origins", "Command") == [("c",), ("c",), ("'=1+1",)]


def test_the_tagger_is_drawn_beside_each_strategy_once():
    entries = [entry(0.9, training_seconds=600), entry(0.1, variant="other"), entry(0.2, answers="direct")]
    assert engines.compare(studies([], [entries])) is None
    entries.append(entry(0.8, strategy="tagger", model="encoder", training_seconds=90))
    panels = engines.compare(studies([], [entries])).axes
    assert [[bar.get_width() for bar in axes.patches] for axes in panels] == [[90, 80], [0, 0], [10, 1.5]]
    assert [text.get_text() for text in panels[1].texts] == ["undefined"] * 2


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "has no runs"),
        ([[LINE]], r"jsonl:1: .*one run a line"),
        ([LINE, LINE | {"figures": {"answer": {"accuracy": 50}}}], "jsonl:2: figures.answer.accuracy"),
        ([LINE | {"headline": "both"}], "no accuracy"),
        ([LINE, LINE], "jsonl:2: .* with line 1"),
        ([LINE | {"seeds": [1, 2]}], "jsonl:1: seeds: .*one run a line"),
        ([WHOLE | {"matrices": {"answer": [[1], [1]]}}], "jsonl:1: row 1 of the score matrix"),
        ([WHOLE | {"untaught": {"answer": [1]}}], "jsonl:1: .*one score for each task"),
        ([WHOLE, WHOLE | {"seeds": [1], "order": ["a", "c"]}], "jsonl:2: .*other tasks"),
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
