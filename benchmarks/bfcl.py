"""Calling with no examples, on rows of the Berkeley Function Calling Leaderboard.

    python benchmarks/bfcl.py DATA/bfcl OUT [--every N] [--gguf MODEL]

Each row brings its own tools, so a row's time includes reading their definitions. With --gguf, that model answers
instead, under llama-server. Text is compared as the leaderboard does, ignoring case, spaces and some punctuation.
"""

import json
import re
import statistics
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import commands

import toolkeep
from toolkeep.cores import cores
from toolkeep.data.reading.offered import as_catalog
from toolkeep.export.llama_server import llama_server
from toolkeep.serve.tool_names import api_name

SETS = ("simple_python", "multiple", "irrelevance")


def same(given, wanted):
    if isinstance(wanted, dict):
        return isinstance(given, dict) and fits(given, wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(same, given, wanted))
    if isinstance(wanted, str) and isinstance(given, str):
        first, second = (
            re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"') for text in (given, wanted)
        )
        return first == second
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)


def fits(arguments, possible):
    return arguments.keys() <= possible.keys() and all(
        any(same(arguments[name], one) for one in own) if name in arguments else "" in own
        for name, own in possible.items()
    )


def right(calls, truth):
    if len(calls) != 1 or not truth:
        return len(calls) == len(truth)
    return calls[0].name in truth[0] and fits(calls[0].arguments, truth[0][calls[0].name])


@contextmanager
def ours():
    caller = toolkeep.Caller(floor=0)
    yield lambda messages, tools: caller.call(messages, tools=tools).calls


@contextmanager
def theirs(model):
    with llama_server(model, "--threads", str(cores()), "--n-predict", "160") as server:

        def ask(messages, tools):
            names = {api_name(tool.name): tool.name for tool in tools}
            offered = [
                toolkeep.Tool(api_name(t.name), t.description, t.parameters).to_openai() for t in tools
            ]
            made = (call["function"] for call in server.reply(messages, offered).get("tool_calls") or ())
            try:
                return [
                    toolkeep.Call(names.get(f["name"], f["name"]), json.loads(f["arguments"])) for f in made
                ]
            except ValueError:
                return [toolkeep.Call("unreadable")]

        yield ask


def lines(path):
    return (
        [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()] if path.exists() else []
    )


def score(ask, data, name, every, out):
    file = f"BFCL_v4_{name}.json"
    truths = {row["id"]: row["ground_truth"] for row in lines(data / "possible_answer" / file)}
    marks, seconds, misses = [], [], []
    for row in lines(data / file)[::every]:
        tools, began = list(as_catalog(row["function"]).values()), time.perf_counter()
        calls = ask(row["question"][0], tools)
        seconds.append(time.perf_counter() - began)
        marks.append(right(calls, truth := truths.get(row["id"], [])))
        misses += [[row["question"][0][-1]["content"], list(map(str, calls)), truth]] * (not marks[-1])
    (out / f"misses-{name}.json").write_text(json.dumps(misses, indent=1))
    return {"right": sum(marks), "rows": len(marks), "median seconds": round(statistics.median(seconds), 3)}


if __name__ == "__main__":
    parser = commands.parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--every", type=int, default=1, help="score only every Nth row")
    parser.add_argument("--gguf", type=Path)
    options = parser.parse_args()
    results = commands.Results(options.out)
    with theirs(options.gguf) if options.gguf else ours() as ask:
        for name in SETS:
            results.keep(name, partial(score, ask, options.data, name, options.every, options.out))
