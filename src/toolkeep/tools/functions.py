"""Python functions as tools: their type hints are the schema, and their docstring the description."""

import asyncio
import importlib
import importlib.util
import inspect
import re
import sys
import typing
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from toolkeep.errors import InputError, ToolkeepError
from toolkeep.tools.definitions import check_tool
from toolkeep.tools.tool import Policy, Tool

_SECTION = re.compile(r"^(?:Args|Arguments|Parameters|Returns|Raises|Examples?):\s*$|^:param ", re.MULTILINE)
_ANNOTATIONS = "__toolkeep_annotations__"

F = TypeVar("F", bound=Callable[..., Any])


def annotate(
    *,
    read_only: bool | None = None,
    destructive: bool | None = None,
    policy: Policy | None = None,
    questions: Mapping[str, str] | None = None,
) -> Callable[[F], F]:
    """A decorator that gives a function what a definition has under `annotations`."""
    given = {
        "readOnlyHint": read_only,
        "destructiveHint": destructive,
        "policy": policy,
        "questions": questions and dict(questions),
    }

    def decorate(function: F) -> F:
        earlier = getattr(function, _ANNOTATIONS, {})
        setattr(function, _ANNOTATIONS, earlier | {key: v for key, v in given.items() if v is not None})
        return function

    return decorate


class _Plain(GenerateJsonSchema):
    """No titles, and no defaults: a call leaves an argument out, and the function fills it in."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


async def _wait(result: Awaitable[Any]) -> Any:
    return await result


class Function:
    """A function under a tool's name."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise InputError(f"{name} is bound to a {type(function).__name__}; bind it to a function")
        self.name, self.function = name, function
        inner = function.func if isinstance(function, partial) else function
        self.annotations: dict[str, Any] = getattr(function, _ANNOTATIONS, getattr(inner, _ANNOTATIONS, {}))

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        try:
            return list(inspect.signature(self.function, eval_str=True).parameters.values())
        except Exception as error:
            raise InputError(f"cannot read the signature of {self.name}: {error}") from error

    @cached_property
    def _named(self) -> dict[str, inspect.Parameter]:
        """Under field names of our own, since pydantic reserves some, such as `schema` and `copy`."""
        named = (p for p in self._parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        return {f"field{number}": parameter for number, parameter in enumerate(named)}

    @cached_property
    def _model(self) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        for key, p in self._named.items():
            hint = typing.Any if p.annotation is p.empty else p.annotation
            fields[key] = Annotated[hint, Field(alias=p.name)], ... if p.default is p.empty else p.default
        try:
            return create_model("Arguments", **fields)
        except Exception as error:
            raise self._no_schema(error) from error

    def _no_schema(self, error: Exception) -> InputError:
        cause = str(error).split(". ")[0]
        return InputError(f"the type hints of {self.name} have no JSON form ({cause}); use plain types")

    def tool(self) -> Tool:
        if untyped := [p.name for p in self._named.values() if p.annotation is p.empty]:
            raise InputError(
                f'{self.name} has no type hint for "{untyped[0]}"; add one, or, if the function is no tool, '
                "start its name with _ or leave it out of __all__"
            )
        model = self._model
        try:
            schema = model.model_json_schema(schema_generator=_Plain)
        except Exception as error:
            raise self._no_schema(error) from error
        del schema["title"]
        if any(p.kind is p.VAR_KEYWORD for p in self._parameters):
            schema["additionalProperties"] = True
        text = inspect.getdoc(self.function) or ""
        for name, part in schema["properties"].items():
            if line := re.search(rf"^(?:[ \t]+|:param ){name}(?: \(.*?\))?: +(.+)", text, re.MULTILINE):
                part.setdefault("description", line[1].strip())
        return check_tool(Tool(self.name, _SECTION.split(text)[0].strip(), schema, self.annotations))

    def run(self, arguments: dict[str, Any]) -> Any:
        """Call it with the types that its hints ask for. The result is a JSON value."""
        try:
            values = self._model.model_validate(arguments)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise InputError(f'the function {self.name} refuses "{where}": {first["msg"]}') from error
        named = {p.name: getattr(values, key) for key, p in self._named.items()}
        positional = [named.pop(p.name) for p in self._parameters if p.kind is p.POSITIONAL_ONLY]
        known = {p.name for p in self._named.values()}
        named |= {name: value for name, value in arguments.items() if name not in known}
        try:
            result = self.function(*positional, **named)
            if inspect.isawaitable(result):
                # In a thread of its own, because the caller's may already run an event loop.
                with ThreadPoolExecutor(1) as pool:
                    result = pool.submit(asyncio.run, _wait(result)).result()
            return to_jsonable_python(result, fallback=str, inf_nan_mode="strings")
        except (Exception, SystemExit) as error:
            raise ToolkeepError(f"the tool {self.name} failed: {type(error).__name__}: {error}") from error


def _import(module: str) -> ModuleType:
    is_file = module.lower().endswith(".py")
    path = Path(module).resolve()
    # As Python itself does for `python file.py` and `python -m name`, but last, to shadow nothing.
    if (folder := str(path.parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    if not is_file:
        return importlib.import_module(module)
    spec = importlib.util.spec_from_file_location(f"_toolkeep_tools_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ImportError("not a Python file")
    sys.modules[spec.name] = loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def load_functions(module: str) -> dict[str, Callable[..., Any]]:
    """The functions in a module's `__all__`, or else the public ones that it defines itself."""
    try:
        with redirect_stdout(sys.stderr):
            loaded = _import(module)
            members = {name: getattr(loaded, name) for name in getattr(loaded, "__all__", ())}
    except (Exception, SystemExit) as error:
        raise InputError(f"{module}: cannot be imported: {type(error).__name__}: {error}") from error
    if not hasattr(loaded, "__all__"):
        members = {
            name: value
            for name, value in vars(loaded).items()
            if not name.startswith("_") and getattr(value, "__module__", None) == loaded.__name__
        }
    functions = {
        name: value for name, value in members.items() if callable(value) and not inspect.isclass(value)
    }
    if not functions:
        raise InputError(
            f"{module}: defines no public function; define the tools there, or list them in __all__"
        )
    return functions
