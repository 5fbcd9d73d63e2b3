"""What adding one tool costs with 10 tools known and with 100, gate included, on a tiny model.

    python benchmarks/catalog_scale.py [--known 10 100] [--repeats 7]

Each generated tool answers to a word of its own. The known tools are learned together. Then a new one is added to
a copy of that store, with default settings but for the rate that a random model needs.
"""

import argparse
import itertools
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import toolkeep
from toolkeep.workflows.candidate import LATER_RATE

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import tiny

WORDS = ["".join(letters) for letters in itertools.product("bdfgk", "aeiou", "lmnprst")]
LATER = {"recipe.learning_rate": tiny.SETTINGS["recipe.learning_rate"] * LATER_RATE}
"""`learn` lowers its own rate after the first task, but not a rate that it is given."""


def lesson(words):
    examples = [
        toolkeep.Example(f"{word} {the}{room} {please}".strip(), [toolkeep.Call(word, {"room": room})])
        for word, the, room, please in itertools.product(words, ["", "the "], tiny.ROOMS, tiny.PLEASE)
    ]
    return {"tools": [tiny.tool(word) for word in words], "examples": examples}


def add(store, copy, word):
    shutil.copytree(store, copy)
    began = time.perf_counter()
    update = toolkeep.learn(copy, **lesson([word]), settings=LATER, force=True)
    return {
        "seconds": round(time.perf_counter() - began, 2),
        "training_seconds": round(update.seconds, 2),
        "steps": update.steps,
        "refused": any(finding.verdict == "harmed" for finding in update.findings),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--known", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    if max(options.known) + options.repeats > len(WORDS):
        parser.error(f"there are names for {len(WORDS)} tools")
    with tempfile.TemporaryDirectory() as scratch:
        model = tiny.build("llama", Path(scratch, "model"))
        for known in options.known:
            toolkeep.init(store := Path(scratch, str(known)), model=model)
            settings = {**tiny.SETTINGS, "recipe.batch_size": 32, "recipe.steps": 100 + 4 * known}
            first = toolkeep.learn(store, **lesson(WORDS[:known]), settings=settings)
            accuracy = statistics.fmean(found.after.accuracy for found in first.findings if found.after)
            runs = [add(store, Path(scratch, f"{known}-{word}"), word) for word in WORDS[-options.repeats :]]
            median = statistics.median(run["seconds"] for run in runs)
            print(
                json.dumps({"known": known, "accuracy": accuracy, "median_s": median, "runs": runs}),
                flush=True,
            )


if __name__ == "__main__":
    main()
