"""What a call, a lesson and a server cost, with SNIPS's seven tools and 20 examples each.

    python benchmarks/speed.py DATA OUT [--earlier]

To compare releases, run it for each in turn on an idle machine. With --earlier, it leaves out what a release from
before the reader cannot do. DATA holds snips/ and dialogues/.
"""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import commands
import psutil

import toolkeep


def rows(path):
    return [json.loads(line)["messages"] for line in path.read_text(encoding="utf-8").splitlines()]


def learn(store, folders):
    """The first six in one step, and then the seventh as a whole command, three times over."""
    files = []
    for folder in folders:
        first = (folder / "train.jsonl").read_text(encoding="utf-8").splitlines()[:20]
        (own := store.with_name(f"{folder.name}.jsonl")).write_text("\n".join(first), encoding="utf-8")
        files += [folder / "tools.json", own]
    toolkeep.init(six := store.with_name("six"))
    toolkeep.learn(six, *files[:-2], settings={"tagger.effort": 0.3})
    seconds = []
    for _ in range(3):
        shutil.rmtree(store, ignore_errors=True)
        shutil.copytree(six, store, copy_function=os.link)
        seconds.append(commands.teach(store, *files[-2:])["seconds"])
    return seconds


def median(work, items):
    seconds = []
    for item in items:
        began = time.perf_counter()
        work(item)
        seconds.append(time.perf_counter() - began)
    return round(1000 * statistics.median(seconds), 1)


def call(store, requests, offered=0):
    caller, tools = toolkeep.Caller(store), None
    if offered:
        import catalog_scale as made

        names = [(action, thing) for action in made.ACTIONS.split() for thing in made.THINGS.split()]
        others = [toolkeep.Tool(f"{a}_{t}", f"{a.title()} a {t}.", made.SCHEMA) for a, t in names]
        tools = [*caller.catalog.values(), *others][:offered]
    first = median(lambda request: caller.call(request, tools=tools), requests[:1])
    return {
        "first ms": first,
        "median ms": median(lambda request: caller.call(request, tools=tools), requests[1:]),
    }


@contextmanager
def serving(store):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(messages, tools):
        body = json.dumps({"model": "toolkeep", "messages": messages, "tools": tools}).encode()
        url = f"http://127.0.0.1:{port}/v1/chat/completions"
        direct.open(urllib.request.Request(url, body, {"Content-Type": "application/json"})).close()

    with subprocess.Popen([sys.executable, "-m", "toolkeep", "serve", store, "--port", str(port)]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.2)
            yield ask, psutil.Process(server.pid)
        finally:
            server.terminate()


def serve(store, requests):
    tools = [tool.to_openai() for tool in toolkeep.Caller(store).catalog.values()]
    with serving(store) as (ask, process):
        took = median(lambda request: ask([{"role": "user", "content": request}], tools), requests)
        return {"median ms": took, "resident MB": round(process.memory_info().rss / 1e6)}


def turns(store, folder):
    """Conversations are joined into long ones, and sent turn by turn as a client does."""
    tools, talks = json.loads((folder / "tools.json").read_text()), rows(folder / "train.jsonl")
    with serving(store) as (ask, _):
        first = median(lambda talk: ask(talk[:2], tools), talks[:15])
        long = [talks[-1][0], *(message for talk in talks[-7:] for message in talk[1:])]
        ends = [at + 1 for at, message in enumerate(long) if message["role"] == "user"]
        median(lambda end: ask(long[:end], tools), ends[:20])
        return {
            "first turn ms": first,
            "turn after 20 ms": median(lambda end: ask(long[:end], tools), ends[20:]),
        }


if __name__ == "__main__":
    parser = commands.parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--earlier", action="store_true")
    options = parser.parse_args()
    results, store = commands.Results(options.out), options.out / "store"
    folders = sorted((options.data / "snips").iterdir())
    requests = [talk[0]["content"] for folder in folders for talk in rows(folder / "train.jsonl")[-20:]]
    results.keep("seconds to learn", partial(learn, store, folders))
    results.keep("call", partial(call, store, requests))
    results.keep("serve", partial(serve, store, requests))
    if not options.earlier:
        results.keep("call, 1,000 on offer", partial(call, store, requests, 1000))
        results.keep("turns", partial(turns, store, options.data / "dialogues/Hotels_4"))
