"""Runs grouped for comparison. Only runs that differ in nothing but their seed are averaged."""

import json
import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from toolkeep.bench import paper
from toolkeep.bench.benchmark import Score
from toolkeep.bench.results import Run
from toolkeep.scoring.matrix import Mean, after_each_task, mean

log = logging.getLogger(__name__)

BENCHMARKS = {"toy": "Toy", "advanced": "Advanced", "glue": "GLUE"}
_STRATEGIES = ("sequential", "replay", "mixed")


@dataclass(frozen=True)
class Group:
    """The seeds of one model, strategy and answer mode."""

    runs: list[Run]
    model: str
    strategy: str

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def paper_model(self) -> str:
        return paper.nearest_model(self.first.parameters)

    def curve(self, metric: str, score: Score | None = None) -> list[Mean | None]:
        """The metric after each task, of the headline score unless another is named."""
        score = score or self.first.headline
        if score not in self.first.matrices:
            return [None]
        curves = [after_each_task(run.matrices[score], joint=run.joint) for run in self.runs]
        return [mean(getattr(point, metric) for point in points) for points in zip(*curves, strict=True)]

    def ours(self, metric: str, score: Score | None = None) -> Mean | None:
        return self.curve(metric, score)[-1]

    def papers(self, metric: str, score: Score | None = None, model: str | None = None) -> Mean | None:
        run = self.first
        model = model or self.paper_model
        return paper.figure(run.benchmark, model, run.strategy, run.answers, score or run.headline, metric)


@dataclass(frozen=True)
class Study:
    """One benchmark with one set of rows and settings."""

    title: str
    groups: list[Group]

    @property
    def first(self) -> Run:
        return self.groups[0].first

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(group.model for group in self.groups))


def studies(runs: Iterable[Run]) -> list[Study]:
    found: dict[str, list[Run]] = {}
    for run in sorted(runs, key=_order):
        found.setdefault(_text([run.benchmark, run.data, run.settings]), []).append(run)
    titles = [
        f"{BENCHMARKS.get(r[0].benchmark, r[0].benchmark)}, {r[0].preset} preset" for r in found.values()
    ]
    return [
        Study(title + suffix, _groups(own))
        for title, suffix, own in zip(titles, _variants(titles), found.values(), strict=True)
    ]


def _groups(runs: list[Run]) -> list[Group]:
    found: dict[str, dict[int, Run]] = {}
    for run in runs:
        seeds = found.setdefault(_text([run.model, run.strategy, run.answers, run.cell_settings]), {})
        if seeds.setdefault(run.seed, run) is not run:
            log.warning("%s was given twice with the same settings; the first is used", run.cell)
    groups = [list(seeds.values()) for seeds in found.values()]
    short = {run.model: run.model.rstrip("/").rpartition("/")[2] for run in runs}
    names = short if len(set(short.values())) == len(short) else {model: model for model in short}
    suffixes = _variants([_text([g[0].model, g[0].strategy, g[0].answers]) for g in groups])
    return [Group(g, names[g[0].model], g[0].strategy + s) for g, s in zip(groups, suffixes, strict=True)]


def _variants(names: list[str]) -> list[str]:
    """A suffix for each name that tells it from its namesakes."""
    total = Counter(names)
    return [f" (settings {names[: i + 1].count(name)})" * (total[name] > 1) for i, name in enumerate(names)]


def _order(run: Run) -> tuple[object, ...]:
    def rank(name: str, known: Iterable[str]) -> tuple[int, str]:
        return [*known, name].index(name), name

    benchmark, strategy = rank(run.benchmark, BENCHMARKS), rank(run.strategy, _STRATEGIES)
    return benchmark, run.preset, run.parameters, run.model, strategy, run.answers, run.seed


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)
