"""A tool, and the catalog of tools that a version knows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from toolkeep.errors import did_you_mean
from toolkeep.tools import schema
from toolkeep.tools.call import Call
from toolkeep.tools.limits import MAX_VALIDATION_SECONDS

if TYPE_CHECKING:
    from toolkeep.tools.validator import Validator

Policy = Literal["call", "confirm", "fallback"]
"""What a request for a tool gets: the call, the call once the user has said yes, or the fallback model."""

READING_FLOOR, CHANGING_FLOOR = 0.4, 0.7


@dataclass(frozen=True)
class Tool:
    """A name, a description and a JSON Schema for the arguments."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    annotations: dict[str, Any] = field(default_factory=dict)
    """MCP's hints, and beside them `policy` and `questions`. They change nothing that is learned."""

    @property
    def read_only(self) -> bool:
        return self.annotations.get("readOnlyHint") is True and not self.destructive

    @property
    def destructive(self) -> bool:
        """As in MCP, a tool that is said to write is destructive unless it is also said not to be."""
        return bool(self.annotations.get("destructiveHint", self.annotations.get("readOnlyHint") is False))

    @property
    def floor(self) -> float:
        """The confidence that a call of it needs by default. A tool changes things unless it says otherwise."""
        return READING_FLOOR if self.read_only else CHANGING_FLOOR

    @property
    def policy(self) -> Policy:
        policy: Policy = self.annotations.get("policy", "call")
        return policy

    def question(self, argument: str) -> str | None:
        """The user's own wording of the question for a missing argument."""
        wording: str | None = self.annotations.get("questions", {}).get(argument)
        return wording

    def over(self, earlier: "Tool | None") -> "Tool":
        """This definition, with those annotations of an earlier one on which it is silent.

        Most forms have no place for annotations, so leaving one out must not lift it.
        """
        if earlier is None or earlier is self or not earlier.annotations:
            return self
        kept = dict(earlier.annotations)
        if not self.annotations.keys().isdisjoint(hints := ("readOnlyHint", "destructiveHint")):
            kept = {key: value for key, value in kept.items() if key not in hints}  # They speak as a pair.
        if "questions" in kept:
            kept["questions"] = {name: q for name, q in kept["questions"].items() if name in self.properties}
        return replace(self, annotations=kept | self.annotations)

    @cached_property
    def strict_parameters(self) -> schema.Schema:
        """The schema that calls are checked and decoded against."""
        return {"type": "object", **schema.strict(self.parameters)}

    @property
    def properties(self) -> dict[str, Any]:
        """Each argument's schema, in the order in which arguments are written."""
        return dict(self.strict_parameters.get("properties", {}))

    @property
    def required(self) -> list[str]:
        return list(self.parameters.get("required", ()))

    @property
    def closed(self) -> bool:
        return schema.is_closed(self.parameters, top=True)

    @cached_property
    def _validator(self) -> "Validator":
        from toolkeep.tools.validator import Validator

        return Validator(self.strict_parameters)

    def in_order(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return dict(schema.in_order(arguments, self.parameters, self.parameters))

    def problem(self, arguments: dict[str, Any]) -> str | None:
        """Why these arguments are wrong for this tool, or None. It takes bounded time."""
        try:
            error = self._validator.error(arguments)
        except TimeoutError:
            return (
                f"{self.name}: the arguments could not be checked in {MAX_VALIDATION_SECONDS:g} s; "
                "simplify the schema's patterns and alternatives, or make the value smaller"
            )
        except (OverflowError, ValueError, RecursionError):
            return f"{self.name}: a value is too large or too deeply nested to check; make it smaller"
        if error is None:
            return None
        known = self.properties
        if self.closed and (unknown := [name for name in arguments if name not in known]):
            return f'{self.name} has no argument "{unknown[0]}"{did_you_mean(unknown[0], known)}'
        if missing := [name for name in self.required if name not in arguments]:
            return f'{self.name} needs the argument "{missing[0]}"; add it, or make it optional in the schema'
        where = f' argument "{".".join(map(str, error.absolute_path))}"' if error.absolute_path else ""
        return f"{self.name}{where}: {error.message[:300]}; correct the value or the schema"

    def to_openai(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}

    def to_json(self) -> dict[str, Any]:
        """OpenAI's form with the annotations, for a file that toolkeep reads again."""
        annotations = {"annotations": self.annotations} if self.annotations else {}
        return {"type": "function", "function": self.to_openai()["function"] | annotations}


class Catalog(Mapping[str, Tool]):
    """Tools by name. A later tool replaces an earlier one of the same name."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools = {tool.name: tool for tool in tools}

    def __getitem__(self, name: str) -> Tool:
        return self._tools[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)

    def with_tools(self, tools: Iterable[Tool]) -> "Catalog":
        return Catalog([*self.values(), *tools])

    def only(self, names: Iterable[str]) -> "Catalog":
        wanted = set(names)
        return Catalog(tool for tool in self.values() if tool.name in wanted)

    def problem(self, call: Call) -> str | None:
        """Why this call is wrong for this catalog, or None."""
        if call.name not in self:
            hint = did_you_mean(call.name, self)
            return f'unknown tool "{call.name}"{hint}; correct the name, or give the file that defines it'
        return self[call.name].problem(call.arguments)
