"""What to ask the user. The small model writes no words, so these come from the tool's definition."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from toolkeep.engines.slots import flat, slot_schema
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import dumps
from toolkeep.tools.tool import Tool
from toolkeep.values.words import name_words, sentences

ASKS_FOR_A_YES = "Shall I "
_MOST_CHOICES, _LONGEST_DESCRIPTION = 8, 90
_NOUN_PHRASE = re.compile(r"(?i)(?:the|an?|your|wh\w+|how)\b")


def _listed(parts: Sequence[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _shown(value: Any) -> str:
    if isinstance(value, list) and value:
        return _listed(list(map(_shown, value)), "and")
    return value if isinstance(value, str) else dumps(value)


def _spoken(name: str) -> str:
    return " ".join(name_words(name)) or name


def _subject(tool: Tool, argument: str) -> str:
    name = _spoken(argument)
    about = "".join(sentences(str(slot_schema(tool, argument).get("description", "")))[:1]).rstrip(".!?。")
    about = about[:1].lower() + about[1:] if about[1:2].islower() or about[1:2] == " " else about
    if not about or len(about) > _LONGEST_DESCRIPTION or about == name:
        return f"the {name}"
    return about if _NOUN_PHRASE.match(about) else f"the {name} ({about})"


def for_missing(tool: Tool, missing: Sequence[str], rivals: Mapping[str, Sequence[Any]]) -> str:
    own = [question for name in missing if (question := tool.question(name))]
    if not (rest := [name for name in missing if not tool.question(name)]):
        return " ".join(own)
    asked = [f"Please tell me {_listed([_subject(tool, name) for name in rest], 'and')}."]
    for name in rest:
        choices = rivals.get(name) or slot_schema(tool, name).get("enum", ())
        if 1 < len(choices) <= _MOST_CHOICES:
            subject = "it" if len(missing) == 1 else f"the {_spoken(name)}"
            asked.append(f"Is {subject} {_listed(list(map(_shown, choices)), 'or')}?")
    return " ".join([*own, *asked])


def for_a_yes(calls: Sequence[tuple[Tool, Call]]) -> str:
    parts = []
    for tool, call in calls:
        arguments = flat(tool, call.arguments).items()
        values = [f"{_spoken(name)} {_shown(value)}" for name, value in arguments if value is not None]
        parts.append(_spoken(tool.name) + (f" with {_listed(values, 'and')}" if values else ""))
    return f"{ASKS_FOR_A_YES}{', and '.join(parts)}?"
