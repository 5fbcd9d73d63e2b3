"""Many requests from many clients, half of them streamed, while the store changes its current version.

It works on a copy of the store, which needs two trained versions. The server starts on the earlier one,
and the later one becomes current halfway. It fails on any error, any invalid call, a change of version
that no client saw, or memory that grew by more than the allowance.
"""

import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import openai
import psutil
from serving_support import each, finish, note, our_server, parser, start, toolkeep

from toolkeep.export.verification import calls_in, conversation
from toolkeep.store.store import Store


def make_current(store, *version):
    subprocess.run(toolkeep("rollback", store, *version), check=True, stdout=sys.stderr)


def ask(client, messages, stream):
    """The version that answered, and its message."""
    if not stream:
        reply = client.chat.completions.create(model="model", messages=messages).to_dict()
        return reply["toolkeep"]["version"], reply["choices"][0]["message"]
    chunks = [
        c.to_dict() for c in client.chat.completions.create(model="model", messages=messages, stream=True)
    ]
    calls = [call for chunk in chunks for call in chunk["choices"][0]["delta"].get("tool_calls", ())]
    return chunks[0]["toolkeep"]["version"], {"tool_calls": calls}


def main():
    options = parser(__doc__)
    options.add_argument("--requests", type=int, default=1000)
    options.add_argument("--clients", type=int, default=16)
    options.add_argument("--seconds", type=float, default=420, help="stop, and fail, after this long")
    options.add_argument("--allowance", type=float, default=0.05, help="growth in memory that counts as none")
    args, catalog, examples = start(options)
    errors, versions, memory = Counter(), [], []
    with tempfile.TemporaryDirectory() as scratch:
        store = shutil.copytree(args.store, Path(scratch, "store"), symlinks=True)
        later = Store(store).current_number()
        make_current(store)
        catalogs = {later: catalog, Store(store).current_number(): Store(store).current().catalog}
        if not all(catalogs.values()):
            options.error("the store needs two trained versions")
        with our_server(store) as (client, process):
            server = psutil.Process(process.pid)

            def one(numbered):
                number, example = numbered
                if number == args.requests // 2:
                    make_current(store, later)
                try:
                    version, message = ask(client, conversation(example, catalog), stream=number % 2 == 1)
                except openai.APIError as error:
                    errors[repr(error)[:200]] += 1
                    return
                calls = calls_in(message, "hermes", catalog)
                if calls is None or any(map(catalogs[version].problem, calls)):
                    errors["an invalid call"] += 1
                versions.append(version)
                memory.append(server.memory_info().rss / 1e6)
                if number % 100 == 0:
                    note(f"request {number}: version {version}, {memory[-1]:.0f} MB")

            began = time.perf_counter()
            work = list(zip(range(args.requests), itertools.cycle(examples)))
            sent = len(each(one, work, args.clients, args.seconds))
            seconds = time.perf_counter() - began
    if len(memory) < 10:
        sys.exit(f"only {len(memory)} requests were answered: {dict(errors)}")
    tenths = [
        statistics.median(memory[len(memory) * n // 10 : len(memory) * (n + 1) // 10]) for n in range(10)
    ]
    # The last tenth against the last one before the change, by when the buffers have their full size.
    growth = tenths[9] / tenths[4] - 1
    passed = sent == args.requests and not errors and len(set(versions)) == 2 and growth <= args.allowance
    results = {
        "requests": sent,
        "clients": args.clients,
        "errors": dict(errors),
        "answered_by_version": dict(Counter(versions)),
        "requests_per_s": round(sent / seconds, 2),
        "resident_mb_by_tenth": [round(value) for value in tenths],
        "peak_resident_mb": round(max(memory)),
        "growth": round(growth, 4),
        "passed": passed,
    }
    finish(args, results)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
