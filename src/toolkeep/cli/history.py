"""The commands about versions: `status`, `rollback` and `prune`."""

from typing import Annotated

import typer

from toolkeep.cli import options
from toolkeep.cli.output import out, print_json, suggest

_COLUMNS = 6


def status(store: options.StoreDir, as_json: options.Json = False) -> None:
    """Show the tools, the history, and each tool's accuracy by version."""
    from toolkeep.cli.tables import print_table
    from toolkeep.workflows.status import status

    found = status(store)
    if as_json:
        return print_json(found.to_json())
    out.print(f"Version {found.version}: {found.model} at {found.revision[:19]}, {found.syntax} syntax")
    out.print(f"Tools: {', '.join(found.tools) or 'none yet'}")
    if found.retired:
        names = (name + " (still in the weights)" * (name in found.not_unlearned) for name in found.retired)
        out.print(f"Retired: {', '.join(names)}")
    out.print()
    rows = []
    for entry in found.history:
        marks = {"current": entry.version == found.version, "forced": entry.forced, "pruned": entry.pruned}
        notes = ", ".join(mark for mark, holds in marks.items() if holds)
        rows.append((entry.version, entry.parent, entry.created[:16].replace("T", " "), entry.action, notes))
    print_table(["Version", "From", "Made (UTC)", "By", ""], rows)
    scored = [entry for entry in found.history if entry.scores]
    for start in range(0, len(scored), _COLUMNS):
        part = scored[start : start + _COLUMNS]
        tools = dict.fromkeys(tool for entry in part for tool in (*entry.tools, *entry.scores))
        out.print()
        print_table(
            ["Held-out accuracy", *(f"v{entry.version}" for entry in part)],
            [(t, *(f"{e.scores[t].accuracy:.0%}" if t in e.scores else None for e in part)) for t in tools],
        )
    return suggest(f"toolkeep eval {store}" if found.tools else f"toolkeep learn {store} TOOLS EXAMPLES")


def rollback(
    store: options.StoreDir,
    version: Annotated[
        int | None, typer.Argument(help="Default: the one that the current came from.")
    ] = None,
) -> None:
    """Make another version current. Newer versions and their examples are kept."""
    from toolkeep.workflows.history import rollback

    out.print(f"Version {rollback(store, version)} is now current.")
    suggest(f"toolkeep status {store}")


def prune(
    store: options.StoreDir,
    keep: Annotated[int, typer.Option(min=0, help="How many of the newest versions to keep whole.")] = 3,
) -> None:
    """Delete old versions' weights. Their examples and scores stay, as does the current version."""
    from toolkeep.workflows.history import prune

    pruned = prune(store, keep=keep)
    out.print(
        f"Deleted the weights of version {', '.join(map(str, pruned))}." if pruned else "Nothing to prune."
    )
    suggest(f"toolkeep status {store}")


def register(app: typer.Typer) -> None:
    for command in (status, rollback, prune):
        app.command()(command)
