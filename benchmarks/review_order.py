"""How many labels the inbox's order saves, with the known labels standing in for the person.

    python benchmarks/review_order.py DATA OUT [--dev] [--seed 0] [--labels 600] [--random 600 1000] [--rounds 3]

DATA is topv2/. A store learns the first 10 rows of each tool. Up to 25 more of each are held out, and the other
training rows are the inbox. It is labelled at random, and in the inbox's order with a lesson after each round.
Accuracy is on the test rows or, with --dev, on the held-out rows, which are for choosing an order. The same
command goes on where it stopped.
"""

import random
from collections import defaultdict
from functools import partial
from itertools import islice
from pathlib import Path

import commands

import toolkeep
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.review.ranking import LOOKAHEAD, Ranking

FIRST, HELD_OUT = 10, 25
SETTINGS = {"tagger.folds": 2}
"""The folds only measure and calibrate, and with two a lesson takes half the time."""


def divide(rows, seed):
    """The first lesson, the held-out rows, and the inbox in a random order."""
    by_tool = defaultdict(list)
    for row in rows:
        by_tool[row.tools].append(row)
    first, held, inbox = [], [], []
    for own in by_tool.values():
        end = FIRST + min(HELD_OUT, len(own) // 5)
        first += own[:FIRST]
        held += own[FIRST:end]
        inbox += own[end:]
    random.Random(seed).shuffle(inbox)
    return first, held, inbox


def teach(store, parent, rows, **options):
    toolkeep.rollback(store, parent)
    update = toolkeep.learn(store, examples=rows, force=True, settings=SETTINGS, **options)
    return {"version": update.version, "refused": any(f.verdict == "harmed" for f in update.findings)}


def choose(store, version, inbox, labelled, number):
    """The places of the requests that the inbox would show next, once it has looked ahead as far as it does."""
    caller, done = toolkeep.Caller(store, version=version), set(labelled)
    ranking, chosen = Ranking(labelled), []
    waiting = ((at, row.request) for at, row in enumerate(inbox) if row not in done)
    while len(chosen) < number:
        for at, request in islice(waiting, LOOKAHEAD - len(ranking)):
            ranking.add(str(at), request, caller.call(request))
        chosen.append(int(key := ranking.best()))
        ranking.remove(key)
        ranking.cover(inbox[chosen[-1]])
    return chosen


def main():
    parser = commands.parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--labels", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--random", type=int, nargs="*", default=[600, 1000])
    options = parser.parse_args()
    results, store = commands.Results(options.out), options.out / "store"
    inputs = read_inputs(sorted(path.parent for path in options.data.glob("*/train.jsonl")))
    first, held, inbox = divide(inputs.train, options.seed)
    if not store.exists():
        toolkeep.init(store, engine="tagger")

    def lesson(name, parent, rows, **more):
        return results.keep(name, partial(teach, store, parent, rows, **more))["version"]

    def report(name, version):
        rows, kind = (held, "held-out") if options.dev else (inputs.test, "test")
        caller = partial(toolkeep.Caller, store, version=version, floor=0)
        results.keep(f"{name}: {kind}", lambda: commands.figures(caller().score(rows)))

    report("start", start := lesson("start", 0, first, tools=inputs.catalog.values()))
    for number in options.random:
        name = f"seed {options.seed}, {number} at random"
        report(name, lesson(name, start, inbox[:number]))
    version, labelled, size = start, first, options.labels // max(1, options.rounds)
    for done in range(options.rounds):
        name = f"seed {options.seed}, {size * (done + 1)} in order, in rounds of {size}"
        places = results.keep(f"{name}: chosen", partial(choose, store, version, inbox, labelled, size))
        rows = [inbox[at] for at in places]
        version, labelled = lesson(name, version, rows), labelled + rows
        report(name, version)


if __name__ == "__main__":
    main()
