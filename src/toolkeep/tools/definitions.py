"""Read tool definitions: OpenAI chat and Responses, Anthropic, Gemini, Bedrock, MCP, BFCL and xLAM."""

from difflib import get_close_matches
from typing import Any, get_args

from toolkeep.errors import InputError, did_you_mean
from toolkeep.tools.dialects import to_json_schema
from toolkeep.tools.json_text import check_value, loads
from toolkeep.tools.limits import MAX_NAME_CHARACTERS, MAX_TOOLS
from toolkeep.tools.schema_check import check_schema
from toolkeep.tools.tool import Policy, Tool

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations")
WRAPPER_KEYS = ("function", "toolSpec")
_BESIDE = ("required", "annotations", "policy", "questions")
"""What people also write outside a wrapper."""
ENVELOPE_KEYS = ("result", "toolConfig")
_OTHER_KEYS = {
    *("name", "description", "type", "title", "strict", "annotations", "icons", "execution", "_meta"),
    *("outputSchema", "output_schema", "response", "returns", "return", "cache_control", "defer_loading"),
}
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_ANNOTATIONS = (*_HINTS, "title", "policy", "questions")
_SPELLINGS = {key.lower(): key for key in _ANNOTATIONS}


def check_name(name: object) -> str:
    if not isinstance(name, str) or not name:
        raise InputError('a tool needs a "name"')
    if len(name) > MAX_NAME_CHARACTERS:
        raise InputError(f"the name {name[:40]!r}... is over {MAX_NAME_CHARACTERS} characters; shorten it")
    if not name.isprintable() or any(character in " ()" for character in name):
        raise InputError(f"the name {name!r} has a space, a parenthesis or a control character; use _ . or -")
    return name


def _check_annotations(tool: Tool) -> None:
    if not isinstance(annotations := tool.annotations, dict):
        raise InputError('its "annotations" must be an object')
    check_value(annotations)
    for key, value in annotations.items():
        # Servers add keys of their own, but a misspelled one of these would lift a safeguard in silence.
        if key not in _ANNOTATIONS and (near := get_close_matches(key, _ANNOTATIONS, 1, 0.8)):
            raise InputError(f'unknown annotation "{key}"; write "{near[0]}"')
        if key in _HINTS and not isinstance(value, bool):
            raise InputError(f'the annotation "{key}" must be true or false')
    if tool.policy not in get_args(Policy):
        raise InputError(f'its policy is {tool.policy!r}; give "call", "confirm" or "fallback"')
    questions = annotations.get("questions", {})
    if not isinstance(questions, dict) or not all(isinstance(q, str) and q for q in questions.values()):
        raise InputError('its "questions" must give a text for each argument, as in {"minutes": "How long?"}')
    if stray := [name for name in questions if name not in tool.properties]:
        hint = did_you_mean(stray[0], tool.properties)
        raise InputError(f'it has a question for "{stray[0]}", which is not among its arguments{hint}')


def check_tool(tool: Tool) -> Tool:
    """The tool itself, if calls can be checked against it and written for it."""
    check_name(tool.name)
    try:
        if not isinstance(tool.description, str) or not isinstance(tool.parameters, dict):
            raise InputError("its description must be text, and its parameters an object")
        check_value(tool.description)
        check_value(tool.parameters)
        check_schema(tool.parameters)
        _check_annotations(tool)
        if tool.closed and (lost := [name for name in tool.required if name not in tool.properties]):
            hint = did_you_mean(lost[0], tool.properties)
            raise InputError(f'"{lost[0]}" is required but is not among its properties{hint}')
    except InputError as error:
        raise InputError(f"tool {tool.name}: {error}") from error
    return tool


def is_schema(value: Any) -> bool:
    """Whether this describes arguments, rather than gives them."""
    if not isinstance(value, dict) or not value:
        return False
    return isinstance(value.get("properties"), dict) or all(
        isinstance(part, dict) and "type" in part for part in value.values()
    )


def _parameters(definition: dict[str, Any]) -> Any:
    parameters = next((definition[key] for key in SCHEMA_KEYS if definition.get(key) is not None), None)
    if parameters is None and is_schema(definition.get("arguments")):
        parameters = definition["arguments"]
    if parameters is None:
        # A misspelled key would otherwise make a tool without arguments.
        for key, value in definition.items():
            if key not in _OTHER_KEYS and value and isinstance(value, dict | list):
                raise InputError(f'its schema belongs under "parameters", not "{key}"')
    if "inputSchema" in definition and isinstance(parameters, dict) and list(parameters) == ["json"]:
        parameters = parameters["json"]  # Bedrock's wrapper.
    if isinstance(parameters, str):
        parameters = loads(parameters)
    check_value(parameters)
    if not parameters or isinstance(parameters, dict):
        beside = definition.get("required")
        parameters = to_json_schema(parameters or {}, beside if isinstance(beside, list) else None)
    return parameters


def read_annotations(definition: dict[str, Any]) -> Any:
    for key in ("readOnlyHint", "destructiveHint", "policy", "questions"):
        if definition.get(key) is not None:
            raise InputError(f'"{key}" belongs under "annotations"; move it there')
    if not isinstance(given := definition.get("annotations") or {}, dict):
        return given
    # The Python SDK of MCP writes read_only_hint, and null for what is not said.
    return {_SPELLINGS.get(str(k).replace("_", "").lower(), k): v for k, v in given.items() if v is not None}


def read_tool(definition: Any) -> Tool:
    """One definition, in any of the forms."""
    if isinstance(definition, str):
        definition = loads(definition)
    if not isinstance(definition, dict):
        raise InputError('a tool is an object with a "name" and its "parameters"')
    for key in WRAPPER_KEYS:
        if isinstance(definition.get(key), dict):
            definition = {beside: definition.get(beside) for beside in _BESIDE} | definition[key]
    if "name" not in definition and definition.get("type") not in (None, "function"):
        raise InputError(f"a tool of type {definition['type']!r} has no schema to learn; remove it")
    name = check_name(definition.get("name"))
    try:
        annotations, parameters = read_annotations(definition), _parameters(definition)
    except InputError as error:
        raise InputError(f"tool {name}: {error}") from error
    return check_tool(Tool(name, definition.get("description") or "", parameters, annotations))


def _group(entry: Any) -> list[Any]:
    """Gemini lists its tools in groups, and Bedrock puts marks for its cache between them."""
    match entry:
        case {"functionDeclarations": list(group)} | {"function_declarations": list(group)}:
            return group
        case {"cachePoint": dict()}:
            return []
    return [entry]


def listed_tools(value: Any) -> list[Any]:
    """The definitions in a list, in JSON text, or in an MCP `tools/list` result."""
    if isinstance(value, str):
        value = loads(value) if value.strip() else []
    for key in ENVELOPE_KEYS:
        if isinstance(value, dict) and isinstance(value.get(key), dict) and not value.get("tools"):
            value = value[key]
    if isinstance(value, dict):
        if value.get("nextCursor") is not None:
            raise InputError(
                'this is one page of a longer tool list (it has "nextCursor"); read the whole list with '
                '--mcp, or remove "nextCursor" to use this page alone'
            )
        value = value.get("tools", value.get("functions", [value]))
    if not isinstance(value, list):
        raise InputError('"tools" must be a list of tool definitions')
    definitions = [definition for entry in value for definition in _group(entry)]
    check_count(len(definitions))
    return definitions


def check_count(tools: int) -> None:
    if tools > MAX_TOOLS:
        raise InputError(f"more than {MAX_TOOLS:,} tools; give only those that the model should learn")
