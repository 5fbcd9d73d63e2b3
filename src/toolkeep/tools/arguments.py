"""One argument at a time: what its schema allows, and which of a call's arguments fall short."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from toolkeep.tools.call import Call
from toolkeep.tools.schema import Schema, forms, resolve, types
from toolkeep.tools.tool import Tool


@dataclass(frozen=True)
class Allowed:
    """What one value, or one item of a list, may be, through all its references and alternatives."""

    forms: tuple[Schema, ...]

    @classmethod
    def of(cls, tool: Tool, argument: str) -> "Allowed":
        """`argument` may name the field of an object, as `address.city` does."""
        schema = tool.parameters.get("properties", {}).get(argument)
        if schema is None and "." in argument:
            outer, _, field = argument.rpartition(".")
            schema = cls.of(tool, outer).fields.get(field)
        own = forms(schema, tool.parameters)
        return cls((*own, *(item for form in own for item in forms(form.get("items"), tool.parameters))))

    @property
    def types(self) -> set[str]:
        return types(self.forms)

    @property
    def fields(self) -> dict[str, Any]:
        return {name: field for form in self.forms for name, field in form.get("properties", {}).items()}

    @property
    def enum(self) -> list[Any]:
        fixed = [form["const"] for form in self.forms if "const" in form]
        return [value for form in self.forms for value in form.get("enum", ())] + fixed


def with_defaults(call: Call, tool: Tool) -> Call:
    """Fill each absent, required argument with its const, its default or null, where the schema has one."""
    filled = {}
    for name in tool.required:
        if name not in call.arguments:
            own = _given_by(tool.parameters.get("properties", {}).get(name), tool.parameters)
            if fitting := [value for value in own if _fits(tool, name, value)]:
                filled[name] = deepcopy(fitting[0])
    return with_nulls(Call(call.name, call.arguments | filled), tool)


def _given_by(schema: Any, root: Schema) -> list[Any]:
    """The const of one alternative among several is a choice, so `anyOf` and `oneOf` are not followed."""
    if not isinstance(schema, dict):
        return []
    parts = [*schema.get("allOf", ()), *([resolve(schema["$ref"], root)] if "$ref" in schema else ())]
    own = [schema[key] for key in ("const", "default") if key in schema]
    return own + [value for part in parts for value in _given_by(part, root)]


def with_nulls(call: Call, tool: Tool) -> Call:
    """A strict tool lists every argument as required, and takes null for one that was not given."""
    absent = [name for name in tool.required if name not in call.arguments]
    return Call(call.name, call.arguments | {name: None for name in absent if _fits(tool, name, None)})


def unmet(call: Call, tool: Tool) -> tuple[str, ...]:
    """The arguments to ask for: required ones that are absent, and given ones that break the schema."""
    absent = [name for name in tool.required if name not in call.arguments]
    given = {name: value for name, value in call.arguments.items() if name in tool.properties}
    return (*absent, *(name for name, value in given.items() if not _fits(tool, name, value)))


def _fits(tool: Tool, name: str, value: Any) -> bool:
    kept: Schema = {
        key: tool.parameters[key] for key in ("properties", "$defs", "definitions") if key in tool.parameters
    }
    return Tool(tool.name, parameters=kept).problem({name: value}) is None
