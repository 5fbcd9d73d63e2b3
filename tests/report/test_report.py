import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from toolkeep.errors import InputError
from toolkeep.paper.figures.studies import studies
from toolkeep.paper.figures.tables import tables
from toolkeep.paper.report import write_report
from toolkeep.paper.results import Run, read_runs
from toolkeep.report.page import render
from toolkeep.report.section import Section
from toolkeep.report.table import Table
from toolkeep.scoring.matrix import Mean

# A tiny model's run, as the first release wrote it. Never regenerate it: add a folder for a new format.
FORMAT_1 = Path(__file__).parent / "format-1"


def run(matrix, headline="answer", **fields):
    [stored] = read_runs(FORMAT_1)
    derived = {"headline", "matrix", "matrices", "after_each_task", *vars(stored.after_each_task["call"][0])}
    base = stored.model_dump(exclude=derived) | {"tasks": ["a", "b"], "parameters": 124_000_000}
    scores = ["answer"] if fields.get("answers") == "direct" else ["call", "answer", "both"]
    return Run.from_matrices(dict.fromkeys(scores, matrix), headline, **base | fields)


def sweep(folder, runs):
    folder.mkdir(exist_ok=True)
    (folder / "runs.json").write_text(json.dumps([r.model_dump() for r in runs]))
    return folder


def test_the_first_releases_results_open_without_torch(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "toolkeep", "report", FORMAT_1, "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.strip() == str(tmp_path / "index.html"), done.stderr[-2000:]
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)
    [row] = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    stored = json.loads((FORMAT_1 / "runs.json").read_text())[0]
    assert float(row["Accuracy"]) == pytest.approx(100 * stored["accuracy"])


def test_seeds_are_averaged_and_the_papers_row_is_labelled():
    runs = [run([[1], [0.5, 1]], seed=0), run([[1], [0.9, 1]], seed=1, tasks=["b", "a"])]
    table = {table.name: table for table in tables(studies(runs))}["table-9"]
    ours, papers = csv.DictReader(table.to_csv().splitlines())
    names = [
        "Source",
        "Model",
        "Seeds",
        "Tools: Acc.",
        "Tools: Acc. (standard error)",
        "Tools: For.",
        "Direct: Acc.",
    ]
    assert [ours[name] for name in names] == ["measured", "tiny", "2", "85.0", "10.0", "30.0", ""]
    assert [papers[name] for name in names] == ["paper", "OPT-125M", "10", "99.9", "0.0", "0.1", "36.9"]


def test_runs_with_other_settings_are_never_averaged():
    matrix = [[1], [1, 1]]
    runs = [run(matrix), run(matrix), run(matrix, seed=1, settings={}), run(matrix, seed=2, cell_settings={})]
    found = [(s.title[-12:], g.strategy, len(g.runs)) for s in studies(runs) for g in s.groups]
    assert found == [
        ("(settings 1)", "replay (settings 1)", 1),
        ("(settings 1)", "replay (settings 2)", 1),
        ("(settings 2)", "replay", 1),
    ]


def test_the_page_has_every_figure_and_table_and_needs_no_other_file(tmp_path):
    name = r"<script>$\frac{"
    runs = [
        run(matrix, headline if mode == "tools" else "answer", benchmark=benchmark, answers=mode, **fields)
        for benchmark, headline in [("toy", "answer"), ("glue", "both")]
        for mode in ("tools", "direct")
        for matrix, fields in [
            ([[1], [0, 1]], {"strategy": "sequential", "model": name}),
            ([[1, 0.5]], {"strategy": "mixed", "joint": True, "model": name}),
        ]
    ]
    page = write_report([sweep(tmp_path, runs)])
    files = {path.name for path in page.parent.iterdir()}
    assert {f"figure-{n}.png" for n in range(2, 8)} | {"accuracy.png", "matrices-2.png", "paper.csv"} <= files
    assert {f"table-{n}.{kind}" for n in range(6, 12) for kind in ("csv", "tex")} <= files
    html = page.read_text(encoding="utf-8")
    assert "<script>" not in html and "&lt;script&gt;" in html
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', html)} == {"data:", "#part"}


def test_a_benchmark_of_one_task_has_no_forgetting_and_no_paper(tmp_path):
    only = run([[0.5]], tasks=["a"], benchmark="own", strategy="sequential")
    page = write_report(sweep(tmp_path, [only]))
    [row] = csv.DictReader((page.parent / "results.csv").read_text().splitlines())
    assert (row["Accuracy"], row["Forgetting"]) == ("50.0", "")
    assert "OPT-125M" not in page.read_text(encoding="utf-8")


def test_names_are_escaped_in_csv_and_latex():
    table = Table(
        "t", "50%", "", ["name", "x"], [["=1+1", Mean(-0.25, None, 1)], [r"[a_b]\input", Mean(0.5, 0.1, 2)]]
    )
    assert table.to_csv().splitlines()[1] == "'=1+1,-25.0,"
    assert r"{[}a\_b{]}\textbackslash{}input & 50.0 $\pm$ 10.0 \\" in table.to_latex()
    assert r"\caption{50\%" in table.to_latex()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "upgrade toolkeep"),
        ({"seed": "x"}, "run 1: seed"),
        ({"matrix": [[2]]}, "differs from the headline"),
        ({"matrix": [[2]], "matrices": {"answer": [[2]]}}, "run 1: row 0 .* outside 0 to 1"),
    ],
)
def test_unreadable_results_are_refused(tmp_path, change, message):
    (tmp_path / "runs.json").write_text(json.dumps([run([[1], [1, 1]]).model_dump() | change]))
    with pytest.raises(InputError, match=message):
        write_report(tmp_path)


def test_a_folder_with_no_results_is_refused(tmp_path):
    with pytest.raises(InputError, match="is no store"):
        write_report(tmp_path)
    (tmp_path / "runs.json").write_text("[{")
    with pytest.raises(InputError, match="cannot be read"):
        write_report(tmp_path)


def test_no_file_holds_a_terminal_s_escape_codes():
    table = Table("a", "Title", "Note", ["Request"], [["red \x1b[31m \x9b2J \u202e"]])
    for text in (table.to_csv(), table.to_latex(), render([Section("Misses", tables=[table])])):
        assert "x1b" in text
        assert not {"\x1b", "\x9b", "\u202e"}.intersection(text)
