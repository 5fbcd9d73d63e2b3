"""Other people's layouts, each translated to the rows that `readers/rows.py` reads.

To add one, add a module here with these two names:

- `KEYS`: a row is offered to the form if it has one of these keys. With `ANY`, so is each that has no request.
- `translate(row)`: None if the row is not in this form; else the translated row or, for a document of many
  rows, a list of each one's place and the row, or the `InputError` that spoils it.

What a form returns is offered to the forms again, so it must not be in that form any more.
"""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any

from toolkeep.data.reading.readers.rows import EXAMPLE_KEYS
from toolkeep.errors import InputError

Row = dict[str, Any]
Document = list[tuple[str, Row | InputError]]
Translate = Callable[[Row], Row | Document | None]
ANY = "*"


@cache
def _forms() -> list[Any]:
    return [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]


@cache
def _keys() -> frozenset[str]:
    return frozenset(key for form in _forms() for key in form.KEYS)


@cache
def _offered(keys: frozenset[str]) -> list[Translate]:
    return [form.translate for form in _forms() if not keys.isdisjoint(form.KEYS)]


def translated(row: Row) -> Row | Document | None:
    # A row that has a request of its own may keep anything under its other keys.
    own = frozenset([key for key in EXAMPLE_KEYS.intersection(row) if row[key] is not None])
    for translate in _offered(own or _keys().intersection([*row, ANY])):
        if (result := translate(row)) is not None:
            return result
    return None


def without(row: Row, *keys: str) -> Row:
    return {key: value for key, value in row.items() if key not in keys}


def attempt(make: Callable[..., Row], *arguments: Any) -> Row | InputError:
    """A fault in one row of a document does not spoil the others."""
    try:
        return make(*arguments)
    except InputError as error:
        return error
