import datetime
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.running import open_runner
from toolkeep.tools.tool import Catalog


class Guest(BaseModel):
    name: str
    title: str = ""


def book(
    day: datetime.date,
    /,
    guests: list[Guest],
    schema: Literal["a", "b"] = "a",
    *,
    nights: Annotated[int, Field(ge=1)] = 1,
):
    """Book a room.

    Args:
        day: The first night.
    """
    return {"until": day + datetime.timedelta(nights), "who": guests[0].name, "schema": schema}


def test_hints_give_the_schema_and_the_types_that_arrive():
    with open_runner(functions={"book": book}) as runner:
        (tool,) = runner.tools()
        assert (tool.description, tool.required) == ("Book a room.", ["day", "guests"])
        assert tool.properties["day"] == {
            "type": "string",
            "format": "date",
            "description": "The first night.",
        }
        arguments = {"day": "2030-01-31", "guests": [{"name": "A"}]}
        assert tool.problem(arguments | {"nights": 0}) and tool.problem(arguments | {"schema": "c"})
        result = runner.run(Call("book", arguments), Catalog([tool]))
        assert result == {"until": "2030-02-01", "who": "A", "schema": "a"}
        with pytest.raises(InputError, match='argument "day"'):
            runner.run(Call("book", arguments | {"day": "soon"}), Catalog([tool]))


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("from os import getcwd\ndef a(): ...\nasync def b(): ...\ndef _c(): ...\nclass D: ...", ["a", "b"]),
        ("__all__ = ['b']\ndef a(): ...\ndef b(): ...", ["b"]),
    ],
)
def test_only_a_modules_own_public_functions_are_bound(tmp_path, source, names):
    (path := tmp_path / "mine.py").write_text(source)
    with open_runner(module=str(path)) as runner:
        assert [tool.name for tool in runner.tools()] == names


def test_a_dotted_name_is_found_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "my_package").mkdir()
    (tmp_path / "my_package/clock.py").write_text("def now(zone: 'str'): ...")
    monkeypatch.chdir(tmp_path)
    with open_runner(module="my_package.clock") as runner:
        assert runner.tools()[0].properties == {"zone": {"type": "string"}}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def f(x): ...", 'no type hint for "x"'),
        ("class A: ...\ndef f(x: A): ...", "no JSON form"),
        ("def f(x: 'Gone'): ...", "Gone"),
        ("def f(:", "SyntaxError"),
        ("x = 1", "no public function"),
    ],
)
def test_faulty_modules(tmp_path, source, cause):
    (path := tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=cause), open_runner(module=str(path)) as runner:
        runner.tools()
