"""Keep benchmarks/ledger.jsonl, and the tables and the plot that docs/reproduction.md draws from it.

    python benchmarks/ledger.py add SWEEP --command COMMAND [--variant WORDS] [--commit HASH]
                                          [--note TEXT] [--untimed]
    python benchmarks/ledger.py docs

`add` records the runs of a sweep that COMMAND made. Both then rewrite the docs.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

import matplotlib

from toolkeep.errors import InputError
from toolkeep.paper.figures import engines
from toolkeep.paper.figures.studies import studies
from toolkeep.paper.figures.tables import METRICS
from toolkeep.paper.ledger import Entry, as_lines, clash, read_ledger
from toolkeep.paper.results import read_runs
from toolkeep.report import drawing
from toolkeep.report.table import show
from toolkeep.scoring.matrix import mean

ROOT = Path(__file__).parents[1]
LEDGER, PAGE, PLOT = ROOT / "benchmarks/ledger.jsonl", ROOT / "docs/reproduction.md", ROOT / "docs/tagger.png"
BLOCK = re.compile(r"(<!-- ledger: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
FAR = 0.05


def markdown(header, rows, texts):
    """The first `texts` columns are words, and the others numbers."""
    rule = ["---"] * texts + ["---:"] * (len(header) - texts)
    return "".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in (header, rule, *rows)
    )


def figures(group, score, mended=False):
    """Ours, in bold where far from the paper's, and then the paper's."""
    ours = [group.ours(metric, score, mended=mended) for metric in METRICS]
    papers = [None if mended else group.papers(metric, score) for metric in METRICS]
    cells = [
        f"**{show(own)}**" if own and theirs and abs(own.value - theirs.value) > FAR else show(own, "")
        for own, theirs in zip(ours, papers, strict=True)
    ]
    return [*cells, ", ".join(f"{100 * theirs.value:.1f}" for theirs in papers if theirs)]


def results(found):
    rows = []
    for study in found:
        for group in sorted(study.groups, key=lambda group: group.first.answers == "direct"):
            run = group.first
            if run.strategy == "tagger":
                continue
            model = group.model + ", the paper's recipe" * (run.preset == "paper")
            name = [model, group.strategy + " †" * any(entry.carried_over for entry in group.entries)]
            trained = "" if (count := group.cost("examples_trained")) is None else show(round(count))
            if run.headline != "both":
                rows.append([*name, run.answers, *figures(group, None), trained])
                continue
            rows.append([*name, "tools, `both`", *figures(group, "both"), trained])
            rows.append(["", "", "tools, `call`", *figures(group, "call"), ""])
            if run.mended:
                rows.append(["", "held to the request", "tools, `both`", *figures(group, "both", True), ""])
                rows.append(["", "", "tools, `call`", *figures(group, "call", True), ""])
    header = ["Model", "Strategy", "Answers", *METRICS.values(), "The paper's", "Examples trained on"]
    return markdown(header, rows, 3)


def classifiers(found):
    rows = []
    for group in (group for study in found for group in study.groups):
        if (group.first.strategy, group.first.answers) == ("replay", "tools"):
            for task in sorted(group.first.ceiling):
                own = [[e.ceiling[task], e.tasks["call"][task], e.tasks["both"][task]] for e in group.entries]
                means = [show(mean(seeds)) for seeds in zip(*own, strict=True)]
                rows.append([group.strategy, task, f"`{group.first.tools[task]}`", *means])
    return markdown(["Run", "Task", "Classifier", "Its own accuracy", "`call`", "`both`"], rows, 3)


def tagger(found):
    rows = [
        [
            study.title.partition(",")[0],
            f"`{score}`",
            *(show(group.ours(metric, score), "") for metric in METRICS),
            f"{group.cost('training_seconds') / 60:.1f}" * (score == group.first.headline),
        ]
        for study in found
        for group in study.groups
        if group.first.strategy == "tagger"
        for score in (["both", "call"] if group.first.headline == "both" else [group.first.headline])
    ]
    return markdown(["Benchmark", "Score", *METRICS.values(), "Minutes of training"], rows, 2)


def with_tables(page, entries):
    """The page with each marked block filled in. A block that names a benchmark gets its results."""
    found = sorted(studies([], [entries]), key=lambda study: study.first.preset == "paper")

    def block(name):
        if name == "tagger":
            return tagger(found)
        if name == "classifiers":
            return classifiers([study for study in found if study.first.benchmark == "glue"])
        if own := [study for study in found if study.first.benchmark == name]:
            return results(own)
        raise InputError(f'{PAGE}: the ledger has no benchmark "{name}"; mend the name of that block')

    return BLOCK.sub(lambda match: f"{match[1]}\n{block(match[2])}\n{match[3]}", page)


def add(entries, sweep, note="", untimed=False, **origin):
    more = {"note": note}
    if untimed:
        more |= {"training_seconds": None, "scoring_seconds": None}
    new = [Entry.of(run, **origin).model_copy(update=more) for run in read_runs(sweep)]
    for entry in new:
        if any(clash(entry, other) for other in entries):
            raise InputError(
                f"{sweep}: the ledger has {', '.join(filter(None, entry.cell))} already; "
                "remove its line, or give --variant"
            )
    rounded = (json.loads(e.model_dump_json(), parse_float=lambda x: round(float(x), 6)) for e in new)
    return [*entries, *map(Entry.model_validate, rounded)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("docs")
    adding = actions.add_parser("add")
    adding.add_argument("sweep", type=Path)
    adding.add_argument("--command", required=True)
    adding.add_argument("--variant", default="", help="how the runs differ from their preset")
    adding.add_argument("--commit", help="of the code that ran; default: HEAD")
    adding.add_argument("--note", default="", help="what else a reader of the figures should know")
    adding.add_argument("--untimed", action="store_true", help="leave out the times: other jobs were running")
    options = parser.parse_args()
    try:
        entries = read_ledger(LEDGER)
        if options.action == "add":
            head = ["git", "-C", ROOT, "rev-parse", "--short", "HEAD"]
            commit = options.commit or subprocess.check_output(head, text=True).strip()
            origin = {"command": options.command, "commit": commit, "variant": options.variant}
            entries = add(entries, options.sweep, options.note, options.untimed, **origin)
            LEDGER.write_text(as_lines(entries), encoding="utf-8")
        PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), entries), encoding="utf-8")
    except InputError as error:
        parser.error(str(error))
    with matplotlib.rc_context(drawing.STYLE):
        if figure := engines.compare(studies([], [entries])):
            PLOT.write_bytes(drawing.png(figure))


if __name__ == "__main__":
    main()
