"""The file that `toolkeep examples --templates` reads: TOML, or the same as JSON."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from toolkeep.data.reading.readers.text import open_text
from toolkeep.errors import InputError
from toolkeep.tools.json_text import check_value, loads

MAX_ROWS = 1_000_000

Texts = Annotated[list[str], Field(min_length=1)]
Count = Annotated[int, Field(ge=0, le=MAX_ROWS)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Span(_Section):
    """The whole numbers from one to another, both included."""

    first: int = Field(alias="from")
    last: int = Field(alias="to")

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not 0 <= self.last - self.first < MAX_ROWS:
            raise ValueError(f'"to" must be at least "from", and less than {MAX_ROWS:,} above it')
        return self


class Pattern(_Section):
    """Random text: `#` is a digit, and `?` a capital letter."""

    pattern: str | Texts
    count: Annotated[int, Field(ge=1, le=MAX_ROWS)] = 1000


class Exchange(_Section):
    requests: Texts
    """The wordings, of which each row takes one."""
    call: str = ""
    """As in a spreadsheet's cell. Empty for no call."""
    reply: str = ""


class Template(Exchange):
    name: str = ""
    history: list[Exchange] = []
    count: Count | None = None
    test_count: Count | None = None
    test_requests: Texts | None = None
    """Wordings that only test rows use."""


class TemplateFile(_Section):
    values: dict[str, Any] = {}
    templates: Annotated[list[Template], Field(min_length=1)]


def explain(error: ValidationError) -> str:
    first = error.errors()[0]
    where = " ".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
    return f"{where}: {first['msg']}; docs/examples.md describes the form".removeprefix(": ")


def read_templates(path: Path) -> TemplateFile:
    try:
        with open_text(path) as file:
            text = file.read()
        content = loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
        check_value(content)
        return TemplateFile.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except (InputError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
