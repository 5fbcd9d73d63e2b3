"""The store's commands, as a user types them."""

import io
import json
import logging
import subprocess
import sys
from types import SimpleNamespace

import pytest
import tiny

from toolkeep import Call, Example
from toolkeep.cli.main import main

FAST = "--set=recipe.learning_rate=3e-3"
TOOLS = '''
def lamp(room: str) -> str:
    """Works the lamp."""
    return room + " is lit"
'''


@pytest.fixture
def toolkeep(monkeypatch, capsys):
    log = logging.getLogger("toolkeep")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, name, getattr(log, name))

    def run(*arguments, stdin=b"", terminal=False):
        monkeypatch.setattr(sys, "argv", ["toolkeep", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        monkeypatch.setattr(sys.stdin, "isatty", lambda: terminal)
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return SimpleNamespace(status=ended.value.code, **capsys.readouterr()._asdict())

    return run


def task(folder, name, rows):
    tiny.write(folder / "train.jsonl", rows)
    (folder / "tools.json").write_text(json.dumps([tiny.tool(name).to_openai()]))
    return folder


def test_the_main_job(toolkeep, tiny_model, tmp_path):
    store = tmp_path / "store"
    assert toolkeep("init", store, "--model", tiny_model("llama")).status == 0
    learned = toolkeep("learn", store, task(tmp_path / "lamp", "lamp", tiny.examples("lamp")), FAST)
    assert learned.status == 0
    assert all(word in learned.out for word in ("Before", "After", "lamp", "Version 1"))
    assert " left" in learned.err
    moved = store.rename(tmp_path / "moved")
    assert toolkeep("call", moved, "light the hall please").out == 'lamp(room="hall")\n'
    status = json.loads(toolkeep("status", moved, "--json").out)
    assert (status["version"], status["tools"]) == (1, ["lamp"])
    assert json.loads(toolkeep("eval", moved, "--json").out)["tools"]["lamp"]["total"] == 8


def test_every_line_of_input_gets_a_line_of_output(toolkeep, store):
    lines = b"light the hall please\r\nGood night!\n" + b"~ " * 600 + b"\n\xff\ncool the attic please"
    result = toolkeep("call", store, "--json", stdin=lines)
    replies = [json.loads(line) for line in result.out.splitlines()]
    assert [[call["name"] for call in reply["calls"]] for reply in replies] == [["lamp"], [], [], [], ["fan"]]
    assert ["error" in reply for reply in replies] == [False, False, True, True, False]
    assert 0 < replies[0]["confidence"] <= 1
    assert result.status == 2
    assert "line 3" in result.err


def test_run_needs_a_module_and_runs_only_what_is_bound(toolkeep, store, tmp_path):
    (module := tmp_path / "house.py").write_text(TOOLS)
    assert toolkeep("call", store, "light the hall please", "--run").status == 2
    ran = toolkeep("call", store, "light the hall please", "--run", "--module", module, "--json")
    assert json.loads(ran.out)["results"] == ["hall is lit"]
    unbound = toolkeep("call", store, "cool the hall please", "--run", "--module", module)
    assert (unbound.status, "nothing is bound to run fan" in unbound.err) == (2, True)


def test_run_on_a_real_mcp_server(tagged, tmp_path):
    (server := tmp_path / "server.py").write_text(
        f"from mcp.server import MCPServer\n{TOOLS}\nserver = MCPServer('house')\nserver.tool()(lamp)\nserver.run()"
    )
    command = [sys.executable, "-m", "toolkeep", "call", tagged, "light the hall please", "--run"]
    command += ["--mcp", f"{sys.executable} {server}"]
    refused = subprocess.run(command, capture_output=True, text=True, input="")
    assert (refused.returncode, "add --yes" in refused.stderr) == (2, True)
    done = subprocess.run([*command, "--yes"], capture_output=True, text=True)
    assert "hall is lit" in done.stdout, done.stderr


def test_eval_shows_expected_and_actual_side_by_side(toolkeep, store, tmp_path):
    wrong = tiny.write(tmp_path / "test.jsonl", tiny.examples("lamp", calling="fan")[1:2])
    (line,) = (line for line in toolkeep("eval", store, wrong).out.splitlines() if "light the" in line)
    assert line.split()[:-1] == ["light", "the", "hall", "please", 'fan(room="hall")', 'lamp(room="hall")']


def test_a_refusal_exits_3_and_shows_what_broke(toolkeep, store, tmp_path):
    theft = task(tmp_path / "theft", "door", tiny.examples("lamp", calling="door"))
    refused = toolkeep("learn", store, theft, FAST)
    assert refused.status == 3
    assert all(word in refused.out for word in ("HARMED", "lamp(room=", "door(room="))
    forced = toolkeep("learn", store, theft, FAST, "--force")
    assert (forced.status, "Learning" in forced.err) == (0, False)
    assert "forced" in toolkeep("status", store).out
    assert toolkeep("rollback", store).out == "Version 2 is now current.\n"


def test_dry_run_retire_and_prune(toolkeep, store, tmp_path):
    (tools := tmp_path / "tools.json").write_text(json.dumps([tiny.tool("lamp", "place").to_openai()]))
    assert "lamp\n  - room\n  + place (required)" in toolkeep("learn", store, tools, "--dry-run").out
    assert "Version 3" in toolkeep("retire", store, "lamp").out
    assert toolkeep("call", store, "light the hall please").out == "no call\n"
    assert "version 1, 2" in toolkeep("prune", store, "--keep", "1").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learn", "{store}", "{tmp}/absent.jsonl"], "absent.jsonl"),
        (["learn", "{store}", "{tmp}/cut.jsonl"], "cut.jsonl:2"),
        (["learn", "{store}", "{tmp}/door.jsonl"], 'door.jsonl:1: unknown tool "door"'),
        (["learn", "{store}"], "nothing to learn"),
        (["learn", "{store}", "{tmp}/door.jsonl", "--strategy", "replya"], 'did you mean "replay"'),
        (["learn", "{store}", "{tmp}/door.jsonl", "--set", "recipe.step=1"], 'did you mean "recipe.steps"'),
        (["learn", "{store}", "{tmp}/door.jsonl", "--minutes", "0"], "greater than 0"),
        (["rebuild", "{store}", "--model", "{tmp}/no/such/model"], "is not available"),
        (["init", "{tmp}/new", "--model", "{tmp}"], "is not available"),
        (["init", "{tmp}/new", "--syntax", "xml"], "unknown syntax"),
        (["call", "{tmp}", "hello"], "not a toolkeep store"),
        (["rollback", "{store}", "7"], "no version 7"),
    ],
)
def test_bad_input_gives_one_message_and_status_2_and_changes_nothing(
    toolkeep, store, tmp_path, arguments, message
):
    tiny.write(tmp_path / "door.jsonl", tiny.examples("door")[:1])
    cut = tiny.write(tmp_path / "cut.jsonl", tiny.examples("lamp")[:2])
    cut.write_text(cut.read_text()[:-30])
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("[!.]*")}
    result = toolkeep(*(argument.format(store=store, tmp=tmp_path) for argument in arguments))
    assert (result.status, result.out, result.err.count("error:")) == (2, "", 1)
    assert message in result.err
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("[!.]*")} == before


@pytest.mark.parametrize(
    "arguments", [["--help"], ["status", "{}"], ["check", "{}/examples"], ["retire", "{}", "fan"]]
)
def test_light_commands_never_import_torch(store, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "toolkeep", *(a.format(store) for a in arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in imported
    assert imported.isdisjoint({"torch", "transformers"})


def test_the_taggers_commands(toolkeep, tagged, tmp_path):
    assert toolkeep("--version").out.startswith("toolkeep 0.")
    explained = toolkeep("call", tagged, "light the hall please", "--explain", "--system", "Rooms: HALL, Den")
    assert (explained.out, 'lamp.room is from "hall"' in explained.err) == ('lamp(room="HALL")\n', True)
    (tools := tmp_path / "tools.json").write_text(json.dumps([tiny.tool("lamp", maxLength=2).to_openai()]))
    assert json.loads(toolkeep("call", tagged, "light the hall", "--tools", tools, "--json").out)[
        "missing"
    ] == ["room"]
    assert toolkeep("call", tagged, "light the hall", "--now", "soon").status == 2

    rows = tiny.write(
        tmp_path / "rows.jsonl", [*tiny.examples("fan")[:3], *tiny.examples("lamp", calling="fan")[:1]]
    )
    assert [toolkeep("eval", tagged, rows, "--min-accuracy", least).status for least in (0.75, 0.76)] == [
        0,
        3,
    ]
    assert "0 broke, and 3 were mended" in toolkeep("eval", tagged, rows, "--against", 1).out
    assert "Pinned cases: 4, of which 3 are right" in toolkeep("pin", tagged, rows).out
    shown = toolkeep("status", tagged).out
    assert all(words in shown for words in ("100.0% (80/80) 95-100%", "Wrong", "Missed", "(small talk)"))
    assert all(
        words in toolkeep("eval", tagged, rows).out for words in ("Wrong call", "the defaults", "0.95")
    )


def test_erase_shows_what_it_takes_and_asks(toolkeep, tagged):
    command = ["erase", tagged, "--matching", "COOL THE", "--set=tagger.effort=0.1"]
    assert "would erase 40 requests" in toolkeep(*command, "--dry-run").out
    piped = toolkeep(*command, stdin=b"y\n")
    assert (piped.status, "add --yes" in piped.err) == (2, True)
    assert (piped.out.count("cool the"), "and 30 more" in piped.out) == (10, True)
    assert toolkeep(*command, stdin=b"\n", terminal=True).status == 1
    agreed = toolkeep(*command, stdin=b"y\n", terminal=True)
    assert "Erase 40 requests for good?" in agreed.err and "Erased 40 requests. Version 3" in agreed.out
    command[3] = "air the hall"
    assert "Erased 10 requests. Version 4" in toolkeep(*command, "--yes").out
    assert toolkeep(*command).out == "Nothing in the store matches.\n"


def test_escape_codes_never_reach_the_terminal(toolkeep, tagged, tmp_path):
    rows = tiny.write(
        tmp_path / "\x1b[2J.jsonl",
        [Example("light the \x1b]0;x\x07 hall", [Call("fan", {"room": "\x9b1m"})])],
    )
    for command in (
        ["eval", tagged, rows],
        ["check", rows],
        ["retire", tagged, "\x1b[31m"],
        ["learn", tagged, rows, "--dry-run"],
    ):
        result = toolkeep(*command)
        assert not set(result.out + result.err) & set("\x1b\x07\x9b")
    assert "\\x1b[31m" in toolkeep("retire", tagged, "\x1b[31m").err


def test_the_demo_with_the_tagger(toolkeep, tiny_model):
    done = toolkeep("demo", "--encoder", tiny_model("bert"))
    assert (done.status, done.out.count("/60)"), "add(a=23, b=35) = 58" in done.out) == (0, 10, True)
