"""The tagger beside the generator's strategies: accuracy, forgetting and training time."""

from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from toolkeep.paper.figures.studies import Group, Study
from toolkeep.report.drawing import COLOURS, label

NOTE = (
    "With tools. Where tools can be wrong, the calls are scored, so that the classifiers play no part. "
    "Times from different processors are only roughly comparable."
)
_ENGINES = {"generator": COLOURS[0], "tagger": COLOURS[2]}


def compare(studies: Sequence[Study]) -> Figure | None:
    shown = [(study, groups) for study in studies if (groups := _rivals(study))]
    if not shown:
        return None
    heights = [len(groups) + 0.4 for _, groups in shown]
    figure = Figure(figsize=(9.5, 0.9 + 0.22 * sum(heights) + 0.35 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), 3, squeeze=False, sharex="col", sharey="row", height_ratios=heights)
    for (study, groups), (accuracy, forgetting, minutes) in zip(shown, grid, strict=True):
        for y, group in enumerate(groups):
            colour = _ENGINES["tagger" if group.first.strategy == "tagger" else "generator"]
            score = "call" if group.first.headline == "both" else group.first.headline
            right, lost = group.ours("accuracy", score), group.ours("forgetting", score)
            _bar(accuracy, y, 100 * right.value if right else None, "not recorded", colour)
            _bar(forgetting, y, 100 * lost.value if lost else None, "undefined", colour)
            seconds = group.cost("training_seconds")
            _bar(minutes, y, None if seconds is None else seconds / 60, "not recorded", colour)
        accuracy.set_yticks(range(len(groups)), [label(group.first.strategy) for group in groups])
        accuracy.set_ylim(len(groups) - 0.4, -0.6)
        accuracy.set_title(label(study.title), loc="left")
    for axes, name in zip(grid[-1], ("Accuracy (%)", "Forgetting (%)", "Minutes of training"), strict=True):
        axes.set_xlabel(name)
        axes.set_xlim(0, 1.15 * (100 if "%" in name else axes.get_xlim()[1]))
    keys = [Patch(color=colour, label=name) for name, colour in _ENGINES.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=3)
    return figure


def _rivals(study: Study) -> list[Group]:
    """Each strategy of the model with the most results, and then the tagger. A variant only fills a gap."""
    groups = [group for group in study.groups if group.first.answers == "tools"]
    taggers = [group for group in groups if group.first.strategy == "tagger"]
    models = Counter(group.model for group in groups if group not in taggers)
    if not (taggers and models):
        return []
    chosen: dict[str, Group] = {}
    for group in groups:
        if group.model == models.most_common(1)[0][0]:
            chosen.setdefault(group.first.strategy, group)
    return [*chosen.values(), taggers[0]]


def _bar(axes: Axes, y: int, value: float | None, missing: str, colour: str) -> None:
    axes.barh(y, value or 0, 0.75, color=colour)
    text, ink = (missing, COLOURS[-1]) if value is None else (f"{value:.1f}", "k")
    axes.annotate(text, (value or 0, y), (4, 0), textcoords="offset points", va="center", color=ink)
    axes.tick_params(axis="y", length=0)
