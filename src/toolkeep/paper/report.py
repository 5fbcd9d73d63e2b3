"""`report`: the results of sweeps, ledgers and stores, on one page."""

from collections.abc import Iterable
from pathlib import Path

from toolkeep.errors import InputError, require
from toolkeep.paper import paper
from toolkeep.paper.figures.studies import BENCHMARKS, studies
from toolkeep.paper.ledger import read_ledger
from toolkeep.paper.results import RUNS, Run, read_runs


def write_report(folders: str | Path | Iterable[str | Path], out: str | Path | None = None) -> Path:
    """Report on sweeps, ledgers and stores, and return the page's path.

    `out` defaults to `report` in the first folder, or beside it if it is a ledger.
    """
    matplotlib = require("matplotlib", "paper")
    from toolkeep.paper.figures.sections import sweep_sections
    from toolkeep.report.drawing import STYLE
    from toolkeep.report.history import store_section
    from toolkeep.report.page import write_page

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
        sections = sweep_sections(compared) if compared else []
        sections += [store_section(path, f"store-{number}") for number, path in enumerate(stores, 1)]
    texts = {"paper.csv": paper.source()} if any(s.first.benchmark in BENCHMARKS for s in compared) else {}
    target = (paths[0].parent if paths[0].is_file() else paths[0]) / "report" if out is None else Path(out)
    return write_page(target, sections, texts)
