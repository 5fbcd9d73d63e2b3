"""Read calls in the forms that data sets write them in."""

import re
from typing import Any

from toolkeep.data.reading.literals import STRING, read_literal, read_python_calls, unfenced
from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.limits import MAX_CALLS

_NAME_KEYS = ("name", "tool", "tool_name", "function", "function_name", "intent", "action")
ARGUMENT_KEYS = (
    *("arguments", "parameters", "input", "args", "params", "slots", "action_input"),
    *("tool_arguments", "tool_args", "tool_input", "entities"),
)
_WRAPPER_KEYS = ("function", "function_call", "tool_call", "tool_calls", "function_calls", "calls")
_OTHER_KEYS = (*_NAME_KEYS, "id", "type", "index", "call_id", "status")
OPENING, CLOSING = "<tool_call>", "</tool_call>"
# A closing marker inside a string is part of a value.
_STRING_OR_CLOSING = re.compile(f"{STRING}|({CLOSING})", re.DOTALL)
_JSON_CALLS = re.compile(r"\s*(\[\s*)?\{")


def unwrapped(value: Any) -> Any:
    """The call or calls in an object such as `{"tool_calls": [...]}`, or else the value itself."""
    if isinstance(value, dict):
        for key in _WRAPPER_KEYS:
            if (
                key in value
                and isinstance(value[key], dict | list)
                and (key == "function" or "name" not in value)
            ):
                return value[key]
    return value


def _first(call: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := call.get(key)) is not None:
            return value
    return None


def read_call(value: Any) -> Call:
    match value := unwrapped(value):
        case {"type": "custom", "custom": {"name": str(custom), "input": str(text)}}:  # It takes free text.
            return Call(custom, {"input": text})
    if not isinstance(value, dict) or not isinstance(name := _first(value, _NAME_KEYS), str) or not name:
        raise InputError('a call is an object with a "name" and its "arguments"')
    if (arguments := _first(value, ARGUMENT_KEYS)) is None:
        if stray := [key for key in value if key not in _OTHER_KEYS and value[key] is not None]:
            raise InputError(f'the arguments of {name} belong under "arguments", not "{stray[0]}"')
        arguments = {}
    if isinstance(arguments, str):
        try:
            arguments = read_literal(arguments) if arguments.strip() else {}
        except InputError as error:
            raise InputError(f"the arguments of {name} are {error}") from error
        if isinstance(arguments, str):
            raise InputError(f"the arguments of {name} are encoded as JSON twice; encode them once")
    if not isinstance(arguments, dict):
        raise InputError(f"the arguments of {name} must be an object that maps names to values")
    return Call(name, arguments)


def read_calls(value: Any) -> tuple[Call, ...]:
    """One call or a list of them: as objects, JSON text, Hermes blocks, or `name(argument=1)`."""
    if isinstance(value, str):
        if not (value := unfenced(value)).strip():
            return ()
        if value.lstrip().startswith(OPENING):
            calls = split_hermes(value)[1]
        elif _JSON_CALLS.match(value):
            return read_calls(read_literal(value))
        else:
            calls = read_python_calls(value)
    elif value is None:
        return ()
    else:
        value = unwrapped(value)
        calls = tuple(map(read_call, value if isinstance(value, list) else [value]))
    if len(calls) > MAX_CALLS:
        raise InputError(f"one reply has more than {MAX_CALLS} calls; split the request")
    return calls


def split_hermes(text: str) -> tuple[str, tuple[Call, ...]]:
    """The words outside `<tool_call>` blocks, and the calls inside them."""
    words, bodies, at = [], [], 0
    while (start := text.find(OPENING, at)) >= 0:
        words.append(text[at:start])
        start += len(OPENING)
        end = next((found for found in _STRING_OR_CLOSING.finditer(text, start) if found[1]), None)
        if end is None:
            raise InputError(f"a {OPENING} block is never closed; end it with {CLOSING}")
        body = read_literal(text[start : end.start()])
        bodies += body if isinstance(body, list) else [body]
        at = end.end()
    return "".join([*words, text[at:]]).strip(), read_calls(bodies)
