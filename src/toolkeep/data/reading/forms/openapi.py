"""An OpenAPI or Swagger description: each operation is a tool, with its path, query and body as arguments."""

import re
from typing import Any

from toolkeep.data.reading.forms import Document, Row, attempt
from toolkeep.errors import InputError
from toolkeep.tools.limits import MAX_REFERENCE_DEPTH
from toolkeep.tools.schema import Schema, resolve
from toolkeep.tools.schema_check import LISTS, MAPS, SINGLES

KEYS = ("openapi", "swagger")
_METHODS = ("get", "put", "post", "delete", "patch", "head", "options", "trace")
_NOT_OF_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue", "content")


def _object(value: Any, what: str) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{what} must be an object")
    return value


class _Operation:
    """A tool's schema must stand alone, so what an operation refers to is copied into its `$defs`."""

    def __init__(self, api: Row) -> None:
        self.api = api
        self.names: dict[str, str] = {}
        self.definitions: Schema = {}

    def target(self, reference: Any) -> Row:
        if not isinstance(reference, str) or not reference.startswith("#"):
            raise InputError(
                f'the $ref "{reference}" is remote and is never fetched; bundle the files into one'
            )
        return _object(resolve(reference, self.api), f'what the $ref "{reference}" points at')

    def followed(self, node: Any, what: str) -> Row:
        for _ in range(MAX_REFERENCE_DEPTH):
            if "$ref" not in _object(node, what):
                return dict(node)
            node = {**self.target(node["$ref"]), **{k: v for k, v in node.items() if k != "$ref"}}
        raise InputError(f"the $refs of {what} form a cycle; remove one")

    def _defined(self, reference: Any) -> str:
        target = self.target(reference)
        if reference not in self.names:
            name = re.sub(r"\W", "_", reference.rpartition("/")[2], flags=re.ASCII)
            while name in self.names.values():
                name += "_"
            self.names[reference] = name
            self.definitions[name] = self.schema(target)
        return f"#/$defs/{self.names[reference]}"

    def schema(self, given: Any) -> Any:
        if isinstance(given, list):
            return [self.schema(item) for item in given]
        if not isinstance(given, dict):
            return given
        out = {key: value for key, value in self._writable(given).items() if not key.startswith("x-")}
        for key, value in out.items():
            if key in MAPS and isinstance(value, dict):
                out[key] = {name: self.schema(part) for name, part in value.items()}
            elif key in LISTS + SINGLES:
                out[key] = self.schema(value)
            elif key == "$ref":
                out[key] = self._defined(value)
        for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(out.get(flag), bool) and out.pop(flag) and bound in out:
                out[flag] = out.pop(bound)
        return {**out, "type": "string"} if out.get("type") == "file" else out

    @staticmethod
    def _writable(schema: Row) -> Row:
        """A property that is `readOnly` comes only in responses."""
        listed, required = schema.get("properties"), schema.get("required")
        if not isinstance(listed, dict):
            return schema
        hidden = [name for name, part in listed.items() if isinstance(part, dict) and part.get("readOnly")]
        out = {**schema, "properties": {name: part for name, part in listed.items() if name not in hidden}}
        return out | (
            {"required": [n for n in required if n not in hidden]} if isinstance(required, list) else {}
        )

    def fields(self, body: Any) -> tuple[Schema, list[Any]] | None:
        """The properties of a body and those that it requires, if it is a plain object or an `allOf` of such."""
        body = self._writable(self.followed(body, "a body's schema"))
        if any(body.get(key) for key in ("oneOf", "anyOf", "additionalProperties")):
            return None
        listed, required, parts = body.get("properties", {}), body.get("required", []), body.get("allOf", [])
        if not (isinstance(listed, dict) and isinstance(required, list) and isinstance(parts, list)):
            return None
        for part in map(self.fields, parts):
            if part is None:
                return None
            listed, required = {**part[0], **listed}, [*part[1], *required]
        return (listed, required) if listed or required else None

    def parameters(self, listed: list[Any], body: Any) -> Schema:
        # An operation's own parameter replaces its path's.
        given = [self.followed(one, "a parameter") for one in listed]
        properties, required = {}, []
        for (name, place), one in {(str(p.get("name")), str(p.get("in"))): p for p in given}.items():
            if place == "body":
                body = one
            elif place in ("path", "query", "formData"):
                if name in properties:
                    raise InputError(f'two of its parameters are named "{name}"; rename one')
                schema = _schema_of(one) or {k: v for k, v in one.items() if k not in _NOT_OF_SCHEMA}
                properties[name] = schema | {key: one[key] for key in ("description",) if key in one}
                required += [name] * (place == "path" or one.get("required") is True)
            elif place not in ("header", "cookie"):
                raise InputError(
                    f'the parameter "{name}" is "in": "{place}"; write path, query, header or cookie'
                )
        if body is not None and (sent := _schema_of(body := self.followed(body, "the request's body"))):
            fields = self.fields(sent)
            if not fields or not fields[0].keys().isdisjoint(properties):
                if "body" in properties:
                    raise InputError('a parameter is named "body", as its body would be; rename it')
                fields = {"body": sent}, ["body"] * (body.get("required") is True)
            properties, required = properties | fields[0], required + fields[1]
        whole: Schema = {"type": "object", "properties": {n: self.schema(p) for n, p in properties.items()}}
        whole |= {"required": list(dict.fromkeys(map(str, required)))} if required else {}
        return whole | ({"$defs": self.definitions} if self.definitions else {})


def _schema_of(holder: Row) -> Row | None:
    if content := _object(holder.get("content") or {}, '"content"'):
        kind = next((kind for kind in content if "json" in kind), next(iter(content)))
        holder = _object(content[kind] or {}, f'"{kind}"')
    return _object(holder["schema"], "a schema") if holder.get("schema") else None


def _tool(api: Row, path: str, item: Row, method: str) -> Row:
    operation = _object(item[method], "an operation")
    lists = item.get("parameters") or [], operation.get("parameters") or []
    if not all(isinstance(listed, list) for listed in lists):
        raise InputError('"parameters" must be a list')
    name = operation.get("operationId") or "_".join([method, *re.findall(r"\w+", path)])
    return {
        "name": re.sub(r"[\s()]+", "_", str(name)),
        "description": operation.get("summary") or operation.get("description") or "",
        "parameters": _Operation(api).parameters([*lists[0], *lists[1]], operation.get("requestBody")),
    }


def translate(row: Row) -> Document | None:
    if not isinstance(paths := row.get("paths"), dict):
        return None
    items = {
        path: _Operation(row).followed(paths[path] or {}, path) for path in paths if path.startswith("/")
    }
    return [
        (f"{method.upper()} {path}", attempt(_tool, row, path, item, method))
        for path, item in items.items()
        for method in item
        if method in _METHODS
    ]
