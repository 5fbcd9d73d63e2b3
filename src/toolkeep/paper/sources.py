"""From a name to a benchmark: one of the paper's, a folder of task folders, or a plug-in."""

import logging
import random
from dataclasses import replace
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from toolkeep.data.example import Example
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.engines.auto import on_main
from toolkeep.errors import InputError, did_you_mean
from toolkeep.paper import arithmetic, glue
from toolkeep.paper.benchmark import Benchmark, BenchTask
from toolkeep.paper.marking import Failure, execute
from toolkeep.paper.settings import Settings
from toolkeep.tools.functions import load_functions

log = logging.getLogger(__name__)

_GROUP = "toolkeep.benchmarks"
_OURS = ("toy", "advanced", "glue")


def load(name: str, data: Path | None) -> Benchmark:
    plugins = {point.name: point.value for point in entry_points(group=_GROUP)}
    if name == "glue":
        return Benchmark(name, glue.tasks(data))
    if name not in _OURS and (name in plugins or (":" in name and not Path(name).exists())):
        return _plug_in(EntryPoint(name, plugins.get(name, name), _GROUP), data)
    if name not in _OURS and not Path(name).is_dir():
        hint = did_you_mean(name, [*_OURS, *plugins])
        raise InputError(f'"{name}" is no benchmark{hint}, no folder of task folders and no module:function')
    if data is not None:
        raise InputError(f"--data is for glue and plug-ins, and {name} has its own rows; leave it out")
    return arithmetic.benchmark(name) if name in _OURS else _folder(Path(name))


def _plug_in(point: EntryPoint, data: Path | None) -> Benchmark:
    try:
        make = point.load()
    except (ImportError, AttributeError, ValueError, AssertionError) as error:
        raise InputError(
            f'the benchmark "{point.name}" cannot be imported: {error}; install its package'
        ) from error
    if not (callable(make) and isinstance(benchmark := make(data), Benchmark)):
        raise InputError(
            f'the benchmark "{point.name}" must be a function of --data that returns a Benchmark'
        )
    if benchmark.name in _OURS:
        raise InputError(
            f'the benchmark "{point.name}" calls itself {benchmark.name}; give it a name of its own'
        )
    return benchmark


def _folder(path: Path) -> Benchmark:
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith((".", "__")))
    folders = [entry for entry in entries if entry.is_dir()]
    if not folders:
        raise InputError(f"{path}: it has no task folders; each needs its tools, examples and a test.* file")
    common = [entry for entry in entries if entry.is_file() and entry.name == "tools.json"]
    for entry in entries:
        if entry.suffix in (".json", ".jsonl", ".csv", ".tsv", ".xlsx") and entry not in common + folders:
            log.warning("%s: it is in no task folder, and is not read", entry)
    tasks = []
    for folder in folders:
        inputs = read_inputs([*common, folder])
        for rows in (inputs.train, inputs.test):
            random.Random(folder.name).shuffle(rows)
        tasks.append(BenchTask(folder.name, list(inputs.catalog.values()), inputs.train, inputs.test))
    tested = {row.near_key for task in tasks for row in task.test}
    for number, task in enumerate(tasks):
        train = [row for row in task.train if row.near_key not in tested]
        if repeats := len(task.train) - len(train):
            log.warning("%s: left out %d training rows that repeat a test row", folders[number], repeats)
        tasks[number] = replace(task, train=train)
    name = path.resolve().name
    # A report must not set a folder that happens to be called toy beside the paper's Toy.
    return Benchmark(f"./{name}" if name in _OURS else name, tasks)


def with_settings(benchmark: Benchmark, settings: Settings) -> Benchmark:
    """The rows and the syntax that a sweep with these settings uses."""
    cut = benchmark.first_rows(settings.train_rows, settings.test_rows)
    return replace(cut, syntax=settings.syntax or cut.syntax)


def with_module(benchmark: Benchmark, module: str, seconds: float) -> Benchmark:
    """Run the tools with a module's functions. The right answer is then what the right calls return."""
    if benchmark.runnable or benchmark.name == "glue":
        raise InputError(f"{benchmark.name} runs its own tools; leave out --module")
    bound = replace(benchmark, functions=load_functions(module), headline="answer")

    def answered(rows: list[Example]) -> list[Example]:
        found = []
        for row, result in zip(rows, execute(bound, [row.calls for row in rows], seconds), strict=True):
            if isinstance(result, Failure):
                raise InputError(f"{row.origin}: its own call fails ({result.reason}); mend it or {module}")
            found.append(replace(row, answer=result))
        return found

    def tasks() -> list[BenchTask]:
        return [replace(t, train=answered(t.train), test=answered(t.test)) for t in benchmark.tasks]

    return replace(bound, tasks=on_main(tasks))


def with_classifiers(benchmark: Benchmark, settings: Settings) -> Benchmark:
    from toolkeep.paper import classifiers

    tools = [
        classifiers.Classifier(glue.TASKS[t.name], settings.classifiers[t.name], settings.labels.get(t.name))
        for t in benchmark.tasks
    ]

    def check() -> None:
        for tool, task in zip(tools, benchmark.tasks, strict=True):
            tool.check_labels(
                [glue.Row(tuple(r.calls[0].arguments.values()), r.answer or "") for r in task.train]
            )

    on_main(check)
    versions = {
        tool.task.name: f"{tool.name}@{tool.revision} ({', '.join(map('='.join, tool.answers.items()))})"
        for tool in tools
    }
    return replace(benchmark, run=partial(classifiers.run, tools), headline="both", tool_versions=versions)
