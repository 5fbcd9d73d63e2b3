"""What serving.py, soak.py and runtimes.py share. Every server is a process of its own, on loopback."""

import argparse
import http.client
import json
import os
import random
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import openai
import psutil

from toolkeep.data.reading.calls import read_calls
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.export.destination import MANIFEST
from toolkeep.export.verification import conversation
from toolkeep.store.store import Store


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("store", type=Path)
    parser.add_argument("data", type=Path, nargs="+", help="folders whose test.* files give the requests")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for every runtime")
    parser.add_argument("--json", type=Path, help="write the results here too")
    return parser


def start(parser):
    """The arguments, the store's catalog, and the test examples in a fixed, shuffled order."""
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(args.threads)
    catalog = Store(args.store).current().catalog
    examples = read_inputs(args.data, catalog).test
    if not examples:
        parser.error("the data has no test.* file")
    random.Random(0).shuffle(examples)
    return args, catalog, examples


def finish(args, results):
    text = json.dumps({"threads": args.threads, "cores": os.cpu_count(), **results}, indent=2)
    print(text)
    if args.json:
        args.json.write_text(text + "\n", encoding="utf-8")


def note(text):
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


def toolkeep(*arguments):
    return [sys.executable, "-m", "toolkeep", *map(str, arguments)]


def exported(store, folder, format):
    """The current version's export under `folder`. One that an earlier run left there is used again."""
    version = Store(store).current()
    # Two stores may have the same name and version.
    out = folder / f"{format}-{version.number}-{Path(store).stat().st_ino}-{Path(store).stat().st_mtime_ns}"
    if not (out / MANIFEST).exists():
        subprocess.run(toolkeep("export", store, out, "--format", format), check=True, stdout=sys.stderr)
    return next(out.glob("*.gguf")) if format == "gguf" else out


def client_for(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=120)


@contextmanager
def our_server(store):
    """`toolkeep serve`: a client for it, and its process. Like the stock runtimes, it declines without words."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if name != "TOOLKEEP_API_KEY"}
    process = subprocess.Popen(
        toolkeep("serve", store, "--port", port, "--no-call-reply", ""), env=environment
    )
    try:
        client, deadline = client_for(f"http://127.0.0.1:{port}"), time.monotonic() + 180
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(openai.APIConnectionError):
                client.models.list()
                break
            time.sleep(0.2)
        else:
            sys.exit("toolkeep serve did not start")
        yield client, process
    finally:
        process.kill()
        process.wait()


def resident_mb(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


def percentiles(seconds):
    return {
        "median_s": round(float(np.median(seconds)), 4),
        "p95_s": round(float(np.percentile(seconds, 95)), 4),
    }


def calls_of(message):
    """A reply in words, such as a question for a missing argument, is no call."""
    return read_calls(message.get("tool_calls"))


def send(client, body):
    """Post a chat request, and return its connection. It takes less of the shared cores than the client would."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=600)
    connection.request("POST", "/v1/chat/completions", json.dumps(body).encode())
    return connection


def asker(client, catalog):
    """A function from an example to the server's completion. Every server gets the very same body."""
    tools = [tool.to_openai() for tool in catalog.values()]

    def ask(example):
        body = {"model": "model", "messages": conversation(example, catalog), "tools": tools}
        body |= {"temperature": 0, "parallel_tool_calls": True}
        # Not chat.completions.create, which spends milliseconds of the shared cores on checking types.
        return client.post("/chat/completions", body=body, cast_to=object)

    return ask


def each(work, items, clients, seconds):
    """`work` on each item, `clients` at a time. Items not begun within `seconds` are left out, aloud."""
    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor(clients) as pool:
        done = pool.map(lambda item: [work(item)] if time.monotonic() < deadline else [], items)
        results = [result for some in done for result in some]
    if len(results) < len(items):
        note(f"out of time after {len(results)} of {len(items)}; raise --seconds")
    return results
