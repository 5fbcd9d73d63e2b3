import asyncio

import pytest

from toolkeep.errors import InputError, ToolkeepError
from toolkeep.tools.call import Call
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
