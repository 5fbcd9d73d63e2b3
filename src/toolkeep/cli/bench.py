"""`toolkeep bench` and `toolkeep fit-classifier`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from toolkeep.cli import output
from toolkeep.errors import InputError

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
    model: Annotated[list[str] | None, Option(metavar="NAME", help="A base model. Repeat for more.")] = None,
    strategy: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Repeat for more. Default: sequential, mixed and replay."),
    ] = None,
    answers: Annotated[
        list[str] | None,
        Option(metavar="tools|direct", help="Learn calls, or the answers themselves. Default: tools."),
    ] = None,
    seeds: Annotated[int, Option(min=1, metavar="N", help="Run seeds 0 to N-1.")] = 1,
    data: Data = None,
    classifier: Annotated[
        list[str] | None, Option(metavar="TASK=NAME", help="The classifier behind a GLUE task's tool.")
    ] = None,
    module: Annotated[
        str | None, Option(metavar="NAME", help="Run a folder's tools with this Python module or file.")
    ] = None,
    constrained: Annotated[bool, Option("--constrained", help="Decode only valid calls.")] = False,
    config: Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="One setting; it overrides --config.")
    ] = None,
) -> None:
    """Learn a benchmark's tasks one after another, and measure what is forgotten."""
    changes = ["constrained=true"] * constrained
    for choice in classifier or ():
        task, equals, name = choice.partition("=")
        if not (equals and name):
            raise InputError(f"--classifier {choice}: write TASK=NAME, such as cola=classifiers/cola")
        changes.append(f"classifiers.{task}={name}")

    from toolkeep.bench import sweep
    from toolkeep.model.processes import processes

    runs = sweep.run_benchmark(
        benchmark,
        out,
        preset=preset,
        models=model or sweep.MODELS,
        strategies=strategy or sweep.STRATEGIES,
        answers=answers or sweep.ANSWERS,
        seeds=seeds,
        data=data,
        module=module,
        config=config,
        overrides=[*changes, *(assignments or ())],
    )
    if not processes().is_main:
        return
    rows = [["model", "strategy", "answers", "seed", "accuracy", "forgetting", "learning", "examples"]]
    for run in runs:
        scores = (
            "-" if x is None else f"{x:.1%}" for x in (run.accuracy, run.forgetting, run.learning_accuracy)
        )
        rows.append(
            [run.model, run.strategy, run.answers, str(run.seed), *scores, f"{run.examples_trained:,}"]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if runs else ():
        cells = (f"{cell:{'<' if i < 3 else '>'}{widths[i]}}" for i, cell in enumerate(row))
        output.out.print("  ".join(cells))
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
    from toolkeep.bench import fitting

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
