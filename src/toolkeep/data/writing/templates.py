"""Text with `{name}` placeholders: the one way in which templates and the benchmarks write requests."""

import re
from collections.abc import Mapping

from toolkeep.errors import InputError, did_you_mean

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\w+(?:\.\w+)?)\}")


def fill(template: str, values: Mapping[str, object]) -> str:
    """Replace each `{name}` by its value. `{{` and `}}` are braces, and a value is never filled in turn."""

    def replace(found: re.Match[str]) -> str:
        if (name := found[1]) is None:
            return found[0][0]
        if name not in values:
            raise InputError(f'no value for {{{name}}} in "{template}"{did_you_mean(name, values)}')
        return str(values[name])

    return _PLACEHOLDER.sub(replace, template)


def placeholders(template: str) -> list[str]:
    """The names in a template, each once, in order."""
    return list(dict.fromkeys(filter(None, _PLACEHOLDER.findall(template))))
