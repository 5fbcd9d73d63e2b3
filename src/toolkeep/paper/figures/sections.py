"""The sweeps' part of a report."""

import json

from toolkeep.paper import paper
from toolkeep.paper.figures.plots import plots
from toolkeep.paper.figures.studies import BENCHMARKS, Study
from toolkeep.paper.figures.tables import tables
from toolkeep.report.section import Section


def sweep_sections(found: list[Study]) -> list[Section]:
    drawn, listed = list(plots(found)), tables(found)
    count = sum(group.seeds for study in found for group in study.groups)
    text = f"Finished runs: {count}. Only runs that differ in nothing but their seed are averaged."
    if any(study.first.benchmark in BENCHMARKS for study in found):
        text += (
            f" Whatever is marked as the paper's comes from {paper.CITATION}. It fine-tuned OPT models "
            "fully, on all the data, with its own classifiers, so its figures are a reference and not a "
            "like-for-like baseline."
        )
    sections = [
        Section("Results", text, drawn[:1], [t for t in listed if not t.name.startswith("table-")]),
        Section("Figures", plots=[plot for plot in drawn[1:] if not plot.name.startswith("matrices-")]),
        Section("Tables beside the paper's", tables=[t for t in listed if t.name.startswith("table-")]),
        Section("Score matrices", plots=[plot for plot in drawn if plot.name.startswith("matrices-")]),
        Section(
            "Settings", details=[(study.title, _settings(study)) for study in found if study.groups[0].runs]
        ),
    ]
    return [section for section in sections if section.plots or section.tables or section.details]


def _settings(study: Study) -> str:
    environments = {json.dumps(run.environment): run.environment for g in study.groups for run in g.runs}
    return json.dumps(
        {
            **study.groups[0].runs[0].model_dump(include={"train_rows", "test_rows", "data", "settings"}),
            "cells": {
                f"{g.model}, {g.strategy}, {g.first.answers}": g.runs[0].cell_settings for g in study.groups
            },
            "environments": list(environments.values()),
        },
        indent=2,
        ensure_ascii=False,
    )
