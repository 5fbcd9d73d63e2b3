"""A store's life on real requests, with default settings: two services, a schema change, a theft, a retirement.

    python benchmarks/lifecycle.py DATA OUT [STAGE...] [--engine NAME] [--no-call FILE]

DATA holds sgd/ and out_of_scope/. Every later stage starts from a copy of the store that `learn` leaves in
OUT. `learn` never sees a test file. Finished stages are kept in OUT/results.json.
"""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import commands
from commands import figures, teach, timed

import toolkeep
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.writing.generation import as_lines


def score(store, *paths):
    caller = toolkeep.Caller(store)
    return {path.name: figures(commands.score(caller, path)) for path in paths}


def learn(store, options):
    buses, weather = options.data / "sgd/Buses_1", options.data / "sgd/Weather_1"
    steps = [timed("init", store, "--engine", options.engine), teach(store, buses), teach(store, weather)]
    caller = toolkeep.Caller(store)
    own = [commands.score(caller, folder) for folder in (buses, weather)]
    others = [options.data / "out_of_scope", *options.no_call]
    times = {"steps": steps, "seconds": sum(step["seconds"] for step in steps)}
    return times | {"together": figures(*own), "each": list(map(figures, own))} | score(store, *others)


def start(store, options):
    """One `toolkeep call`, from the start of its process, five times."""
    return sorted(timed("call", store, "Is there a bus to Fresno on Friday?")["seconds"] for _ in range(5))


def change(store, options):
    new = options.data / "sgd/Buses_2"
    return teach(store, new) | score(store, new, options.data / "sgd/Weather_1")


def decline(store, options):
    folders = [options.data / name for name in ("out_of_scope", "sgd/Buses_1", "sgd/Weather_1")]
    return teach(store, folders[0]) | score(store, *folders)


def theft(store, options):
    """A new tool claims the requests of get_weather."""
    weather = read_inputs([options.data / "sgd/Weather_1"])
    thief = replace(weather.catalog["get_weather"], name="plan_trip")
    rows = [replace(row, calls=[replace(row.calls[0], name=thief.name)]) for row in weather.train]
    (folder := store.parent / "thief").mkdir(exist_ok=True)
    (folder / "tools.json").write_text(json.dumps([thief.to_openai()]))
    (folder / "train.jsonl").write_bytes(as_lines(rows))
    return timed("learn", store, folder, allowed=(0, toolkeep.GateRefused.exit_status))


def retire(store, options):
    done = timed("retire", store, "get_weather", "--unlearn")
    return done | score(store, options.data / "sgd/Buses_1", options.data / "sgd/Weather_1")


STAGES = {stage.__name__: stage for stage in (learn, start, change, decline, theft, retire)}


def run(name, options):
    shutil.rmtree(options.out / name, ignore_errors=True)
    if name != "learn":
        shutil.copytree(options.out / "learn", options.out / name)
    return STAGES[name](options.out / name, options)


if __name__ == "__main__":
    parser = commands.parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("stages", nargs="*", help=", ".join(STAGES))
    parser.add_argument("--engine", default="auto")
    parser.add_argument(
        "--no-call", type=Path, action="append", default=[], help="more requests that need no call"
    )
    options = parser.parse_args()
    results = commands.Results(options.out)
    for name in dict.fromkeys(["learn", *(options.stages or STAGES)]):
        results.keep(name, partial(run, name, options))
