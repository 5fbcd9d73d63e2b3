"""Learn a data set's folders one after another with default settings, and score what is kept.

    python benchmarks/one_at_a_time.py DATA OUT [--examples N] [--score all|last] [--engine NAME] [--encoder NAME]

DATA has one folder a step, as snips/ and topv2/ do; they are learned in name order. A step's time is that of a
whole `toolkeep learn` command, gate included. Test rows are read only once the last step is done. The same
command goes on after the last finished step.
"""

import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path

import commands

import toolkeep
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.writing.generation import as_lines
from toolkeep.scoring.matrix import metrics
from toolkeep.store.store import Store


def learn(store, folder, examples):
    rows = folder / "train.jsonl"
    if examples:
        first = read_inputs([folder / "tools.json", rows]).train[:examples]
        (rows := store.parent / f"{folder.name}.jsonl").write_bytes(as_lines(first))
    shutil.rmtree(store / "pending", ignore_errors=True)  # Work whose cost is unknown would flatter the time.
    step = commands.teach(store, folder / "tools.json", rows)
    return step | {"version": toolkeep.status(store).version}


def final(store, folders):
    caller = toolkeep.Caller(store, floor=0)
    own = {folder.name: commands.score(caller, folder) for folder in folders}
    outcomes = [outcome for evaluation in own.values() for outcome in evaluation.outcomes]
    held_out = [
        tally for name, tally in toolkeep.status(store).history[-1].scores.items() if name in caller.catalog
    ]
    return commands.figures(*own.values()) | {
        "right_tool": round(
            sum(o.example.tools == tuple(c.name for c in o.calls) for o in outcomes) / len(outcomes), 4
        ),
        "reported_by_learn": round(
            sum(t.correct for t in held_out) / max(1, sum(t.total for t in held_out)), 4
        ),
        "folders": {name: round(evaluation.accuracy, 3) for name, evaluation in own.items()},
    }


def forgetting(store, folders, numbers):
    """A case that a later version breaks while it still calls the same tool is no loss of the router's."""
    callers = (toolkeep.Caller(store, version=number, floor=0) for number in numbers)
    rows = [
        [commands.score(caller, folder) for folder in folders[: at + 1]] for at, caller in enumerate(callers)
    ]
    pairs = [
        pair
        for at, row in enumerate(rows)
        for pair in zip(row[at].outcomes, rows[-1][at].outcomes, strict=True)
    ]
    broken = [now for was, now in pairs if was.right and not now.right]
    versions = [Store(store).version(number) for number in numbers]
    heads = [
        (name, checksum) for own in versions for name, checksum in own.files.items() if "/heads/" in name
    ]
    return asdict(metrics([[evaluation.accuracy for evaluation in row] for row in rows])) | {
        "broken": len(broken),
        "broken_with_the_right_tool": sum(o.example.tools == tuple(c.name for c in o.calls) for o in broken),
        "heads_unchanged": all(versions[-1].files[name] == checksum for name, checksum in heads),
    }


def main():
    parser = commands.parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--examples", type=int, help="use only the first N training rows of each folder")
    parser.add_argument("--score", choices=["all", "last"], default="all", help="which versions")
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--encoder")
    options = parser.parse_args()
    if not (folders := sorted(path.parent for path in options.data.glob("*/train.jsonl"))):
        parser.error(f"{options.data} has no folder with a train.jsonl")
    results, store = commands.Results(options.out), options.out / "store"
    chosen = [options.examples, options.engine, options.encoder]
    if results.keep("options", lambda: chosen) != chosen:
        parser.error(f"{options.out} holds a run with other options")
    flags = ["--engine", options.engine, *(["--encoder", options.encoder] if options.encoder else [])]
    made = results.keep("init", lambda: commands.timed("init", store, *flags))
    steps = [results.keep(folder.name, partial(learn, store, folder, options.examples)) for folder in folders]
    results.keep("seconds", lambda: round(sum(step["seconds"] for step in (made, *steps))))
    results.keep("final", partial(final, store, folders))
    if options.score == "all":
        results.keep("forgetting", partial(forgetting, store, folders, [step["version"] for step in steps]))


if __name__ == "__main__":
    main()
