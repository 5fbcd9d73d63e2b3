"""The plots of a sweep: the counterparts of the paper's Figures 2 to 7, curves and heat maps."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from toolkeep.paper import paper
from toolkeep.paper.figures import engines
from toolkeep.paper.figures.bars import bars
from toolkeep.paper.figures.studies import Group, Study
from toolkeep.paper.figures.tables import METRICS
from toolkeep.paper.ledger import Metric
from toolkeep.report.drawing import COLOURS, MARKERS, Plot, heat_map, label, png
from toolkeep.scoring.matrix import Mean

_BARS = "Bars and numbers are measured: means over the seeds, with standard errors. Diamonds are the paper's."


def plots(studies: Sequence[Study]) -> Iterator[Plot]:
    """Each plot that these runs have data for."""
    for name, title, note, figure in _figures(studies):
        if figure is not None:
            yield Plot(name, title, note, png(figure))


def _figures(studies: Sequence[Study]) -> Iterator[tuple[str, str, str, Figure | None]]:
    def in_turn(group: Group) -> bool:
        return not group.first.joint

    [(main, _)] = Counter(group.first.model for study in studies for group in study.groups).most_common(1)
    figure = bars(studies, ["accuracy"], lambda group: group.first.model == main)
    yield "accuracy", "Accuracy after the last task, for the model with the most results", _BARS, figure
    yield "tagger", "The tagger beside the generator", engines.NOTE, engines.compare(studies)
    title = "Counterpart of Figure 2: accuracy, forgetting and learning accuracy"
    yield "figure-2", title, _BARS, bars(studies, list(METRICS), in_turn)
    title = "Counterpart of Figure 3: accuracy with all tasks mixed"
    yield "figure-3", title, _BARS, bars(studies, ["accuracy"], lambda group: group.first.joint)
    title = "Counterpart of Figure 4: learning and forgetting by model size"
    yield "figure-4", title, "Sequential fine-tuning. Dotted lines are the paper's.", by_size(studies)
    title = "Counterpart of Figure 5: forgetting with and without replay"
    figure = bars(studies, ["forgetting"], lambda group: group.first.strategy in ("sequential", "replay"))
    yield "figure-5", title, _BARS, figure
    title = "Counterpart of Figure 6: accuracy of the calls"
    figure = bars(studies, ["accuracy"], lambda group: group.first.answers == "tools", score="call")
    yield "figure-6", title, _BARS, figure
    title = "Counterpart of Figure 7: forgetting on a logarithmic scale"
    yield "figure-7", title, "Dotted lines mark 2% and 10%.", bars(studies, ["forgetting"], in_turn, log=True)
    yield "curves", "Accuracy after each task", "The mean over the tasks seen so far.", _curves(studies)
    note = (
        "A row is the model after a task, a column the task scored, in percent. Seeds learn the tasks in "
        "different orders, so several seeds are averaged by position."
    )
    for number, study in enumerate(studies, 1):
        if groups := [group for group in study.groups if group.matrices]:
            yield f"matrices-{number}", f"Score matrices: {study.title}", note, _heat_maps(groups)


def _grid(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def line(axes: Axes, points: Mapping[Any, Mean], **style: Any) -> None:
    if means := points.values():
        errors = [100 * (point.error or 0) for point in means]
        axes.errorbar(list(points), [100 * point.value for point in means], errors, **style)


def by_size(studies: Sequence[Study]) -> Figure | None:
    """Models whose names differ only in a size, such as the Pythias, are joined by a line."""
    shown = [(s, own) for s in studies if (own := [g for g in s.groups if g.first.strategy == "sequential"])]
    if not shown:
        return None
    metrics: list[Metric] = ["learning_accuracy", "forgetting"]
    figure, panels = _grid(2 * len(shown), 2, 5.6, 2.6)
    for (study, groups), row in zip(shown, zip(panels[::2], panels[1::2], strict=True), strict=True):
        families: dict[str, list[Group]] = {}
        for group in groups:
            family = re.sub(r"[-_]\d+(\.\d+)?[mb]\b", "", group.model, flags=re.IGNORECASE)
            variant = group.strategy.removeprefix("sequential")
            families.setdefault(f"{label(family)}{label(variant)}, {group.first.answers}", []).append(group)
        for metric, axes in zip(metrics, row, strict=True):
            for number, (name, family_groups) in enumerate(families.items()):
                ours = {g.first.parameters: found for g in family_groups if (found := g.ours(metric))}
                style = {"marker": MARKERS[number % len(MARKERS)], "color": COLOURS[number % len(COLOURS)]}
                line(axes, ours, label=name, **style)
            for mode, group in {group.first.answers: group for group in groups}.items():
                known = {size: group.papers(metric, model=name) for name, size in paper.MODELS.items()}
                points = {size: value for size, value in known.items() if value}
                line(
                    axes,
                    points,
                    fmt=":." if mode == "tools" else ":x",
                    color="k",
                    label=f"the paper's OPT, {mode}",
                )
            axes.set(xscale="log", ylim=(-4, 104), xlabel="Parameters", ylabel=f"{METRICS[metric]} (%)")
            low, high = axes.get_xlim()
            axes.set_xlim(min(low, 6e7), max(high, 2e9))
            axes.xaxis.set_major_formatter(
                lambda size, _: f"{size / 1e9:g}B" if size >= 1e9 else f"{size / 1e6:g}M"
            )
            axes.xaxis.set_minor_formatter("")
            axes.grid()
        row[0].set_title(label(study.title), loc="left")
        if row[1].get_legend_handles_labels()[0]:
            row[1].legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
    return figure


def _curves(studies: Sequence[Study]) -> Figure | None:
    shown = [
        (f"{label(study.title)}: {label(model)}", groups)
        for study in studies
        for model in study.models
        if (groups := [g for g in study.groups if g.model == model and g.matrices and not g.first.joint])
    ]
    if not shown:
        return None
    strategies = list(dict.fromkeys(group.strategy for _, groups in shown for group in groups))
    figure, panels = _grid(len(shown), 2, 5.6, 2.6)
    for (title, groups), axes in zip(shown, panels, strict=True):
        for group in groups:
            line(
                axes,
                dict(enumerate(group.curve(), 1)),
                fmt=".-" if group.first.answers == "tools" else ".--",
                color=COLOURS[strategies.index(group.strategy) % len(COLOURS)],
                label=f"{label(group.strategy)}, {group.first.answers}",
            )
        axes.set(ylim=(-4, 104), xlabel="Tasks learned", ylabel="Accuracy (%)")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.set_title(title, loc="left")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
        axes.grid()
    return figure


def _heat_maps(groups: Sequence[Group]) -> Figure:
    side = min(max(2.8, 1.2 + 0.36 * len(groups[0].matrices[0][0])), 11)
    figure, panels = _grid(len(groups), int(11.5 // side), side, side + 0.1)
    for group, axes in zip(groups, panels, strict=True):
        runs = group.matrices
        tasks, stages = runs[0][0], len(runs[0][1])
        by_name = all(order == tasks for order, _ in runs) or group.first.joint
        grid = np.full((len(runs), stages, len(tasks)), np.nan)
        for i, (order, matrix) in enumerate(runs):
            columns = [tasks.index(task) for task in order] if by_name else list(range(len(tasks)))
            for t, row in enumerate(matrix):
                grid[i, t, columns[: len(row)]] = row
        heat_map(axes, grid.mean(axis=0))
        axes.set_aspect("equal")
        names = [label(task) if by_name else f"task {k}" for k, task in enumerate(tasks, 1)]
        axes.set_xticks(range(len(tasks)), names, rotation=45, ha="right")
        axes.set_yticks(range(stages), ["all"] if group.first.joint else names)
        seeds = f"{len(runs)} seed{'s' * (len(runs) > 1)}"
        axes.set_title(
            f"{label(group.model)}\n{label(group.strategy)}, {group.first.answers}, {seeds}", size=9
        )
    return figure
