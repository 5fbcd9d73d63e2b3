"""The commands about versions: `status`, `rollback` and `prune`."""

from typing import Annotated

import typer

import toolkeep
from toolkeep.cli import options
from toolkeep.cli.output import out, print_json, suggest
from toolkeep.cli.progress import showing
from toolkeep.cli.tables import AT_THE_DEFAULTS, INTERVAL, VERDICTS, print_table, verdicts

_COLUMNS, _ROWS, _TOOLS = 2, 8, 12


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_TOOLS]) + f" and {len(names) - _TOOLS:,} more" * (len(names) > _TOOLS)


def status(store: options.StoreDir, as_json: options.Json = False) -> None:
    """Show the tools, the history, and each tool's accuracy by version."""

    found = toolkeep.status(store)
    if as_json:
        return print_json(found.to_json())
    generator = f"{found.model} at {found.revision[:19]}, {found.syntax} syntax"
    models = found.models if found.encoder or found.reader else generator
    out.print(f"Version {found.version}, engine {found.engine}: {models}")
    out.print(f"Tools: {_listed(found.tools) or 'none yet'}")
    if found.untested:
        out.print(f"Untested, and called by definition alone: {_listed(found.untested)}")
    if found.by_generator:
        out.print(f"Answered by the generator, {generator}: {_listed(found.by_generator)}")
    if found.retired:
        names = [name + " (still in the weights)" * (name in found.not_unlearned) for name in found.retired]
        out.print(f"Retired: {_listed(names)}")
    out.print()
    recent = [e for e in found.history if e.version == found.version or e in found.history[-_ROWS:]]
    rows = []
    for entry in recent:
        marks = {"current": entry.version == found.version, "forced": entry.forced, "pruned": entry.pruned}
        notes = ", ".join(mark for mark, holds in marks.items() if holds)
        rows.append((entry.version, entry.parent, entry.created[:16].replace("T", " "), entry.action, notes))
    print_table(["Version", "From", "Made (UTC)", "By", ""], rows)
    now = next(entry for entry in recent if entry.version == found.version)
    earlier = [entry for entry in found.history if entry.scores and entry.version < now.version][-_COLUMNS:]
    tools = list(dict.fromkeys([*now.tools, *now.scores]))

    def strength(tool: str) -> tuple[int, float]:
        own = now.scores.get(tool)
        return -(verdicts(own)[1] or 0), own.accuracy if own else 1

    weakest = set(sorted(tools, key=strength)[:_TOOLS])
    if now.scores or earlier:
        out.print()
        print_table(
            [
                "Held-out accuracy",
                *(f"v{entry.version}" for entry in earlier),
                f"v{now.version}{INTERVAL}",
                *VERDICTS,
            ],
            [
                (
                    t,
                    *(e.scores.get(t) for e in earlier),
                    now.scores[t].with_interval if t in now.scores else None,
                    *verdicts(now.scores.get(t)),
                )
                for t in tools
                if t in weakest
            ],
        )
        out.print(AT_THE_DEFAULTS)
    if len(recent) < len(found.history) or len(weakest) < len(tools):
        out.print(
            f"These are the latest versions and the weakest tools. --json and toolkeep report {store} have all."
        )
    return suggest(f"toolkeep eval {store}" if found.tools else f"toolkeep learn {store} TOOLS EXAMPLES")


def rollback(
    store: options.StoreDir,
    version: Annotated[
        int | None, typer.Argument(help="Default: the one that the current came from.")
    ] = None,
) -> None:
    """Make another version current. Newer versions and their examples are kept."""

    with showing() as progress:
        version = toolkeep.rollback(store, version, progress=progress)
    out.print(f"Version {version} is now current.")
    suggest(f"toolkeep status {store}")


def prune(
    store: options.StoreDir,
    keep: Annotated[int, typer.Option(min=0, help="How many of the newest versions to keep whole.")] = 3,
    damaged: Annotated[
        bool, typer.Option("--damaged", help="Instead, drop the older versions that are damaged.")
    ] = False,
) -> None:
    """Delete old versions' weights. Their examples and scores stay, as does the current version."""

    pruned = toolkeep.prune(store, keep=keep, damaged=damaged)
    done = "Dropped" if damaged else "Deleted the weights of"
    out.print(f"{done} version {', '.join(map(str, pruned))}." if pruned else "Nothing to prune.")
    suggest(f"toolkeep status {store}")
