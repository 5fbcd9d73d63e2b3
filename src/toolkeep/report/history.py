"""A store's part of the page: each tool's accuracy by version, and the history."""

import logging
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from toolkeep.errors import InputError
from toolkeep.report.drawing import Plot, heat_map, label, png
from toolkeep.report.section import Section
from toolkeep.report.table import Cell, Table
from toolkeep.scoring.matrix import Mean
from toolkeep.store.store import Store
from toolkeep.tools.call import describe
from toolkeep.workflows.evaluate import evaluate
from toolkeep.workflows.status import Status, VersionSummary, status

log = logging.getLogger(__name__)

_MOST_VERSIONS, _MOST_TOOLS, _MOST_MISSES = 20, 60, 100


def store_section(path: Path, name: str) -> Section:
    store = status(path)
    text = f"Version {store.version} is current. Engine: {store.engine}, with {store.models}. "
    text += f"Tools: {', '.join(store.tools) or 'none yet'}."
    if store.retired:
        text += f" Retired: {', '.join(store.retired)}."
    history: list[list[Cell]] = [
        [v.version, v.parent, v.created, v.action, len(v.tools), _notes(v, store)] for v in store.history
    ]
    header = ["Version", "Made from", "Created", "Action", "Tools", "Notes"]
    tables = [Table(f"{name}-history", "History", "Oldest first.", header, history)]
    scores: list[list[Cell]] = [
        [
            v.version,
            tool,
            Mean(tally.accuracy, None, 1),
            tally.correct,
            tally.total,
            *(Mean(x, None, 1) for x in tally.interval),
        ]
        for v in store.history
        for tool, tally in v.scores.items()
        if tally.total
    ]
    if not scores:
        return Section(f"Store {path}", f"{text} No version has been scored yet.", tables=tables)
    note = "Percent of the gate's cases, each answered by a model that did not learn from it."
    header = ["Version", "Tool", "Accuracy", "Right", "Cases", "From", "To"]
    tables.append(
        Table(f"{name}-scores", "Scores", f"{note} From and To are a 95% interval.", header, scores)
    )
    if (version := Store(path).current()).tagged(version.catalog):
        tables += _misses(path, name)
    return Section(f"Store {path}", text, [_plot(store, name, note)], tables)


def _misses(path: Path, name: str) -> list[Table]:
    """The tagger keeps its held-out answers, so these cost no pass of a model over all cases."""
    try:
        found = evaluate(path)
    except InputError as error:
        log.warning("the report has no misses: %s", error)
        return []
    surest = sorted(found.misses, key=lambda miss: -miss.confidence)[:_MOST_MISSES]
    misses: list[list[Cell]] = [
        [miss.example.request, describe(miss.example.calls), miss.actual, Mean(miss.confidence, None, 1)]
        for miss in surest
    ]
    arguments: list[list[Cell]] = [[*pair, total] for pair, total in found.wrong_arguments.items()]
    confusions: list[list[Cell]] = [[*pair, total] for pair, total in found.confusions.items()]
    note = f"The {len(surest)} most confident of the current version's {len(found.misses)}."
    tables = [
        Table(
            f"{name}-arguments",
            "Misses by argument",
            "Where the tool was right.",
            ["Tool", "Argument", "Misses"],
            arguments,
        ),
        Table(
            f"{name}-confusions",
            "Confused tools",
            "The commonest first.",
            ["Expected", "Called", "Misses"],
            confusions,
        ),
        Table(f"{name}-misses", "Misses", note, ["Request", "Expected", "Actual", "Confidence"], misses),
    ]
    return tables if misses else []


def _notes(version: VersionSummary, store: Status) -> str:
    notes = {"current": version.version == store.version, "forced": version.forced, "pruned": version.pruned}
    return ", ".join(note for note, applies in notes.items() if applies)


def _plot(store: Status, name: str, note: str) -> Plot:
    scored = {v.version: {tool: t.accuracy for tool, t in v.scores.items() if t.total} for v in store.history}
    every = [number for number, scores in scored.items() if scores]
    versions = every[-_MOST_VERSIONS:]
    lowest: dict[str, float] = {}
    for number in versions:
        lowest |= {tool: min(score, lowest.get(tool, 1)) for tool, score in scored[number].items()}
    weakest = set(sorted(lowest, key=lowest.__getitem__)[:_MOST_TOOLS])
    tools = [tool for tool in lowest if tool in weakest]
    note += " A blank means that the version did not have the tool, or did not score all its cases."
    if len(versions) < len(every) or len(tools) < len(lowest):
        note += f" Drawn are the last {len(versions)} versions and the {len(tools)} tools that scored lowest."

    width = 1.6 + 0.07 * max(len(label(tool)) for tool in tools) + 0.5 * len(versions)
    figure = Figure(figsize=(width, 0.9 + 0.32 * len(tools)), layout="constrained")
    axes = figure.add_subplot()
    heat_map(axes, np.array([[scored[v].get(tool, np.nan) for v in versions] for tool in tools]))
    axes.set_xticks(
        range(len(versions)), [f"{v}\ncurrent" if v == store.version else str(v) for v in versions]
    )
    axes.set_yticks(range(len(tools)), map(label, tools))
    axes.set_xlabel("Version")
    return Plot(f"{name}-accuracy", "Accuracy by version", note, png(figure))
