"""What a benchmark is. Your own needs only these two classes."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from toolkeep.data.example import Example
from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.syntax import SyntaxName
from toolkeep.tools.tool import Catalog, Tool

Score = Literal["call", "answer", "both"]
"""What is right: the call, the answer (executed, or written directly), or both."""


@dataclass(frozen=True)
class BenchTask:
    """One step of a run. A smaller run takes the first rows, so they should be in no special order."""

    name: str
    tools: list[Tool]
    train: list[Example]
    test: list[Example]


@dataclass(frozen=True)
class Benchmark:
    """Tasks, and optionally what runs their tools: `functions` or `run`. With neither, calls are scored."""

    name: str
    tasks: Sequence[BenchTask]
    functions: Mapping[str, Callable[..., Any]] | None = None
    """Each tool's function. A call that raises or passes the time limit is a miss."""
    run: Callable[[Sequence[Call]], Sequence[str | None]] | None = None
    """For tools that work in batches: valid calls in, their results out, with None for a failed one."""
    headline: Score = "call"
    syntax: SyntaxName = "compact"
    version: str = "1"
    """Change it when the tools' results change, so that old and new scores are never mixed."""
    tool_versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def catalog(self) -> Catalog:
        return Catalog(tool for task in self.tasks for tool in task.tools)

    @property
    def runnable(self) -> bool:
        return self.functions is not None or self.run is not None

    @property
    def has_answers(self) -> bool:
        return all(row.answer is not None for task in self.tasks for row in (*task.train, *task.test))

    def first_rows(self, train: int | None, test: int | None) -> "Benchmark":
        return replace(
            self, tasks=[replace(t, train=t.train[:train], test=t.test[:test]) for t in self.tasks]
        )

    def digest(self) -> str:
        """Changes when any tool or row does."""
        digest = hashlib.blake2b(self.version.encode(), digest_size=8)
        for task in self.tasks:
            digest.update(ascii([task.name, [tool.to_openai() for tool in task.tools]]).encode())
            for rows in (task.train, task.test):
                digest.update(ascii([(row.key, row.answer) for row in rows]).encode())
        return digest.hexdigest()

    def check(self) -> None:
        names = [task.name for task in self.tasks]
        if not names or len(set(names)) < len(names):
            raise InputError(
                f"{self.name}: a benchmark needs at least one task, and a different name for each"
            )
        tools: dict[str, Tool] = {}
        for task in self.tasks:
            for kind, rows in (("training", task.train), ("test", task.test)):
                if not rows:
                    raise InputError(f'{self.name}: the task "{task.name}" has no {kind} examples; add some')
            for tool in task.tools:
                if tools.setdefault(tool.name, tool).parameters != tool.parameters:
                    raise InputError(
                        f'{self.name}: the task "{task.name}" gives "{tool.name}" another schema; tasks are '
                        "learned in any order, so give the two tools different names"
                    )
        if self.headline != "call" and not self.runnable:
            raise InputError(f'{self.name}: the headline "{self.headline}" needs `functions` or `run`')
        if self.runnable and any(row.answer is None for task in self.tasks for row in task.test):
            raise InputError(f"{self.name}: its tools are run, so every test example needs an answer")
        if self.functions is not None and (missing := tools.keys() - self.functions.keys()):
            raise InputError(f'{self.name}: `functions` lacks the tool "{min(missing)}"; add it')
