"""Keep benchmarks/ledger.jsonl, and the tables and pictures that docs/reproduction.md draws from it.

    python benchmarks/ledger.py add SWEEP... [--commit HASH] [--note TEXT] [--untimed]
    python benchmarks/ledger.py docs

`add` records the finished runs that the ledger lacks. Both then rewrite the docs.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import fmean

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from toolkeep.data.atomic import locked, write
from toolkeep.errors import InputError
from toolkeep.paper import paper
from toolkeep.paper.figures.plots import by_size, line
from toolkeep.paper.figures.studies import BENCHMARKS, STRATEGIES, Study, studies
from toolkeep.paper.figures.tables import METRICS
from toolkeep.paper.folder import flat
from toolkeep.paper.ledger import Entry, as_lines, read_ledger
from toolkeep.paper.results import read_runs
from toolkeep.paper.settings import PRESETS
from toolkeep.report import drawing
from toolkeep.report.table import show
from toolkeep.scoring.matrix import mean

ROOT = Path(__file__).parents[1]
LEDGER, PAGE = ROOT / "benchmarks/ledger.jsonl", ROOT / "docs/reproduction.md"
BLOCK = re.compile(r"(<!-- ledger: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
FAR = 0.05
NOT_RUN = "This has not been run.\n"
PARTS = [(benchmark, answers) for answers in ("tools", "direct") for benchmark in BENCHMARKS]


def changes(run):
    """The run's settings that are not its preset's, as `--set` takes them."""
    preset = PRESETS[run.preset](run.benchmark, len(run.tasks))
    own = "tagger" if run.strategy == "tagger" else "strategy"
    usual = dict(flat(preset.shared() | {own: getattr(preset, own).model_dump(mode="json")}))
    return [
        f"{'runtime.' * (name == 'precision')}{name}={'none' if value is None else json.dumps(value)}"
        for name, value in flat(run.settings | {own: run.cell_settings["strategy"]})
        if value != usual.get(name)
    ]


def command_of(run, classifiers):
    words = ["toolkeep", "bench", run.benchmark, "--out", "DIR", "--preset", run.preset]
    if run.strategy == "tagger":
        words += ["--engine", "tagger", *["--encoder", run.model] * (run.model != "reader")]
    else:
        words += ["--model", run.model, "--strategy", run.strategy, "--answers", run.answers]
    words += ["--first-seed", str(run.seed)]
    words += [word for task, name in classifiers.items() for word in ("--classifier", f"{task}={name}")]
    return shlex.join([*words, *(word for change in changes(run) for word in ("--set", change))])


def entry_of(run, command=None, variant=None, untimed=False, **more):
    # Where a fitted classifier was kept is no part of the result.
    tools = {task: "/".join(Path(name).parts[-2:]) for task, name in Entry.of(run).tools.items()}
    more |= {"training_seconds": None, "scoring_seconds": None} if untimed else {}
    variant = ", ".join(changes(run)) if variant is None else variant
    entry = Entry.of(run, command=command or command_of(run, tools), variant=variant, **more)
    rounded = json.loads(entry.model_dump_json(), parse_float=lambda x: round(float(x), 6))
    return Entry.model_validate(rounded | {"tools": tools})


def add(entries, sweep, **origin):
    entries = list(entries)
    for run in read_runs(sweep):
        new = entry_of(run, **origin)
        others, where = [entry for entry in entries if entry.cell == new.cell], sweep / run.cell
        if kept := [entry for entry in others if entry.seeds == new.seeds]:
            if kept[0].matrices != new.matrices:
                print(
                    f"{where}: the ledger keeps another run of this cell; to replace it, remove its line",
                    file=sys.stderr,
                )
        elif any(e.revision not in ("", new.revision) or e.ceiling != new.ceiling for e in others):
            raise InputError(
                f"{where}: the ledger's other seeds have another revision of the model, or other classifiers; "
                "remove their lines, or give --variant"
            )
        else:
            entries.append(new)
    return entries


def markdown(header, rows, texts):
    """The first `texts` columns are words, and the others numbers."""
    rule = ["---"] * texts + ["---:"] * (len(header) - texts)
    lines = (
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in (header, rule, *rows)
    )
    return "".join(lines) if rows else NOT_RUN


def select(found, **fields):
    groups = (group for study in found for group in study.groups)
    return [g for g in groups if all(getattr(g.first, name) == value for name, value in fields.items())]


def setup(group):
    details = ["the paper's recipe"] * (group.first.preset == "paper") + [f"`{group.first.variant}`"] * bool(
        group.first.variant
    )
    return ", ".join([group.model, *details])


def leading(found, benchmark, answers):
    """By strategy, the groups of the one model and settings that have the most runs. Results play no part."""
    setups = {}
    for group in select(found, benchmark=benchmark, answers=answers):
        if group.first.strategy in STRATEGIES:
            setups.setdefault(setup(group), {})[group.first.strategy] = group

    def rank(groups):
        first = next(iter(groups.values())).first
        return sum(group.seeds for group in groups.values()), first.preset == "paper", first.parameters

    return max(setups.values(), key=rank, default={})


def papers_accuracy(groups, benchmark, answers, strategy):
    model = next((group.paper_model for group in groups.values()), "OPT-125M")
    return paper.figure(
        benchmark, model, strategy, answers, "both" if answers == "tools" else "answer", "accuracy"
    )


def marked(ours, papers):
    return f"**{show(ours)}**" if ours and papers and abs(ours.value - papers.value) > FAR else show(ours)


def summary(found):
    rows = []
    for benchmark, answers in PARTS:
        groups, cells = leading(found, benchmark, answers), []
        for strategy in STRATEGIES:
            papers = papers_accuracy(groups, benchmark, answers, strategy)
            ours = groups[strategy].ours("accuracy") if strategy in groups else None
            cells.append(marked(ours, papers) + (f" ({100 * papers.value:.1f})" if papers else ""))
        seeds = [str(groups[strategy].seeds) if strategy in groups else "0" for strategy in STRATEGIES]
        model = next(map(setup, groups.values()), "–")
        rows.append(
            [
                BENCHMARKS[benchmark],
                answers,
                model,
                ", ".join(seeds if len(set(seeds)) > 1 else seeds[:1]),
                *cells,
            ]
        )
    return markdown(
        ["Benchmark", "Answers", "Model", "Seeds", *(f"`{name}`" for name in STRATEGIES)], rows, 3
    )


def missing(found):
    lines = []
    for benchmark, answers in PARTS:
        done = {group.first.strategy for group in select(found, benchmark=benchmark, answers=answers)}
        if lacking := ", ".join(f"`{name}`" for name in STRATEGIES if name not in done):
            lines.append(
                f"- {BENCHMARKS[benchmark]} with {answers}{' answers' * (answers == 'direct')}: {lacking}.\n"
            )
    if not lines:
        return "Each benchmark has been run under each strategy, with tools and with direct answers.\n"
    return "These cells of the paper have not been run on any model:\n\n" + "".join(lines)


def scores(group):
    return ["both", "call"] if group.first.headline == "both" else [group.first.headline]


def results(found, benchmark):
    rows = []
    for group in sorted(
        select(found, benchmark=benchmark), key=lambda group: group.first.answers == "direct"
    ):
        for score in scores(group) if group.first.strategy != "tagger" else ():
            papers = [group.papers(metric, score) for metric in METRICS]
            ours = map(marked, (group.ours(metric, score) for metric in METRICS), papers)
            answers = group.first.answers + f", `{score}`" * (group.first.headline == "both")
            theirs = ", ".join(f"{100 * figure.value:.1f}" for figure in papers if figure)
            rows.append([setup(group), group.first.strategy, answers, str(group.seeds), *ours, theirs])
    return markdown(["Model", "Strategy", "Answers", "Seeds", *METRICS.values(), "The paper's"], rows, 3)


def survival(found):
    """Advanced without replay: the calls that are still right at the end, by a task's place in the order."""

    def cell(values):
        return f"{100 * fmean(values):.1f}" + f" ({len(values)})" * (len(values) > 1) if values else ""

    rows = []
    for group in select(found, benchmark="advanced", answers="tools", strategy="sequential"):
        ends = [list(entry.last_scores("call").items()) for entry in group.entries]
        places, order = list(zip(*ends, strict=True)), [task for task, _ in ends[0]]
        every = [cell([x for _, x in place]) for place in places]
        rows.append(
            [
                setup(group),
                "any" if group.seeds > 1 else ", ".join(order),
                *every,
                show(group.ours("accuracy")),
            ]
        )
        for task in sorted(order) if group.seeds > 1 else ():
            last = [e for e, end in zip(group.entries, ends, strict=True) if end[-1][0] == task]
            own = [cell([x for name, x in place if name == task]) for place in places]
            rows.append(["", task, *own, cell([e.figure("accuracy", e.headline) for e in last])])
    return markdown(["Model", "Task", "1st", "2nd", "3rd", "4th", "5th", "6th", "7th", "Accuracy"], rows, 2)


def classifiers(found):
    rows = [
        [
            *(setup(group), str(group.seeds), show(mean(fmean(e.ceiling.values()) for e in group.entries))),
            *(
                show(group.ours("accuracy", score, mended=held))
                for held in (False, True)
                for score in ("both", "call")
            ),
        ]
        for group in select(found, benchmark="glue", answers="tools", strategy="replay")
    ]
    return markdown(
        ["Model", "Seeds", "Ceiling", "`both`", "`call`", "`both`, held", "`call`, held"], rows, 1
    )


def tagger(found):
    rows = []
    for group in select(found, strategy="tagger"):
        name = group.first.benchmark
        replay = leading(found, name, "tools").get("replay")
        for score in scores(group):
            ours = [group.untaught(score), *(group.ours(metric, score) for metric in METRICS)]
            rival = f"{show(replay.ours('accuracy', score))} ({replay.model})" if replay else "–"
            rows.append(
                [
                    BENCHMARKS.get(name, name),
                    setup(group),
                    f"`{score}`",
                    str(group.seeds),
                    *map(show, ours),
                    rival,
                ]
            )
    header = ["Benchmark", "Model", "Score", "Seeds", "Before any example", *METRICS.values()]
    return markdown([*header, "The generator with `replay`"], rows, 3)


def over_time(found):
    """The runs of the opening table. One without matrices, or with all tasks mixed, has only its last point."""
    figure = Figure(figsize=(9.5, 5.4), layout="constrained")
    dots, cross = {"marker": "o", "ms": 4}, {"marker": "x", "ms": 8, "ls": ""}
    marks = {"sequential": dots, "replay": dots, "mixed": cross}
    colours = dict(zip(STRATEGIES, drawing.COLOURS, strict=False))
    for (benchmark, answers), axes in zip(PARTS, figure.subplots(2, 3, sharey=True).flat, strict=True):
        groups, tasks = leading(found, benchmark, answers), 7 if benchmark == "advanced" else 4
        for number, (strategy, colour) in enumerate(colours.items()):
            if group := groups.get(strategy):
                whole = len(group.matrices) == group.seeds and not group.first.joint
                points = dict(enumerate(group.curve(), 1)) if whole else {tasks: group.ours("accuracy")}
                line(axes, points, color=colour, capsize=2, **marks[strategy])
            if papers := papers_accuracy(groups, benchmark, answers, strategy):
                axes.plot(
                    tasks * (1.06 + 0.04 * number), 100 * papers.value, "D", mfc="w", ms=5, color=colour
                )
        seeds = "/".join(dict.fromkeys(str(group.seeds) for group in groups.values()))
        model = next((f"{g.model}, {seeds} seed{'s' * (seeds != '1')}" for g in groups.values()), "not run")
        axes.set_title(f"{BENCHMARKS[benchmark]}, {answers}\n{model}", loc="left", size=9)
        axes.set(xlim=(0.7, 1.2 * tasks), ylim=(-4, 104), xticks=range(1, tasks + 1))
        axes.grid()
    figure.supxlabel("Tasks learned", size=9)
    figure.supylabel("Accuracy on the tasks learned so far (%)", size=9)
    keys = [Line2D([], [], color=colour, label=name, **marks[name]) for name, colour in colours.items()]
    keys.append(Line2D([], [], color="k", marker="D", mfc="w", ls="", label="the paper's, at the end"))
    figure.legend(handles=keys, loc="outside upper center", ncols=4)
    return figure


def sizes(found):
    shown = [Study(s.title, select([s], answers="tools", strategy="sequential")) for s in found]
    return by_size([study for study in shown if len(study.models) > 1])


TABLES = {table.__name__: table for table in (summary, missing, survival, classifiers, tagger)}
TABLES |= {name: partial(results, benchmark=name) for name in BENCHMARKS}
PICTURES = {
    "reproduction": (
        over_time,
        "Accuracy after each task, for each benchmark and strategy, beside the paper's.",
    ),
    "sizes": (sizes, "Learning accuracy and forgetting without replay, by the size of the model."),
}


def regenerate(page, entries):
    """The page with each marked block filled in, and its figures by name."""
    found = sorted(studies([], [entries]), key=lambda study: study.first.preset == "paper")
    figures = {name: draw(found) for name, (draw, _) in PICTURES.items()}

    def block(name):
        if name in PICTURES:
            return f"![{PICTURES[name][1]}]({name}.png)\n" if figures[name] else NOT_RUN
        if name not in TABLES:
            raise InputError(
                f'{PAGE}: there is no block "{name}"; choose from {", ".join(TABLES | PICTURES)}'
            )
        return TABLES[name](found)

    return BLOCK.sub(lambda match: f"{match[1]}\n{block(match[2])}\n{match[3]}", page), figures


def head():
    found = subprocess.run(
        ["git", "-C", ROOT, "rev-parse", "--short", "HEAD"], capture_output=True, text=True
    )
    if found.returncode:
        raise InputError(f"{ROOT}: it is no git checkout; name the code that ran with --commit")
    return found.stdout.strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("docs")
    adding = actions.add_parser("add")
    adding.add_argument("sweeps", type=Path, nargs="+")
    adding.add_argument("--commit", help="of the code that ran; default: HEAD")
    adding.add_argument(
        "--command", help="default: worked out from each run, without --data, --module and labels"
    )
    adding.add_argument("--variant", help="default: the settings that differ from the preset's")
    adding.add_argument("--note", default="", help="what else a reader of the figures should know")
    adding.add_argument("--untimed", action="store_true", help="leave out the times: other jobs were running")
    options = vars(parser.parse_args())
    try:
        with locked(ROOT / "build" / LEDGER.name), matplotlib.rc_context(drawing.STYLE):
            entries = before = read_ledger(LEDGER)
            if options.pop("action") == "add":
                options["commit"] = options["commit"] or head()
                for sweep in options.pop("sweeps"):
                    entries = add(entries, sweep, **options)
                write(LEDGER, as_lines(entries).encode())
                print(f"Added {len(entries) - len(before)} runs to {LEDGER}.")
            page, figures = regenerate(PAGE.read_text(encoding="utf-8"), entries)
            PAGE.write_text(page, encoding="utf-8")
            for name, figure in figures.items():
                if figure:
                    PAGE.with_name(f"{name}.png").write_bytes(drawing.png(figure))
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
