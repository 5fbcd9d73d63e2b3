"""Results go to standard output; progress and warnings to standard error."""

import json
from typing import Any

from rich.console import Console

# Requests and tool names are data, so nothing that is printed is read as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
if not out.is_terminal:
    out.width = 160
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(value: Any) -> None:
    """One line of JSON. Non-ASCII text is escaped, so that no terminal or line splitter can change it."""
    print(json.dumps(value), flush=True)


def suggest(command: str) -> None:
    err.print(f"Next: {command}", style="dim")
