"""The paper's Toy benchmark in small, taught to an ordinary store."""

from collections.abc import Iterator
from pathlib import Path

from toolkeep.bench.arithmetic import toy
from toolkeep.learning.progress import Listener, ignore
from toolkeep.model.settings import DEFAULT_MODEL
from toolkeep.scoring.outcome import Tally
from toolkeep.workflows.evaluate import evaluate
from toolkeep.workflows.init import init
from toolkeep.workflows.learn import learn

TRAIN_ROWS, TEST_ROWS = 120, 40


def teach_arithmetic(
    store: Path, model: str = DEFAULT_MODEL, progress: Listener = ignore
) -> Iterator[dict[str, Tally]]:
    """Learn add, sub, mult and div one at a time. After each, yield the test scores of all so far."""
    init(store, model=model)
    test = []
    for task in toy():
        learn(store, tools=task.tools, examples=task.train[:TRAIN_ROWS], progress=progress)
        test += task.test[:TEST_ROWS]
        scores = evaluate(store, examples=test, progress=progress).tools
        yield {name: scores[name] for name in dict.fromkeys(example.tools[0] for example in test)}
