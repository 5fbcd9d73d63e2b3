"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

StoreDir = Annotated[Path, typer.Argument(metavar="DIR", help="The store's folder.", show_default=False)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(help="Fixes the order of the examples and a new adapter's weights.")]
Force = Annotated[bool, typer.Option("--force", help="Promote the candidate even if the gate refuses it.")]
Floor = Annotated[float, typer.Option(min=0, max=1, help="Give no call below this confidence.")]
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


def settings(config: Path | None, assignments: list[str] | None, minutes: float | None) -> dict[str, Any]:
    from toolkeep.config import override
    from toolkeep.workflows.settings import Settings

    chosen = override(Settings(), config, assignments or ())
    if minutes is not None:
        chosen = chosen.changed({"recipe.time_budget": 60 * minutes}, "--minutes")
    return chosen.model_dump()


def tuning(full: bool | None, rank: int | None, top_layers: float | None) -> dict[str, Any]:
    method = None if full is None else "full" if full else "lora"
    given = {"method": method, "rank": rank, "top_layers": top_layers}
    return {name: value for name, value in given.items() if value is not None}
