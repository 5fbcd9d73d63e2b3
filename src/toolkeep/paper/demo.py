"""The paper's Toy benchmark in small, taught to an ordinary store."""

from collections.abc import Iterator
from pathlib import Path

from toolkeep.data.example import NO_CALL
from toolkeep.paper.arithmetic import toy
from toolkeep.progress import Listener, ignore
from toolkeep.scoring.outcome import Tally
from toolkeep.store.store import Store
from toolkeep.workflows.learn import learn

_ROWS = {"generator": 340, "tagger": 60}
"""Of each tool. The generator's gate sets a tenth aside; the tagger leaves each out in turn."""


def teach_arithmetic(store: Path, progress: Listener = ignore) -> Iterator[dict[str, Tally]]:
    """Learn add, sub, mult and div one at a time. After each, yield the held-out scores of all so far."""
    rows = _ROWS["generator" if Store(store).current().engine == "generator" else "tagger"]
    for task in toy():
        update = learn(store, tools=task.tools, examples=task.train[:rows], progress=progress)
        yield {found.tool: found.after for found in update.findings if found.after and found.tool != NO_CALL}
