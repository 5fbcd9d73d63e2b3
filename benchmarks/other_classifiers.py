"""Score a GLUE sweep's saved calls again with other classifiers behind the tools.

    python benchmarks/other_classifiers.py SWEEP OUT --data DIR --set classifiers.cola=NAME ...

No model sees a classifier's answers while it learns or writes its calls, so this gives what training again
would. The calls are also held to their requests anew.
OUT is a sweep for `toolkeep report` and `ledger.py add`. Its costs are those of the first runs.
"""

import argparse
import json
import time
from dataclasses import fields
from pathlib import Path

from toolkeep.config import override
from toolkeep.errors import InputError
from toolkeep.paper import marking, sources
from toolkeep.paper.folder import write_json
from toolkeep.paper.results import RUNS, Run, read_runs
from toolkeep.paper.scoreboard import UNTAUGHT, Scoreboard, task_order
from toolkeep.paper.settings import Settings
from toolkeep.scoring.matrix import Metrics

DERIVED = {"matrix", "after_each_task", *(field.name for field in fields(Metrics))}


def scores(run, cell, board):
    """The run's matrices, from the outputs in its folder `cell`."""
    order = task_order(board.benchmark, run.seed)

    def again(t, seen):
        lines = map(json.loads, (cell / f"outputs-{t}.jsonl").read_bytes().splitlines())
        replies = [(line["output"], line["complete"]) for line in lines]
        return board.record(seen, t, replies, time.monotonic(), hold=bool(run.mended))

    found = board.summary(order, [again(t, order[: len(row)]) for t, row in enumerate(run.matrix)], [])
    untaught = run.untaught and again(UNTAUGHT, order)["scores"]
    return {"matrices": found["matrices"], "mended": found["mended"], "untaught": untaught}


def rescore(sweep, out, data, changes):
    if out.exists():
        raise InputError(f"{out}: it exists already; name a new folder")
    if not (runs := [run for run in read_runs(sweep) if (run.benchmark, run.answers) == ("glue", "tools")]):
        raise InputError(f"{sweep}: it has no GLUE run with tools; name a sweep that has")
    # A sweep's runs on one benchmark share their rows, settings and classifiers.
    names = {task: name.partition("@")[0] for task, name in runs[0].cell_settings["tools"].items()}
    kept = {key: runs[0].settings[key] for key in ("train_rows", "test_rows", "syntax")}
    settings = override(Settings(classifiers=names, **kept), None, changes)
    benchmark = sources.with_settings(sources.load("glue", data), settings)
    if {run.data for run in runs} != {benchmark.digest()}:
        raise InputError(f"{sweep}: it was run on other rows; give the same --data")
    benchmark = sources.with_classifiers(benchmark, settings)
    ceiling = marking.ceiling(benchmark, settings.call_seconds)

    def rescored(run):
        found = scores(run, sweep / run.cell, Scoreboard(benchmark, settings, out / run.cell, False))
        tools = {"ceiling": ceiling, "cell_settings": run.cell_settings | {"tools": benchmark.tool_versions}}
        return Run.from_matrices(**run.model_dump(exclude=DERIVED) | found | tools)

    write_json(out / RUNS, [rescored(run).model_dump() for run in runs])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, help="GLUE in its official layout; default: from the hub")
    parser.add_argument(
        "--set", action="append", default=[], help="classifiers.TASK=NAME, or a label's meaning"
    )
    options = parser.parse_args()
    try:
        rescore(options.sweep, options.out, options.data, options.set)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
