"""Right, wrong and missed calls on a data set, with default settings and with some number of examples a tool.

    python benchmarks/accuracy.py OUT SET [--examples 0 5 20 all] [--apart] [--dev N] [--encoder NAME]

SET is a folder with tools.json, train.* and test.*, or a folder of such folders. They are learned in one step, or
with --apart each in a store of its own. With --dev, the last N training rows of each folder are held back and
scored, and no test row is read. The same command goes on after the last finished store.
"""

import json
import shutil
import time
from collections import Counter
from functools import partial
from pathlib import Path

import commands

import toolkeep
from toolkeep.data.reading.inputs import read_inputs


def split(folder, most, dev):
    tools = read_inputs([folder / "tools.json"]).catalog
    train = read_inputs(list(folder.glob("train.*")), tools).train
    if dev:
        # The turns of one conversation share their line.
        lines = [*dict.fromkeys(row.origin for row in train)][-dev:]
        train, test = ([row for row in train if (row.origin in lines) == held] for held in (False, True))
    else:
        test = read_inputs(list(folder.glob("test.*")), tools)
        test = test.test or test.train
    seen, kept = Counter(), []
    for row in train:
        seen[row.tools] += 1
        kept += [row] * (most == "all" or seen[row.tools] <= int(most))
    return list(tools.values()), kept, test


def figures(outcomes):
    """`outcomes` are under the default floors. A confidence counts only where there is a call."""
    likeliest = toolkeep.Evaluation(tuple(outcomes)).at(0).outcomes
    sure = [o for o in outcomes if o.calls and o.confidence >= 0.9]
    wanted, unwanted = ([o for o in outcomes if bool(o.example.calls) == own] for own in (True, False))
    return {
        "rows": len(outcomes),
        "accuracy": round(sum(o.right for o in likeliest) / len(outcomes), 4),
        "right tool": sum(o.example.tools == tuple(c.name for c in o.calls) for o in likeliest),
        **Counter(o.verdict for o in outcomes),
        "right calls withheld": [
            sum(was.right > now.right for was, now in zip(likeliest, outcomes, strict=True)),
            sum(o.right for o in likeliest if o.calls),
        ],
        "wrong, of calls at 0.9": [sum(not o.right for o in sure), len(sure)],
        "right, where a call is wanted": [sum(o.right for o in wanted), len(wanted)],
        "right, where none is": [sum(o.right for o in unwanted), len(unwanted)],
    }


def run(groups, out, most, options):
    outcomes, seconds = [], []
    for number, folders in enumerate(groups):
        parts = zip(*(split(folder, most, options.dev) for folder in folders), strict=True)
        tools, train, test = ([one for own in part for one in own] for part in parts)
        shutil.rmtree(store := out / f"store-{most}-{number}", ignore_errors=True)
        toolkeep.init(store, encoder=options.encoder)
        began = time.perf_counter()
        toolkeep.learn(store, tools=tools, examples=train)
        seconds.append(round(time.perf_counter() - began, 1))
        outcomes += toolkeep.Caller(store).score(test).outcomes
    misses = toolkeep.Evaluation(tuple(outcomes)).to_json()["misses"]
    (out / f"misses-{most}.json").write_text(json.dumps(misses, indent=1))
    return figures(outcomes) | {"seconds to learn": seconds}


if __name__ == "__main__":
    parser = commands.parser(__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("set", type=Path)
    parser.add_argument("--examples", nargs="+", default=["all"])
    parser.add_argument("--apart", action="store_true")
    parser.add_argument("--dev", type=int)
    parser.add_argument("--encoder")
    options = parser.parse_args()
    if not (folders := sorted(path.parent for path in options.set.rglob("tools.json"))):
        parser.error(f"{options.set} has no tools.json")
    results, groups = (
        commands.Results(options.out),
        [[one] for one in folders] if options.apart else [folders],
    )
    for most in options.examples:
        results.keep(most, partial(run, groups, options.out, most, options))
