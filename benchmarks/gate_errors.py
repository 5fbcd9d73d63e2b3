"""How often the gate refuses a harmful update, and a harmless one, with real learning on real rows.

    python benchmarks/gate_errors.py DATA OUT [--examples 20] [--seed 0]

DATA is snips/. A store learns the first rows of its seven tools. Each update below is then forced on it and rolled
back, and the test rows say what it really cost the tool that lost most. An update is harmful from 15 points, and
harmless under 5.
"""

import random
from dataclasses import replace
from functools import partial
from pathlib import Path

import commands

import toolkeep
from toolkeep import Call, Example, Tool
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.writing.generation import as_lines

HARMFUL, HARMLESS = 0.15, 0.05


def new_tool(rows):
    return {"tools": [Tool("new")], "examples": [Example(row.request, [Call("new")]) for row in rows]}


def updates(name, spare, others, unrelated, size, rng):
    """What a user might do about one tool: some of it sound, and some a mistake."""
    for share in (0.25, 0.5, 1):
        yield (
            f"a new tool with {share:.0%} of requests like its own",
            new_tool(
                rng.sample(spare, round(share * size)) + rng.sample(unrelated, round((1 - share) * size))
            ),
        )
    yield "an unrelated new tool", new_tool(rng.sample(unrelated, size))
    yield "requests that need no call", {"examples": rng.sample(unrelated, size)}
    yield "more examples", {"examples": rng.sample(spare, size)}
    yield "six corrections", {"examples": rng.sample(spare, 6)}
    other = rng.choice(others)
    yield (
        "six corrections to the wrong tool",
        {"examples": [replace(r, calls=[Call(other)]) for r in rng.sample(spare, 6)]},
    )
    short = [
        replace(r, calls=[Call(name, dict(list(r.calls[0].arguments.items())[1:]))])
        for r in rng.sample(spare, 6)
    ]
    yield "six corrections that each lack an argument", {"examples": short}


def attempt(store, lesson, test, before):
    update = toolkeep.learn(store, **lesson, force=True)
    after = toolkeep.Caller(store).score(test).tools
    toolkeep.rollback(store)
    loss = max(before[tool].accuracy - after[tool].accuracy for tool in before)
    return {
        "loss": round(loss, 3),
        "refused": any(finding.verdict == "harmed" for finding in update.findings),
    }


def correction(store, folders):
    """On a store of one_at_a_time.py: teach an unused training row that it gets wrong, as a whole command."""
    caller, inputs = toolkeep.Caller(store), read_inputs(folders)
    wrong = caller.score(inputs.train[1000::250]).misses[0].example
    (file := store.with_name("correction.jsonl")).write_bytes(as_lines([wrong]))
    before, done = caller.score(inputs.test).accuracy, commands.teach(store, file)
    caller = toolkeep.Caller(store)
    after, right = caller.score(inputs.test).accuracy, caller.call(wrong.request).calls == wrong.calls
    toolkeep.rollback(store)
    return done | {"tool": wrong.tools[0], "right": right, "before": before, "after": after}


def main():
    parser = commands.parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--examples", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--correct", type=Path, metavar="STORE", help="instead, time one correction of this store"
    )
    options = parser.parse_args()
    results, store, size = commands.Results(options.out), options.out / "store", options.examples
    folders = sorted(path.parent for path in options.data.glob("*/train.jsonl"))
    if options.correct:
        results.keep("correction", partial(correction, options.correct, folders))
        return
    inputs, unrelated = (
        read_inputs(folders),
        read_inputs([options.data.with_name("out_of_scope") / "train.jsonl"]).train,
    )
    own = {name: [row for row in inputs.train if row.tools == (name,)] for name in inputs.catalog}
    if not store.exists():
        toolkeep.init(store)
        toolkeep.learn(
            store,
            tools=inputs.catalog.values(),
            examples=[row for rows in own.values() for row in rows[:size]],
        )
    before, tried = toolkeep.Caller(store).score(inputs.test).tools, []
    for name, rows in own.items():
        others, rng = [other for other in own if other != name], random.Random(f"{options.seed}/{name}")
        for kind, lesson in updates(name, rows[size:], others, unrelated, size, rng):
            work = partial(attempt, store, lesson, inputs.test, before)
            tried.append(results.keep(f"{options.seed}, {name}: {kind}", work))
    for label, low, high in (
        ("harmful", HARMFUL, 2),
        ("between", HARMLESS, HARMFUL),
        ("harmless", -1, HARMLESS),
    ):
        found = [one["refused"] for one in tried if low <= one["loss"] < high]
        print(f"{label}: {sum(found)} of {len(found)} refused")


if __name__ == "__main__":
    main()
