"""The paper's Toy benchmark in small, taught to an ordinary store."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from toolkeep.engines.auto import reads_definitions
from toolkeep.paper.arithmetic import toy
from toolkeep.progress import Listener, ignore
from toolkeep.scoring.outcome import Tally
from toolkeep.store.store import Store
from toolkeep.workflows.learn import learn
from toolkeep.workflows.status import status

_FEW_ROWS, _MANY_ROWS = 60, 340
"""Of each tool. The generator's gate sets a tenth aside; the tagger leaves each out in turn."""


def teach_arithmetic(store: Path, progress: Listener = ignore) -> Iterator[dict[str, Tally]]:
    """Learn add, sub, mult and div one at a time. After each, yield the held-out scores of all so far."""
    rows = _FEW_ROWS if reads_definitions(Store(store).current()) else _MANY_ROWS
    for task in toy():
        examples = [replace(row, answer=None) for row in task.train[:rows]]
        update = learn(store, tools=task.tools, examples=examples, progress=progress)
        tools = status(store).tools
        yield {found.tool: found.after for found in update.findings if found.after and found.tool in tools}
