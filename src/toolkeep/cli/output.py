"""Results go to standard output; progress and warnings to standard error."""

import json
import re
import sys
from typing import Any

from rich.console import Console
from rich.text import Text

from toolkeep.errors import InputError

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class _Escaping(Console):
    """Any text may quote a user's, and an escape code in that must not reach the terminal."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text), **options)


# Requests and tool names are data, so nothing that is printed is read as markup.
out = _Escaping(markup=False, highlight=False, emoji=False, soft_wrap=True)
if not out.is_terminal:
    out.width = 160
err = _Escaping(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(value: Any) -> None:
    """One line of JSON. Non-ASCII text is escaped, so that no terminal or line splitter can change it."""
    print(json.dumps(value), flush=True)


def ask(question: str, why: str) -> bool:
    # Piped input may hold requests, and the next of them must not be taken for a yes.
    if not sys.stdin.isatty():
        raise InputError(f"{why}, and there is no terminal to ask at; add --yes")
    err.print(f"{question} [y/N] ", end="")
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")


def suggest(command: str) -> None:
    err.print(f"Next: {command}", style="dim")
