"""An export's own scores, from the files that were written, in the runtime that they are for."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from toolkeep.data.example import Example
from toolkeep.data.reading.calls import read_calls
from toolkeep.data.reading.chat import to_chat
from toolkeep.errors import InputError
from toolkeep.export.chat_templates import MAX_REPLY_TOKENS
from toolkeep.export.llama_server import llama_server
from toolkeep.tools.call import Call, calls_key
from toolkeep.tools.json_text import dumps, loads
from toolkeep.tools.syntax import SyntaxName, get_syntax
from toolkeep.tools.tool import Catalog

Calls = tuple[Call, ...] | None
"""None is a reply that is neither calls nor empty. It equals nothing."""


@dataclass(frozen=True)
class Scores:
    """Counts of held-out cases. A case is right if all its calls are, with every argument."""

    runtime: str
    by_tool: dict[str, tuple[int, int]]
    """Right, and all."""
    same_as_toolkeep: int | None = None
    right_in_toolkeep: int | None = None

    @property
    def right(self) -> int:
        return sum(right for right, _ in self.by_tool.values())

    @property
    def cases(self) -> int:
        return sum(cases for _, cases in self.by_tool.values())


def same(left: Calls, right: Calls) -> bool:
    return left is not None and right is not None and calls_key(left) == calls_key(right)


def score(
    runtime: str, cases: Sequence[Example], theirs: Sequence[Calls], ours: Sequence[Calls] | None
) -> Scores:
    marks = defaultdict(list)
    for case, calls in zip(cases, theirs, strict=True):
        marks[case.tools[0]].append(same(calls, case.calls))
    by_tool = {tool: (sum(right), len(right)) for tool, right in sorted(marks.items())}
    if ours is None:
        return Scores(runtime, by_tool)
    return Scores(
        runtime, by_tool, sum(map(same, theirs, ours)), sum(map(same, ours, (c.calls for c in cases)))
    )


def spread(cases: Sequence[Example], limit: int) -> list[Example]:
    """At most `limit` cases, taken from each tool in turn."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.tools[0]].append(case)
    return [case for case in chain(*zip_longest(*groups.values())) if case][:limit]


def conversation(example: Example, catalog: Catalog, *, objects: bool = False) -> list[dict[str, Any]]:
    """The messages before the reply. transformers wants arguments as `objects`, and OpenAI's API as text."""
    messages: list[dict[str, Any]] = to_chat(example)["messages"][:-1]
    for message in messages:
        message.pop("weight", None)
        for function in (call["function"] for call in message.get("tool_calls", ())):
            arguments = loads(function["arguments"])
            if function["name"] in catalog:
                arguments = catalog[function["name"]].in_order(arguments)
            function["arguments"] = arguments if objects else dumps(arguments)
    return messages


def calls_in(message: dict[str, Any], syntax: SyntaxName, catalog: Catalog) -> Calls:
    text = (message.get("content") or "").strip()
    try:
        if syntax == "compact":
            return get_syntax(syntax).parse(text, catalog)
        # Calls left in the text are wrong even if they are right: the client would not get them.
        return read_calls(message.get("tool_calls")) or (None if text else ())
    except InputError:
        return None


def in_transformers(
    folder: Path, cases: Sequence[Example], syntax: SyntaxName, catalog: Catalog
) -> tuple[str, list[Calls]]:
    import transformers

    from toolkeep.export.plain_transformers import Plain

    messages = Plain(folder).replies([conversation(case, catalog, objects=True) for case in cases])
    return f"transformers {transformers.__version__}", [calls_in(m, syntax, catalog) for m in messages]


def in_llama_server(weights: Path, cases: Sequence[Example], catalog: Catalog) -> tuple[str, list[Calls]]:
    import torch

    tools = [tool.to_openai() for tool in catalog.values()]
    # llama.cpp's own count of threads ignores OMP_NUM_THREADS and a container's limits.
    settings = ("--threads", str(torch.get_num_threads()), "--n-predict", str(MAX_REPLY_TOKENS))
    with ThreadPoolExecutor(4) as pool, llama_server(weights, *settings) as server:
        messages = list(pool.map(lambda case: server.reply(conversation(case, catalog), tools), cases))
        build = server.send("/props").get("build_info", "of an unknown build")
    return f"llama-server {build}", [calls_in(message, "hermes", catalog) for message in messages]
