import asyncio
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from toolkeep import Answer, Caller
from toolkeep.cli.main import app
from toolkeep.errors import Declined, InputError, ToolkeepError
from toolkeep.tools.call import Call
from toolkeep.tools.functions import load_functions
from toolkeep.tools.running import open_runner
from toolkeep.tools.tool import Catalog, Tool

CATALOG = Catalog([Tool("invert", parameters={"properties": {"n": {"type": "integer"}}, "required": ["n"]})])


def run(arguments, **bound):
    with open_runner(**bound) as runner:
        return runner.run(Call("invert", arguments), CATALOG)


def test_arguments_are_checked_before_anything_runs():
    seen = []
    with pytest.raises(InputError, match="integer"):
        run({"n": "4"}, functions={"invert": lambda n: seen.append(n)})
    assert not seen


def test_a_tool_that_raises_is_named():
    with pytest.raises(ToolkeepError, match="invert failed: ZeroDivisionError") as raised:
        run({"n": 0}, functions={"invert": lambda n: 1 / n})
    assert raised.value.exit_status == 1


@pytest.mark.parametrize("annotations", [{"destructiveHint": True}, {"policy": "confirm"}])
@pytest.mark.parametrize(
    ("confirm", "error"),
    [(None, InputError), (lambda _: False, Declined), (lambda _: "no", InputError), (lambda _: True, None)],
)
def test_no_call_of_a_request_runs_until_each_has_its_yes(annotations, confirm, error):
    ran, catalog = [], Catalog([Tool("look"), Tool("wipe", annotations=annotations)])
    functions = {"look": lambda: ran.append("look"), "wipe": lambda: ran.append("wipe")}
    outcome = pytest.raises(error) if error else nullcontext()
    with outcome, open_runner(functions=functions, confirm=confirm) as runner:
        runner.run_all([Call("look"), Call("wipe")], catalog)
    assert ran == ([] if error else ["look", "wipe"])


def test_a_destructive_tool_needs_a_yes_from_python_and_the_command_line(tagged, tmp_path, monkeypatch):
    (module := tmp_path / "lamps.py").write_text(
        "import toolkeep\n@toolkeep.annotate(destructive=True)\ndef lamp(room: str):\n    return 'lit'"
    )
    monkeypatch.setattr(Caller, "call", lambda *_, **__: Answer((Call("lamp", {"room": "attic"}),), 1.0))
    line = ["call", str(tagged), "light the attic", "--run", "--module", str(module)]
    assert "add --yes" in str(CliRunner().invoke(app, line, input="y\n").exception)
    assert '= "lit"' in CliRunner().invoke(app, [*line, "--yes"]).stdout
    functions = load_functions(str(module))
    with pytest.raises(InputError, match="confirm="):
        Caller(tagged).run("light the attic", functions)
    assert Caller(tagged).run("light the attic", functions, confirm=lambda call: call.name == "lamp") == [
        "lit"
    ]


def test_an_unbound_tool():
    with pytest.raises(InputError, match="nothing is bound to run invert"):
        run({"n": 4})


def test_an_async_tool_runs_inside_a_running_loop():
    async def invert(n: int):
        return 1 / n

    async def caller():
        return run({"n": 4}, functions={"invert": invert})

    assert asyncio.run(caller()) == 0.25


def test_what_a_module_prints_stays_off_standard_output(tmp_path, capsys):
    (path := tmp_path / "loud.py").write_text(
        "print('a')\ndef invert(n: int):\n    print('b')\n    return 1 / n"
    )
    assert run({"n": 2}, module=str(path)) == 0.5
    assert capsys.readouterr() == ("", "a\nb\n")
