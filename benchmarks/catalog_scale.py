"""What adding one tool costs with 10 tools known and with 1,000, with the real encoder, and what `status` costs.

    python benchmarks/catalog_scale.py OUT [--known 10 1000] [--examples 20] [--added 100]

Each generated tool does one action on one kind of thing. The known ones are trained briefly, in one `learn`. Then
a new one is added with default settings, as a whole command, to a few copies of that store.
"""

import itertools
import json
import random
import shutil
import statistics
from functools import partial
from pathlib import Path

import commands

import toolkeep
from toolkeep.data.writing.generation import as_lines

ACTIONS = """clean paint weigh order repair inspect photograph measure label pack heat cool lend sell insure move
lock polish count recycle"""
THINGS = """bicycle piano carpet kettle ladder mirror tractor violin tent canoe printer sofa lantern helmet guitar
oven drone telescope wardrobe mattress trolley statue fence boiler camera kayak blender suitcase trumpet
aquarium hammock scooter anvil barrel clock compass crate curtain easel engine fridge globe harp kite loom
mower pump radio saddle sledge"""
PLACES = [
    "Leeds",
    "Oslo",
    "the attic",
    "room 12",
    "Porto",
    "the yard",
    "Kyoto",
    "the shop",
    "Lima",
    "bay 4",
    "Graz",
]
WORDINGS = [
    "{} the {} in {}",
    "please {} my {} at {}",
    "can you {} a {} in {}?",
    "I want to {} our {} near {}",
]
OPENINGS = ["", "hi, ", "now "]
SCHEMA = {"type": "object", "properties": {"place": {"type": "string"}}}


def lesson(pairs, size):
    rng, tools, examples = random.Random(0), [], []
    for action, thing in pairs:
        tools.append(toolkeep.Tool(f"{action}_{thing}", parameters=SCHEMA))
        for opening, wording, place in rng.sample(list(itertools.product(OPENINGS, WORDINGS, PLACES)), size):
            request = opening + wording.format(action, thing, place)
            examples.append(toolkeep.Example(request, [toolkeep.Call(tools[-1].name, {"place": place})]))
    return {"tools": tools, "examples": examples}


def build(store, known, size):
    pairs = random.Random(0).sample(list(itertools.product(ACTIONS.split(), THINGS.split())), known)
    if not store.exists():
        toolkeep.init(store)
    toolkeep.learn(store, **lesson(pairs, size), settings={"tagger.effort": 0.01, "tagger.folds": 2})
    return commands.timed("status", store)


def add(store, size, repeats):
    new, times = lesson([("water", "orchid")], size), []
    (folder := store.with_name("new")).mkdir(exist_ok=True)
    (folder / "tools.json").write_text(json.dumps([new["tools"][0].to_openai()]))
    (folder / "train.jsonl").write_bytes(as_lines(new["examples"]))
    for _ in range(repeats):
        # A store's files never change, so links are as good as copies.
        copy = shutil.copytree(
            store, store.with_name("copy"), copy_function=lambda a, b: Path(b).hardlink_to(a)
        )
        times.append(commands.teach(copy, folder)["seconds"])
        shutil.rmtree(copy)
    return {"median": statistics.median(times), "seconds": times}


if __name__ == "__main__":
    parser = commands.parser(__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--known", type=int, nargs="+", default=[10, 1000])
    parser.add_argument("--examples", type=int, default=20, help="of each known tool")
    parser.add_argument("--added", type=int, default=100, help="examples of the new tool")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    results = commands.Results(options.out)
    for known in options.known:
        results.keep(f"status of {known}", partial(build, options.out / str(known), known, options.examples))
    for known in options.known:
        work = partial(add, options.out / str(known), options.added, options.repeats)
        results.keep(f"{options.added} added to {known}", work)
