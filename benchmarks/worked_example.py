"""Teach a store the tools in examples/home from templates alone, and score each kind of request.

    python benchmarks/worked_example.py --out DIR [--engine NAME] [--model NAME] [--seed N] [-- OPTIONS FOR LEARN]

Test rows hold values that no training row has, and `learn` is never given them.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import toolkeep
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.writing.expansion import expand
from toolkeep.data.writing.generation import as_lines, write
from toolkeep.tools.call import describe

HOME = Path(__file__).parents[1] / "examples" / "home"
TARGET = 0.9


def run(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "toolkeep", *map(str, arguments)], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="a new folder for the rows and the store")
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--model", help="the base model, if not the default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("learn_options", nargs="*")
    options = parser.parse_args()
    tools, store = HOME / "tools.py", options.out / "store"

    rows = expand(HOME / "templates.toml", read_inputs([tools]).catalog, hold_out=True, seed=options.seed)
    write(options.out / "train.jsonl", as_lines(rows.train))
    write(options.out / "test.jsonl", as_lines(rows.test))

    run("init", store, "--engine", options.engine, *(["--model", options.model] if options.model else []))
    start = time.perf_counter()
    run("learn", store, tools, options.out / "train.jsonl", "--seed", options.seed, *options.learn_options)
    seconds = time.perf_counter() - start

    print(f"{len(rows.train)} training rows, learned in {seconds:.0f} s")
    kinds = {}
    for kind in dict.fromkeys(example.origin for example in rows.test):
        examples = [example for example in rows.test if example.origin == kind]
        evaluation = toolkeep.evaluate(store, examples=examples)
        kinds[kind] = {"rows": len(examples), "accuracy": evaluation.accuracy}
        print(f"{kind:<14} {evaluation.accuracy:6.1%} of {len(examples)}", flush=True)
        for miss in evaluation.misses:
            print(f"  {miss.example.request!a}: {describe(miss.calls)!a}", file=sys.stderr)
    results = {"seed": options.seed, "training_rows": len(rows.train), "seconds": seconds, "kinds": kinds}
    (options.out / "results.json").write_text(json.dumps(results, indent=1))
    return int(any(kind["accuracy"] < TARGET for kind in kinds.values()))


if __name__ == "__main__":
    sys.exit(main())
