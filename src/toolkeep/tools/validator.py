"""JSON Schema validation in bounded time, whoever wrote the schema.

The library does the work. Replaced here are the keywords whose time a schema or a value could make
exponential or quadratic: those that match patterns, `$ref` and `uniqueItems`. `properties` has a
short cut. `multipleOf` counts in decimals, and `format` is checked.
"""

import math
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any
from weakref import WeakSet

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from toolkeep.tools.formats import breaks_format
from toolkeep.tools.json_text import canonical
from toolkeep.tools.limits import MAX_VALIDATION_SECONDS
from toolkeep.tools.schema import Schema, resolve

_UNTIMED_STEPS = 50
"""An ordinary call ends within these, so that a pause of the garbage collector cannot fail it."""

_PLAIN = {"type", "description", "title", "default", "examples"}
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}

Errors = Iterator[ValidationError]


@dataclass(slots=True)
class _Run:
    """The check of one value."""

    root: Schema
    parts: dict[int, Any]
    """A validator for each subschema. They are kept between runs, as making one takes longer than using it."""
    verdicts: dict[tuple[str, int], str | None] = field(default_factory=dict)
    steps: int = 0
    deadline: float = 0
    matching: float = 0

    def step(self) -> None:
        self.steps += 1
        if self.steps == _UNTIMED_STEPS:
            self.deadline = time.thread_time() + MAX_VALIDATION_SECONDS
        elif self.steps > _UNTIMED_STEPS and time.thread_time() > self.deadline:
            raise TimeoutError


_run: ContextVar[_Run] = ContextVar("run")
_runaways = WeakSet[Any]()
"""Patterns that have used up the time once. An answer checks many values, and must not wait as long for each."""


def _matches(pattern: str, text: str) -> bool:
    from toolkeep.tools.patterns import compiled

    run = _run.get()
    run.step()
    if (left := MAX_VALIDATION_SECONDS - run.matching) <= 0:
        raise TimeoutError
    start, matcher = time.thread_time(), compiled(pattern)
    try:
        found = matcher.search(text, timeout=left / 100 if matcher in _runaways else left, concurrent=True)
    except TimeoutError:
        _runaways.add(matcher)
        raise
    run.matching += time.thread_time() - start
    return found is not None


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _format(validator: Any, name: Any, value: Any, schema: Schema) -> Errors:
    if problem := breaks_format(value, name):
        yield ValidationError(problem)


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Errors:
    """As floats, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and _decimal(value) % _decimal(step):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _decimal(number: float) -> Fraction:
    return Fraction(repr(number)) if isinstance(number, float) and math.isfinite(number) else Fraction(number)


def _properties(validator: Any, listed: Schema, value: Any, schema: Schema) -> Errors:
    for name, item in value.items() if isinstance(value, dict) else ():
        if (part := listed.get(name)) is None:
            continue
        # Most arguments ask only for a type, and entering their schema would be most of the time.
        plain = isinstance(part, dict) and part.keys() <= _PLAIN
        if not (plain and part.get("type") == _TYPES.get(type(item), "")):
            yield from validator.descend(item, part, path=name, schema_path=name)


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> Errors:
    for name in value if isinstance(value, dict) else ():
        for pattern, part in patterns.items():
            if _matches(pattern, name):
                yield from validator.descend(value[name], part, path=name)


def _unlisted(value: dict[str, Any], schema: Schema) -> list[str]:
    listed, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    return [name for name in value if name not in listed and not any(_matches(p, name) for p in patterns)]


def _others(validator: Any, rule: Any, value: dict[str, Any], names: list[str]) -> Errors:
    for name in names:
        if rule is False:
            yield ValidationError(f"{name!r} is not among the allowed properties")
        else:
            yield from validator.descend(value[name], rule, path=name)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Schema) -> Errors:
    if isinstance(value, dict):
        yield from _others(validator, rule, value, _unlisted(value, schema))


def _unevaluated(validator: Any, value: dict[str, Any], schema: Schema) -> set[str]:
    """The names that neither this schema covers, nor any part of it that the value meets."""

    def met(part: Any) -> bool:
        return bool(validator.evolve(schema=part).is_valid(value))

    parts = [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ())]
    parts += [part for name, part in schema.get("dependentSchemas", {}).items() if name in value]
    if "$ref" in schema:
        parts.append(resolve(schema["$ref"], _run.get().root))
    if "if" in schema:
        parts += [schema["if"], schema.get("then" if met(schema["if"]) else "else")]
    names = set() if "additionalProperties" in schema else set(_unlisted(value, schema))
    for part in parts:
        if names and isinstance(part, dict) and met(part):
            names &= set() if "unevaluatedProperties" in part else _unevaluated(validator, value, part)
    return names


def _unevaluated_properties(validator: Any, rule: Any, value: Any, schema: Schema) -> Errors:
    if isinstance(value, dict):
        yield from _others(validator, rule, value, sorted(_unevaluated(validator, value, schema)))


def _unique_items(validator: Any, unique: bool, value: Any, schema: Schema) -> Errors:
    if unique and isinstance(value, list) and len(set(map(canonical, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _reference(validator: Any, reference: str, value: Any, schema: Schema) -> Errors:
    """Each alternative of a recursive schema asks about the same values, which are judged only once."""
    verdicts, key = _run.get().verdicts, (reference, id(value))
    if key not in verdicts:
        error = next(Draft202012Validator.VALIDATORS["$ref"](validator, reference, value, schema), None)
        verdicts[key] = error and error.message
        if error:
            yield error
    elif message := verdicts[key]:
        yield ValidationError(message)


_KEYWORDS = {
    "properties": _properties,
    "pattern": _pattern,
    "format": _format,
    "multipleOf": _multiple_of,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": _unevaluated_properties,
    "uniqueItems": _unique_items,
    "$ref": _reference,
}


def _evolve(validator: Any, *, schema: Any, **changes: Any) -> Any:
    """The library calls this on entering any subschema. Its own would let `$schema` pick an unbounded class."""
    run = _run.get()
    run.step()
    if (part := run.parts.get(id(schema))) is None:
        resolver = changes.get("_resolver", validator._resolver)
        part = run.parts[id(schema)] = type(validator)(schema, _resolver=resolver)
    return part


@cache
def _bounded(draft: Any) -> Any:
    own = {name: check for name, check in _KEYWORDS.items() if name in draft.VALIDATORS}
    kind = validators.extend(draft, own)  # type: ignore[no-untyped-call]
    kind.evolve = _evolve
    return kind


class Validator:
    def __init__(self, schema: Schema) -> None:
        kind = _bounded(validators.validator_for(schema, default=Draft202012Validator))
        # An empty registry, so that a remote $ref is never fetched.
        self._whole = kind(schema, registry=Registry())
        self._parts: dict[int, Any] = {}

    def error(self, value: Any) -> ValidationError | None:
        """What is most likely wrong with the value. Raises `TimeoutError` rather than run on."""
        token = _run.set(_Run(self._whole.schema, self._parts))
        try:
            errors = list(islice(self._whole.iter_errors(value), 100))
        finally:
            _run.reset(token)
        return best_match(errors) if errors else None
