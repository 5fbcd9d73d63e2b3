import csv

import tiny

from toolkeep.paper.report import write_report
from toolkeep.workflows.init import init
from toolkeep.workflows.learn import learn
from toolkeep.workflows.retire import retire
from toolkeep.workflows.status import status


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_a_stores_history_and_scores(tmp_path, tiny_model):
    store, out = tmp_path / "store", tmp_path / "report"
    init(store, model=tiny_model(), syntax="compact")
    assert "No version has been scored yet" in write_report(store, out).read_text(encoding="utf-8")

    for tool in (tiny.LAMP, tiny.FAN):
        learn(
            store, tools=[tool], examples=tiny.examples(tool.name), settings={"recipe.steps": 20}, force=True
        )
    retire(store, "fan")
    assert "Retired: fan" in write_report(store, out).read_text(encoding="utf-8")
    history = rows(out / "store-1-history.csv")
    assert [(row["Version"], row["Tools"]) for row in history] == [
        ("0", "0"),
        ("1", "1"),
        ("2", "2"),
        ("3", "1"),
    ]
    assert "current" in history[-1]["Notes"]
    drawn = {
        row["Tool"]: int(row["Right"]) for row in rows(out / "store-1-scores.csv") if row["Version"] == "2"
    }
    assert drawn["fan"] == status(store).history[2].scores["fan"].correct
    assert (out / "store-1-accuracy.png").read_bytes().startswith(b"\x89PNG")
