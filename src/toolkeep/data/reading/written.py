"""Calls that a reply writes out as text, in the ways that models and data sets do."""

import re
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

from toolkeep.data.reading.calls import ARGUMENT_KEYS, OPENING, read_calls, split_hermes, unwrapped
from toolkeep.data.reading.literals import POSITIONAL, STRING, read_literal, unfenced
from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import dumps, read_value

Split = tuple[str, tuple[Call, ...]]
"""A reply's words, and its calls."""

_THOUGHT = re.compile(r"\s*<think>.*?</think>", re.DOTALL)
_END = re.compile(r"(<\|(endoftext|im_end|eot_id|eom_id)\|>|</s>|<end_of_turn>|<start_function_response>)\Z")
_NAME = r"[\w.\-/]+"
_GEMMA = re.compile(
    rf"<start_function_call>\s*call:\s*({_NAME})\s*(\{{(?:<escape>.*?<escape>|[^<])*+)<end_function_call>",
    re.DOTALL,
)
_GEMMA_TOKEN = re.compile(r"<escape>(.*?)<escape>|(?<=[{,])\s*([^\s{}\[\],:<]+)\s*:", re.DOTALL)
_MARKER = re.compile(r"<functioncall>|<function_call>|<TOOLCALL>|\[TOOL_CALLS\]|<\|python_tag\|>")
_MARKER_END = re.compile(r"</(functioncall|function_call|TOOLCALL)>\Z")
_QUOTED_ARGUMENTS = re.compile(r"""("arguments":\s*)'(\{.*\})'(\s*\})\Z""", re.DOTALL)
_TAG = re.compile(rf"<function=({_NAME})>\s*(\{{(?:{STRING}|[^<])*+)</function>", re.DOTALL)
_LABELLED = re.compile(
    rf"^(?:action|tool|function)(?:[ _](?:call|name))?: *({_NAME})[ \r]*\n\s*"
    r"(?:(?:action|tool|function)[ _])?(?:input|arguments|args|parameters):\s*(?=\{)",
    re.IGNORECASE | re.MULTILINE,
)
_MENTION = re.compile(
    rf"""
      (?<![\w.\-/]) (?=({_NAME}) (?: [(\[] | ["'`]?\s*+[:,]?\s*+\{{                 # f(, f {{
                                   | [^\w.\-/][^.=\n]{{0,30}}\w[ ]?= ))             # f with a=1
    | </? (?=({_NAME})[\s/>]) | >\s*+ (?=({_NAME})\s*+<)                            # <f>, <name>f</name>
    | [\[{{:=]\s*+["'] (?=({_NAME})["']) | \[(?:\w+:)? (?=({_NAME})[\]:\s])         # "name": "f", [IN:f
    | (?:call|tool|function|action|intent|name|command|api|\bto) [*_]*\s*+[:=][\s*`]*+ (?=({_NAME}))
    | (?:^|[\]>]) (?=({_NAME}) (?: : | [ \t\r]*+$ | [ ]+[\d"'(|] ))                 # f at the start of a line
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_CALL_LIKE = re.compile(
    r"""\A\W*[\w.\-]+\((\w+=|\))|["'](arguments|parameters)["']\s*:|<function|\[TOOL_CALLS\]|</tool_call>"""
)


def _blocks(pattern: re.Pattern[str], opening: str, text: str, arguments: Callable[[str], str]) -> Split:
    calls = [{"name": name, "arguments": arguments(body)} for name, body in pattern.findall(text)]
    if opening in (words := pattern.sub("", text)):
        raise InputError(f"a call that starts with {opening} is malformed or never closed; correct it")
    return _bare(words), read_calls(calls)


def _gemma_json(body: str) -> str:
    return _GEMMA_TOKEN.sub(lambda t: dumps(t[1]) if t[2] is None else dumps(t[2]) + ":", body)


def _marked(text: str) -> Split:
    words, *bodies = _MARKER.split(text)
    bodies = [_MARKER_END.sub("", _bare(body)) for body in bodies]
    # JSON inside single quotes is not escaped, so an apostrophe would end it.
    found = (read_calls(_QUOTED_ARGUMENTS.sub(r"\1\2\3", body)) for body in bodies)
    return words.strip(), tuple(call for calls in found for call in calls)


def _labelled(text: str) -> Split:
    words, calls, at = [], [], 0
    while label := _LABELLED.search(text, at):
        words.append(text[at : label.start()])
        try:
            arguments, at = read_value(text, label.end())
        except InputError:
            at = len(text) if (end := text.find("\n", label.end())) < 0 else end
            arguments = text[label.end() : at]
        calls.append({"name": label[1], "arguments": arguments})
    return "".join([*words, text[at:]]).strip(), read_calls(calls)


def _bare(text: str) -> str:
    return unfenced(_END.sub("", text.strip()).strip())


def _unthought(text: str) -> tuple[str, str]:
    end = thought.end() if (thought := _THOUGHT.match(text)) else 0
    return text[:end].strip(), _bare(text[end:])


def has_arguments(value: Any) -> bool:
    """Whether JSON is plainly calls. An object with only a name could be anything."""
    value = unwrapped(value)
    items = map(unwrapped, value if isinstance(value, list) else [value])
    return all(isinstance(item, dict) and any(key in item for key in ARGUMENT_KEYS) for item in items)


def _whole(text: str) -> tuple[Call, ...]:
    """JSON or Python calls that are the whole reply, if they cannot be meant as anything else."""
    if text.endswith(("}", "]")):
        with suppress(InputError):
            return read_calls(value) if has_arguments(value := read_literal(text)) else ()
    if text.endswith((")", "]")):
        with suppress(InputError):
            calls = read_calls(text)
            if text.startswith("[") or any(
                not key.startswith(POSITIONAL) for c in calls for key in c.arguments
            ):
                return calls
    return ()


def split_written(text: str) -> Split:
    """Only what is a call whichever tools there are. `calls_of_known` decides the rest."""
    if OPENING in text:
        return split_hermes(text)
    if "{" not in text and "(" not in text:
        return text, ()
    if "<start_function_call>" in text:
        return _blocks(_GEMMA, "<start_function_call>", text, _gemma_json)
    if "<function=" in text:
        return _blocks(_TAG, "<function=", text, str)
    if _MARKER.search(text):
        return _marked(text)
    thought, rest = _unthought(text)
    if calls := _whole(rest):
        return thought, calls
    return _labelled(text) if _LABELLED.search(text) else (text, ())


def calls_of_known(text: str, names: Container[str]) -> tuple[Call, ...]:
    """A reply that names a known tool as a call would is that call or a fault, and never "no call"."""
    rest = _unthought(text)[1]
    mentions = (found[found.lastindex or 0].rstrip(".") for found in _MENTION.finditer(rest))
    spellings = (one for word in mentions for one in (word, word.rpartition(".")[2], word.lstrip("/")))
    if (name := next((one for one in spellings if one in names), None)) is None:
        return ()
    with suppress(InputError):
        if calls := read_calls(rest):
            return calls
    raise InputError(
        f'the reply "{rest[:80]}" names the tool {name} as a call would, in no form that is read; write it '
        f'as {name}(argument=5) or under "tool_calls", or reword it if no call is right'
    )


def check_is_words(reply: str) -> None:
    """What looks like a call of any tool, known or not, must not be learned as "no call"."""
    if _CALL_LIKE.search(rest := _unthought(reply)[1][:1000]):
        raise InputError(
            f'the reply "{rest[:80]}" looks like a call, but is none that is read; write it as '
            'tool(argument=5) or under "tool_calls", or reword it if no call is right'
        )


def calls_of_text(text: str) -> tuple[Call, ...] | None:
    """The calls in a text that is said to hold them, or None if it is words or in a model's own form."""
    if (rest := _bare(text)) in ("", "null", "{}"):
        return ()
    if rest.startswith(("{", "[")) and not _MARKER.match(rest):
        return read_calls(rest)
    with suppress(InputError):
        return read_calls(rest)
    return None
