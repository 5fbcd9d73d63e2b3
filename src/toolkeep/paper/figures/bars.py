"""Bar charts of our results, with the paper's figure marked on each bar that has one."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from toolkeep.paper.benchmark import Score
from toolkeep.paper.figures.studies import Group, Study
from toolkeep.paper.figures.tables import METRICS
from toolkeep.paper.ledger import Metric
from toolkeep.report.drawing import COLOURS, label

_MODES = {"tools": COLOURS[0], "direct": COLOURS[1]}
_INKS = {"tools": COLOURS[0], "direct": "#a86f00"}


def bars(
    studies: Sequence[Study],
    metrics: Sequence[Metric],
    keep: Callable[[Group], bool],
    *,
    score: Score | None = None,
    log: bool = False,
) -> Figure | None:
    """A row of panels for each study, a panel for each metric."""
    shown = [(study, groups) for study in studies if (groups := [g for g in study.groups if keep(g)])]
    if not shown:
        return None
    heights = [len(groups) + 0.6 * len({(g.model, g.strategy) for g in groups}) for _, groups in shown]
    size = (max(8, 2.5 + 2.9 * len(metrics)), 0.7 + 0.2 * sum(heights) + 0.75 * len(shown))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(shown), len(metrics), squeeze=False, sharey="row", height_ratios=heights)
    for (study, groups), row in zip(shown, grid, strict=True):
        for metric, axes in zip(metrics, row, strict=True):
            _panel(axes, groups, metric, score, log)
            axes.set_xlabel(f"{'Call accuracy' if score == 'call' else METRICS[metric]} (%)")
        models = {group.model for group in groups}
        row[0].set_title(label(study.title) + f": {label(groups[0].model)}" * (len(models) == 1), loc="left")
    every = [group for _, groups in shown for group in groups]
    modes = [mode for mode in _MODES if any(group.first.answers == mode for group in every)]
    keys: list[Artist] = [Patch(color=_MODES[mode], label=f"measured, {mode}") for mode in modes]
    if any(group.papers(metric, score) for group in every for metric in metrics):
        keys.append(Line2D([], [], color="k", marker="D", mfc="w", ls="", label="the paper's nearest OPT"))
    figure.legend(handles=keys, loc="outside upper center", ncols=3)
    return figure


def _panel(axes: Axes, groups: Sequence[Group], metric: Metric, score: Score | None, log: bool) -> None:
    several = len({group.model for group in groups}) > 1
    places: dict[tuple[str, str], list[float]] = {}
    y = 0.0
    for group in groups:
        y += 1 if (group.model, group.strategy) in places else 1.6
        places.setdefault((group.model, group.strategy), []).append(y)
        ours = group.ours(metric, score)
        if ours:
            error = None if ours.error is None else 100 * ours.error
            axes.barh(y, 100 * ours.value, 0.9, xerr=error, color=_MODES[group.first.answers])
        # In a column of their own, the numbers never collide with a marker or an error bar.
        text = f"{100 * ours.value:.1f}" if ours else "n/a"
        style: dict[str, Any] = {"ha": "right", "va": "center", "color": _INKS[group.first.answers]}
        axes.annotate(
            text, (1, y), (32, 0), axes.get_yaxis_transform(), "offset points", weight="bold", **style
        )
        if papers := group.papers(metric, score):
            axes.plot(100 * papers.value, y, "kD", mfc="w", ms=5, clip_on=False, zorder=5)
    names = [f"{label(model)}, " * several + label(strategy) for model, strategy in places]
    axes.set_yticks([sum(ys) / len(ys) for ys in places.values()], names)
    axes.set_ylim(y + 0.8, 0.8)
    axes.tick_params(axis="y", length=0, pad=6)
    if log:
        axes.set_xscale("symlog", linthresh=0.1, linscale=0.3)
        axes.set_xticks([0, 0.1, 1, 2, 10, 100], ["0", "0.1", "1", "2", "10", "100"])
        for mark in (2, 10):
            axes.axvline(mark, color="k", ls=":", lw=1)
    axes.set_xlim(0, 100)
    axes.grid(axis="x")
