"""`toolkeep demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

import toolkeep
from toolkeep.cli import options
from toolkeep.cli.output import out, suggest
from toolkeep.cli.progress import showing

_REQUEST = "What is 23 plus 35?"
_TOOLS = "toolkeep.paper.calculator"


def demo(
    store: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Keep the store here.")] = None,
    engine: options.Engine = None,
    encoder: options.Encoder = None,
    model: options.Model = None,
) -> None:
    """Teach four arithmetic tools, one at a time, and use one. It needs no files."""
    from toolkeep.paper.demo import teach_arithmetic
    from toolkeep.tools.running import open_runner

    with tempfile.TemporaryDirectory(prefix="toolkeep-") as scratch:
        toolkeep.init(folder := store or Path(scratch), engine=engine, encoder=encoder, model=model)
        out.print("Teaching four tools, one at a time. Each row: held-out requests called right.\n")
        steps = teach_arithmetic(folder, lambda progress: listener(progress))
        while True:
            # The bar must be gone before a row is printed under it.
            with showing() as listener:
                scores = next(steps, None)
            if scores is None:
                break
            cells = "   ".join(f"{tool} {tally!s:>14}" for tool, tally in scores.items())
            out.print(f"after {list(scores)[-1]:<5}  {cells}")
        caller = toolkeep.Caller(folder)
        calls = caller.call(_REQUEST).calls
        with open_runner(module=_TOOLS) as runner:
            results = [f"{call} = {runner.run(call, caller.catalog)}" for call in calls]
        out.print(f"\n{_REQUEST}\n{'; '.join(results) or 'no call'}")
    if store:
        suggest(f'toolkeep call {store} "What is 81 divided by 2?" --run --module {_TOOLS}')
    else:
        suggest("toolkeep init STORE, then toolkeep learn STORE TOOLS EXAMPLES")
