"""`toolkeep bench` and `toolkeep fit-classifier`."""

import shlex
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from typer import Argument, Option

from toolkeep.cli import options, output
from toolkeep.errors import InputError, require_generator

Data = Annotated[
    Path | None,
    Option(metavar="DIR", help="GLUE in its official layout. Default: from the Hugging Face hub."),
]


def bench(
    benchmark: Annotated[
        str, Argument(help="toy, advanced, glue, a folder of task folders, or a plug-in (module:function).")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The sweep's folder. The same command resumes it.")],
    preset: Annotated[
        str, Option(metavar="quick|paper", help="quick fits a laptop; paper is the paper's recipe.")
    ] = "quick",
    engine: Annotated[
        str, Option(metavar="generator|tagger|auto", help="auto runs the tagger beside the generator.")
    ] = "generator",
    encoder: options.Encoder = None,
    model: Annotated[list[str] | None, Option(metavar="NAME", help="A base model. Repeat for more.")] = None,
    strategy: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Repeat for more. Default: sequential, mixed and replay."),
    ] = None,
    answers: Annotated[
        list[str] | None,
        Option(metavar="tools|direct", help="Learn calls, or the answers themselves. Default: tools."),
    ] = None,
    seeds: Annotated[int, Option(min=1, metavar="N", help="How many seeds to run.")] = 1,
    first_seed: Annotated[int, Option(metavar="N", help="The seed to count from.")] = 0,
    data: Data = None,
    classifier: Annotated[
        list[str] | None, Option(metavar="TASK=NAME", help="The classifier behind a GLUE task's tool.")
    ] = None,
    module: Annotated[
        str | None, Option(metavar="NAME", help="Run a folder's tools with this Python module or file.")
    ] = None,
    constrained: Annotated[bool, Option("--constrained", help="Decode only valid calls.")] = False,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Learn a benchmark's tasks one after another, and measure what is forgotten."""
    changes = ["constrained=true"] * constrained
    for choice in classifier or ():
        task, equals, name = choice.partition("=")
        if not (equals and name):
            raise InputError(f"--classifier {choice}: write TASK=NAME, such as cola=classifiers/cola")
        changes.append(f"classifiers.{task}={name}")

    from toolkeep.cli.progress import showing
    from toolkeep.cli.tables import print_table
    from toolkeep.paper import sweep

    with showing() as progress:
        runs = sweep.run_benchmark(
            benchmark,
            out,
            preset=preset,
            engine=engine,
            encoder=encoder,
            models=model or sweep.MODELS,
            strategies=strategy or sweep.STRATEGIES,
            answers=answers or sweep.ANSWERS,
            seeds=seeds,
            first_seed=first_seed,
            data=data,
            module=module,
            config=config,
            overrides=[*changes, *(assignments or ())],
            progress=progress,
        )
    tables: dict[str, list[list[object]]] = {}
    for run in runs:
        scores = [
            x if x is None else f"{x:.1%}" for x in (run.accuracy, run.forgetting, run.learning_accuracy)
        ]
        row: list[object] = [run.strategy, run.answers, run.seed, *scores, f"{run.examples_trained:,}"]
        if run.untaught:
            row.append(f"{fmean(run.untaught[run.headline]):.1%}")
        tables.setdefault(f"{run.benchmark}, {run.model}", []).append(row)
    for title, rows in tables.items():
        output.out.print(title)
        header = [
            "Strategy",
            "Answers",
            "Seed",
            "Accuracy",
            "Forgetting",
            "Learning",
            "Examples",
            "Before any",
        ]
        print_table(header[: max(map(len, rows))], rows)
    output.suggest(f"toolkeep report {shlex.quote(str(out))}")


def fit_classifier(
    task: Annotated[str, Argument(help="mnli, qqp, cola or sst2.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the classifier.")],
    encoder: Annotated[str, Option(metavar="NAME", help="The text encoder to start from.")] = (
        "FacebookAI/roberta-base"
    ),
    data: Data = None,
    rows: Annotated[
        int | None, Option(min=1, metavar="N", help="Use only the first N training rows.")
    ] = None,
    epochs: Annotated[int, Option(min=1, metavar="N")] = 3,
    learning_rate: Annotated[float, Option(min=0, max=1, metavar="RATE")] = 2e-5,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N")] = 0,
) -> None:
    """Fit a classifier on a GLUE task's training rows, to stand behind that task's tool."""
    require_generator("fitting a classifier", "paper")
    from toolkeep.paper import fitting

    accuracy = fitting.fit_classifier(
        task,
        out,
        encoder=encoder,
        data=data,
        rows=rows,
        epochs=epochs,
        learning_rate=learning_rate,
        seed=seed,
    )
    output.out.print(f"{task}: {accuracy:.1%} of the dev rows right; saved in {out}")
    output.suggest(f"toolkeep bench glue --classifier {shlex.quote(f'{task}={out}')} --out DIR")


def register(app: typer.Typer) -> None:
    app.command()(bench)
    app.command()(fit_classifier)
