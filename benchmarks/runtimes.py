"""Whether other people's software gets our calls: the official client, llama-server and plain transformers.

It fails if the client's call, result, reply loop does not complete, or if a runtime gives toolkeep's
calls for less than the target share of the test requests.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from serving_support import asker, each, exported, finish, note, our_server, parser, start

import toolkeep.export
from toolkeep.export import verification
from toolkeep.export.llama_server import find_llama_server
from toolkeep.export.verification import calls_in, conversation, same
from toolkeep.tools.call import describe

# None in sys.modules makes every import of toolkeep fail, as if it were not installed.
WITHOUT_TOOLKEEP = """
import json, runpy, sys
sys.modules["toolkeep"] = None
plain = runpy.run_path(sys.argv[1])["Plain"](sys.argv[2])
json.dump(plain.replies(json.load(sys.stdin)), sys.stdout)
"""


def agent_loop(client, example, catalog):
    """An ordinary loop around the client's streaming helper. Returns the calls made and the final reply."""
    messages, made = conversation(example, catalog), []
    tools = [tool.to_openai() for tool in catalog.values()]
    for _ in range(4):
        with client.chat.completions.stream(model="model", messages=messages, tools=tools) as stream:
            message = stream.get_final_completion().choices[0].message
        if not message.tool_calls:
            return made, message.content
        messages.append(message)
        for call in message.tool_calls:
            made.append(f"{call.function.name} {call.function.arguments}")
            messages.append({"role": "tool", "tool_call_id": call.id, "content": f"result {len(made)}"})
    return made, None


def plain_transformers(folder, examples, catalog, seconds):
    program = Path(toolkeep.export.__file__).with_name("plain_transformers.py")
    done = subprocess.run(
        [sys.executable, "-I", "-c", WITHOUT_TOOLKEEP, program, folder],
        input=json.dumps([conversation(example, catalog, objects=True) for example in examples]),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=seconds,
    )
    return [calls_in(message, "hermes", catalog) for message in json.loads(done.stdout)]


def compared(name, examples, theirs, ours):
    scores = verification.score(name, examples, theirs, ours)
    for example, their, our in zip(examples, theirs, ours, strict=True):
        if not same(their, our):
            got = "unparsed text" if their is None else describe(their)
            note(f"{name}: {example.request!a}: {got!a}, and toolkeep {describe(our)!a}")
    return {"right": scores.right, "same_as_toolkeep": scores.same_as_toolkeep / len(examples)}


def main():
    options = parser(__doc__)
    options.add_argument("--requests", type=int, default=200, help="the most test requests to use")
    options.add_argument("--seconds", type=float, default=300, help="the most that one runtime may take")
    options.add_argument("--target", type=float, default=0.92)
    options.add_argument("--exports", type=Path, help="keep the exports here, for another run")
    args, catalog, examples = start(options)
    find_llama_server()
    with our_server(args.store) as (client, _):
        replies = each(asker(client, catalog), examples[: args.requests], 16, args.seconds)
        ours = [calls_in(reply["choices"][0]["message"], "hermes", catalog) for reply in replies]
        examples = examples[: len(ours)]
        answered = [example for example, calls in zip(examples, ours, strict=True) if calls]
        made, reply = agent_loop(client, (answered or examples)[0], catalog)
    loop = {"calls": made, "reply": reply, "completed": bool(made and reply) and len(set(made)) == len(made)}
    note(loop)
    with tempfile.TemporaryDirectory() as scratch:
        weights = exported(args.store, args.exports or Path(scratch), "gguf")
        name, theirs = verification.in_llama_server(weights, examples, catalog)
        runtimes = {name: compared(name, examples, theirs, ours)}
        folder = exported(args.store, args.exports or Path(scratch), "hf")
        theirs = plain_transformers(folder, examples, catalog, args.seconds)
        runtimes["transformers"] = compared("transformers", examples, theirs, ours)
    passed = loop["completed"] and all(run["same_as_toolkeep"] >= args.target for run in runtimes.values())
    right = sum(same(calls, example.calls) for calls, example in zip(ours, examples, strict=True))
    finish(
        args,
        {"requests": len(ours), "loop": loop, "toolkeep": {"right": right}, **runtimes, "passed": passed},
    )
    sys.exit(not passed)


if __name__ == "__main__":
    main()
