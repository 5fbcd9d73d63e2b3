"""Arguments and options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from toolkeep.errors import InputError

StoreDir = Annotated[Path, typer.Argument(metavar="DIR", help="The store's folder.", show_default=False)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(help="Fixes the order of the examples and a new adapter's weights.")]
Force = Annotated[bool, typer.Option("--force", help="Promote the candidate even if the gate refuses it.")]
Floor = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Give no call below this confidence, in place of each tool's own floor."),
]
VersionNumber = Annotated[
    int | None, typer.Option("--version", help="Use this version, not the current one.")
]
Module = Annotated[str | None, typer.Option(help="A Python module or .py file whose functions are tools.")]
Mcp = Annotated[str | None, typer.Option(help="An MCP server: the command that starts it, or its URL.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A TOML file of settings.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="One setting; see docs/settings.md.")
]
Minutes = Annotated[float | None, typer.Option(help="A time budget for the training.")]
Full = Annotated[bool | None, typer.Option("--full/--lora", help="Train every weight, or only an adapter.")]
Rank = Annotated[int | None, typer.Option(min=1, help="The adapter's rank.")]
TopLayers = Annotated[float | None, typer.Option(help="The share of the layers to train, from the output.")]
Engine = Annotated[
    Literal["auto", "tagger", "generator"] | None,
    typer.Option(help="auto is the tagger, and the generator for what the tagger cannot express."),
]
Reader = Annotated[
    str | None,
    typer.Option(metavar="PATH", help='A folder with another reader, or "default" for the package\'s.'),
]
Encoder = Annotated[
    str | None, typer.Option(metavar="NAME", help="A BERT-like model or its folder, for another language.")
]
Model = Annotated[str | None, typer.Option(help="The generator's causal model, or its folder.")]
Device = Annotated[Literal["auto", "cpu"], typer.Option(help="Where the generator runs.")]
Now = Annotated[
    datetime | None,
    typer.Option(
        parser=datetime.fromisoformat,
        metavar="2027-03-10T09:00",
        help="When it is asked. Default: the date in the system message, or else the clock.",
    ),
]
Map = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="FIELD=JMESPATH",
        help="Where rows in a layout of your own keep the request, tool, arguments, calls or system message.",
    ),
]


def mapping(options: list[str] | None) -> dict[str, str]:
    paths: dict[str, str] = {}
    for option in options or ():
        field, _, path = (part.strip() for part in option.partition("="))
        if not path:
            raise InputError(f"--map {option}: write it as FIELD=JMESPATH, such as --map request=question")
        if field in paths:
            raise InputError(f"--map {field} is given twice; for either of two keys, write {field}='a || b'")
        paths[field] = path
    return paths


def settings(
    config: Path | None, assignments: list[str] | None, minutes: float | None = None
) -> dict[str, Any]:
    from toolkeep.config import override
    from toolkeep.engines.method import Settings

    chosen = override(Settings(), config, assignments or ())
    if minutes is not None:
        chosen = chosen.changed({"recipe.time_budget": 60 * minutes}, "--minutes")
    return chosen.model_dump()


def tuning(full: bool | None, rank: int | None, top_layers: float | None) -> dict[str, Any]:
    method = None if full is None else "full" if full else "lora"
    given = {"method": method, "rank": rank, "top_layers": top_layers}
    return {name: value for name, value in given.items() if value is not None}
