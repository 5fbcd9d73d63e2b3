"""`report`: one self-contained page, with each plot as PNG and each table as CSV and LaTeX."""

import base64
import json
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

import jinja2
import matplotlib

from toolkeep.data.reading.faults import printable
from toolkeep.errors import InputError
from toolkeep.paper import paper
from toolkeep.paper.ledger import read_ledger
from toolkeep.paper.results import RUNS, Run, read_runs
from toolkeep.report.drawing import STYLE
from toolkeep.report.history import store_section
from toolkeep.report.section import Section
from toolkeep.report.studies import BENCHMARKS, Study, studies
from toolkeep.report.sweep_figures import plots
from toolkeep.report.sweep_tables import tables
from toolkeep.report.table import show


def write_report(folders: str | Path | Iterable[str | Path], out: str | Path | None = None) -> Path:
    """Report on sweeps, ledgers and stores, and return the page's path.

    `out` defaults to `report` in the first folder, or beside it if it is a ledger.
    """
    paths = [Path(folder) for folder in ([folders] if isinstance(folders, str | Path) else folders)]
    if not paths:
        raise InputError("there is nothing to report on; name a sweep's folder or a store")
    runs: list[Run] = []
    stores, ledgers = [], []
    for path in {path.resolve(): path for path in paths}.values():
        if path.is_file():
            ledgers.append(read_ledger(path))
        elif (path / "toolkeep.json").is_file():
            stores.append(path)
        elif not (path / RUNS).is_file():
            raise InputError(
                f"{path}: it has no {RUNS} and is no store; name a folder that bench or init made, or a ledger"
            )
        elif found := read_runs(path):
            runs += found
        else:
            raise InputError(f"{path}: no cell has finished yet; run its bench command again")
    compared = studies(runs, ledgers)
    with matplotlib.rc_context(STYLE):
        sections = _sweep_sections(compared) if compared else []
        for number, path in enumerate(stores, 1):
            sections.append(store_section(path, f"store-{number}"))

    files = {f"{plot.name}.png": plot.png for section in sections for plot in section.plots}
    texts = {"paper.csv": paper.source()} if any(s.first.benchmark in BENCHMARKS for s in compared) else {}
    for table in (table for section in sections for table in section.tables):
        texts |= {f"{table.name}.csv": table.to_csv(), f"{table.name}.tex": table.to_latex()}
    texts["index.html"] = _render(sections)
    files |= {name: text.encode(errors="replace") for name, text in texts.items()}
    target = (paths[0].parent if paths[0].is_file() else paths[0]) / "report" if out is None else Path(out)
    try:
        target.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (target / name).write_bytes(data)
    except OSError as error:
        raise InputError(f"{target}: cannot be written ({error}); name another folder with --out") from error
    return target / "index.html"


def _sweep_sections(found: list[Study]) -> list[Section]:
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


def _shown(value: object) -> object:
    """A page may be printed in a terminal too, which would obey an escape code in a request."""
    return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value


def _render(sections: list[Section]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined, finalize=_shown
    )
    environment.filters |= {"show": show, "base64": lambda data: base64.b64encode(data).decode()}
    template = resources.files("toolkeep.report").joinpath("page.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(sections=sections)
