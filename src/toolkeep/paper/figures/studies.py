"""Runs grouped for comparison. Only runs that differ in nothing but their seed are averaged."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from toolkeep.paper import paper
from toolkeep.paper.benchmark import Score
from toolkeep.paper.ledger import Entry, Metric
from toolkeep.paper.results import Run
from toolkeep.scoring.matrix import Mean, mean

log = logging.getLogger(__name__)

BENCHMARKS = {"toy": "Toy", "advanced": "Advanced", "glue": "GLUE"}
STRATEGIES = ("sequential", "replay", "mixed")


@dataclass(frozen=True)
class Group:
    """The seeds of one model, strategy and answer mode."""

    entries: list[Entry]
    model: str
    strategy: str
    runs: Sequence[Run] = ()
    """With their settings, which a ledger does not keep."""

    @property
    def first(self) -> Entry:
        return self.entries[0]

    @property
    def seeds(self) -> int:
        return len(self.entries)

    @property
    def paper_model(self) -> str:
        return paper.nearest_model(self.first.parameters)

    @property
    def matrices(self) -> list[tuple[list[str], list[list[float]]]]:
        """The order of tasks and the headline's matrix, of each seed that has them."""
        return [(e.order, e.matrices[e.headline]) for e in self.entries if e.headline in e.matrices]

    def curve(self) -> list[Mean]:
        """The accuracy after each task, over the seeds that have matrices."""
        stages = zip(*(matrix for _, matrix in self.matrices), strict=True)
        return [point for rows in stages if (point := mean(map(fmean, rows)))]

    def ours(self, metric: Metric, score: Score | None = None, *, mended: bool = False) -> Mean | None:
        """Of the headline score, unless another is named."""
        return mean(entry.figure(metric, score or entry.headline, mended=mended) for entry in self.entries)

    def untaught(self, score: Score | None = None) -> Mean | None:
        """The tagger's accuracy before any example."""
        return mean(fmean(row) for e in self.entries if (row := e.untaught.get(score or e.headline)))

    def papers(self, metric: Metric, score: Score | None = None, model: str | None = None) -> Mean | None:
        run = self.first
        model = model or self.paper_model
        return paper.figure(run.benchmark, model, run.strategy, run.answers, score or run.headline, metric)

    def cost(self, field: str) -> float | None:
        """The mean of one run."""
        found = mean(getattr(entry, field) for entry in self.entries)
        return found.value if found else None


@dataclass(frozen=True)
class Study:
    """One benchmark with one set of rows and settings, or in a ledger with one preset."""

    title: str
    groups: list[Group]

    @property
    def first(self) -> Entry:
        return self.groups[0].first

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(group.model for group in self.groups))


def studies(runs: Iterable[Run], ledgers: Iterable[Sequence[Entry]] = ()) -> list[Study]:
    """A ledger's runs are never averaged with those of a sweep or another ledger, whose settings may differ."""
    swept: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (_order(run), run.seed)):
        swept.setdefault(_text([run.benchmark, run.data, run.settings]), []).append(run)
    found = [_swept_groups(own) for own in swept.values()]
    for ledger in ledgers:
        kept: dict[tuple[str, str], list[Entry]] = {}
        for entry in sorted(ledger, key=lambda entry: (_order(entry), entry.variant)):
            kept.setdefault((entry.benchmark, entry.preset), []).append(entry)
        found += map(_kept_groups, kept.values())
    firsts = [groups[0].first for groups in found]
    titles = [f"{BENCHMARKS.get(e.benchmark, e.benchmark)}, {e.preset} preset" for e in firsts]
    return [
        Study(title + suffix, groups)
        for title, suffix, groups in zip(titles, _variants(titles), found, strict=True)
    ]


def _swept_groups(runs: list[Run]) -> list[Group]:
    found: dict[str, dict[int, Run]] = {}
    for run in runs:
        seeds = found.setdefault(_text([run.model, run.strategy, run.answers, run.cell_settings]), {})
        if seeds.setdefault(run.seed, run) is not run:
            log.warning("%s was given twice with the same settings; the first is used", run.cell)
    groups, names = [list(seeds.values()) for seeds in found.values()], _short_names(runs)
    suffixes = _variants([_text([g[0].model, g[0].strategy, g[0].answers]) for g in groups])
    return [
        Group([Entry.of(run) for run in own], names[own[0].model], own[0].strategy + suffix, own)
        for own, suffix in zip(groups, suffixes, strict=True)
    ]


def _kept_groups(entries: list[Entry]) -> list[Group]:
    found: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        found.setdefault(entry.cell, []).append(entry)
    names = _short_names(entries)
    return [
        Group(own, names[own[0].model], own[0].strategy + f" ({own[0].variant})" * bool(own[0].variant))
        for own in found.values()
    ]


def _short_names(runs: Sequence[Run | Entry]) -> dict[str, str]:
    short = {run.model: run.model.rstrip("/").rpartition("/")[2] for run in runs}
    return short if len(set(short.values())) == len(short) else {model: model for model in short}


def _variants(names: list[str]) -> list[str]:
    """A suffix for each name that tells it from its namesakes."""
    total = Counter(names)
    return [f" (settings {names[: i + 1].count(name)})" * (total[name] > 1) for i, name in enumerate(names)]


def _order(run: Run | Entry) -> tuple[object, ...]:
    def rank(name: str, known: Iterable[str]) -> tuple[int, str]:
        return [*known, name].index(name), name

    benchmark, strategy = rank(run.benchmark, BENCHMARKS), rank(run.strategy, STRATEGIES)
    return benchmark, run.preset, run.strategy == "tagger", run.parameters, run.model, strategy, run.answers


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)
