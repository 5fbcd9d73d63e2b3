"""Check an example against a catalog, after undoing what its file format did to the arguments."""

from dataclasses import replace
from typing import Any, get_args

from toolkeep.data.example import Example, Role, Turn
from toolkeep.data.reading.literals import POSITIONAL
from toolkeep.data.reading.messages import check_length
from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import check_value
from toolkeep.tools.limits import MAX_CALLS
from toolkeep.tools.schema import Schema, forms, resolve, types
from toolkeep.tools.tool import Catalog, Tool

_ROLES = get_args(Role)


def _allows_null(schema: Any, root: Schema) -> bool:
    if not isinstance(schema, dict):
        return schema is not False
    return (
        "null" in schema.get("type", "null")
        and (None in schema.get("enum", [None]) or isinstance(schema.get("type"), list))
        and schema.get("const") is None
        and ("$ref" not in schema or _allows_null(resolve(schema["$ref"], root), root))
        and all(_allows_null(part, root) for part in schema.get("allOf", ()))
        and all(any(_allows_null(p, root) for p in schema.get(key, [True])) for key in ("anyOf", "oneOf"))
    )


def _unpadded(value: Any, schemas: list[Any], root: Schema) -> Any:
    """Arrow gives each call every other call's arguments as nulls, and turns 5 into 5.0 beside a 2.5."""
    if not isinstance(value, dict | list | float):
        return value
    # Each form once, or the alternatives of a recursive schema would multiply at every level.
    distinct = {id(schema): schema for schema in schemas}.values()
    found = list({id(form): form for schema in distinct for form in forms(schema, root)}.values())
    if isinstance(value, float):
        named = types(found)
        whole = value.is_integer() and abs(value) < 2**53 and "integer" in named and "number" not in named
        return int(value) if whole else value
    if isinstance(value, list):
        return [_unpadded(item, [form.get("items") for form in found], root) for item in value]
    listing = [form for form in found if form.get("properties") or form is root]
    kept = {}
    for name, item in value.items():
        own = [form["properties"][name] for form in found if name in form.get("properties", ())]
        own = own or [form["additionalProperties"] for form in found if "additionalProperties" in form]
        if item is not None:
            kept[name] = _unpadded(item, own, root)
        elif any(_allows_null(s, root) for s in own) or not (own or listing):
            kept[name] = None
    return kept


def _named(call: Call, tool: Tool | None) -> dict[str, Any]:
    if tool is None:
        raise InputError(f"{call.name} has arguments without names; name them, or give the tool's definition")
    order, named = list(tool.properties), {}
    for number, (key, value) in enumerate(call.arguments.items()):
        if key.startswith(POSITIONAL):
            if number >= len(order):
                raise InputError(f"{call.name} has no argument number {number + 1}; it takes {order}")
            key = order[number]
        if key in named:
            raise InputError(f'{call.name} is given "{key}" twice')
        named[key] = value
    return named


def _call(call: Call, catalog: Catalog | None) -> Call:
    if not isinstance(call, Call) or not isinstance(call.name, str) or not isinstance(call.arguments, dict):
        raise InputError("a call must be a Call, with a name and a dict of arguments")
    check_value(call.name)
    check_value(arguments := call.arguments)
    tool = None if catalog is None else catalog.get(call.name)
    if POSITIONAL + "0" in arguments and (tool or catalog is None):
        call = Call(call.name, arguments := _named(call, tool))
    try:
        if tool and not all(isinstance(value, str | int) for value in arguments.values()):
            call = Call(call.name, _unpadded(arguments, [tool.parameters], tool.parameters))
        problem = None if catalog is None else catalog.problem(call)
    except (RecursionError, OverflowError) as error:
        raise InputError(f"the arguments of {call.name} are too deep or too large to check") from error
    if problem:
        raise InputError(problem)
    return call


def _calls(calls: tuple[Call, ...], catalog: Catalog | None) -> tuple[Call, ...]:
    if len(calls) > MAX_CALLS:
        raise InputError(f"one reply has more than {MAX_CALLS} calls; split the request")
    checked = tuple(_call(call, catalog) for call in calls)
    return calls if all(new is old for new, old in zip(checked, calls, strict=True)) else checked


def _text(text: object, role: Role) -> None:
    if not isinstance(text, str):
        raise InputError(f"the {role}'s message must be text, not {type(text).__name__}")
    check_length(text, role)
    check_value(text)


def _turn(turn: Turn, catalog: Catalog | None) -> Turn:
    if not isinstance(turn, Turn) or turn.role not in _ROLES or (turn.calls and turn.role != "assistant"):
        raise InputError(
            f"a turn must be a Turn with one of the roles {_ROLES}; only the assistant's has calls"
        )
    _text(turn.content, turn.role)
    return Turn(turn.role, turn.content, _calls(tuple(turn.calls), catalog)) if turn.calls else turn


def validated(example: Example, catalog: Catalog | None) -> Example:
    """The example as it is trained on, or `InputError`. Without a catalog, calls are taken as they are."""
    _text(example.request, "user")
    _text(example.answer or "", "assistant")
    if not example.request.strip():
        raise InputError("the request is empty; write it, or remove the row")
    calls = _calls(example.calls, catalog)
    if calls is example.calls and not example.history and not example.steps:
        return example
    history = tuple(_turn(turn, catalog) for turn in example.history)
    steps = tuple(_turn(turn, catalog) for turn in example.steps)
    if any(turn.role == "user" for turn in steps):
        raise InputError("steps hold only calls and their results; put earlier requests in the history")
    return replace(example, calls=calls, history=history, steps=steps)
