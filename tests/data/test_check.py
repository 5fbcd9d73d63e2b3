import json
import subprocess
import sys

from toolkeep import check
from toolkeep.data.reading.checks import review
from toolkeep.data.reading.inputs import read_inputs


def timer(request, minutes):
    return {"request": request, "call": f"set_timer({minutes})"}


def test_the_report(save, home, tmp_path):
    rows = [timer(f"Time {n} minutes", n) for n in range(20)]
    train = save([*rows, rows[0], timer("Time 1 minutes", 2), timer("Time it", "'x'")])
    test = save([timer("TIME 3 minutes!", 3), timer("Time 99 minutes", 99), timer("Wait 7", 7)], "test.jsonl")
    report = check([home / "tools.py", tmp_path])
    assert (report.train, report.test) == ({"set_timer": 22}, {"set_timer": 3})
    assert report.duplicates == [(f"{train}:21", f"{train}:1")]
    assert report.conflicts == [(f"{train}:22", f"{train}:2")]
    assert [fault.origin for fault in report.faults] == [f"{train}:23"]
    assert (report.leaks, report.same_wording) == ([(f"{test}:1", f"{train}:4")], 1)
    assert report.too_few == ["switch_light", "track_parcel"]
    assert len(report.warnings()) == 5


def test_a_known_tool_never_has_too_few(save, catalog):
    assert review(read_inputs([save([timer("Go", 1)])], catalog), catalog).warnings() == []


def test_every_faulty_row_is_listed(cli, save, home):
    path = save([timer("Go", 1), *(timer("Go", "'x'") for _ in range(30))])
    failed = cli("check", home / "tools.py", path, "--print", "examples")
    assert (failed.status, failed.out) == (2, "")
    assert all(f"train.jsonl:{line}: " in failed.err for line in range(2, 32))
    skipped = cli("check", home / "tools.py", path, "--skip-faulty", "--json")
    assert (skipped.status, len(json.loads(skipped.out)["faults"])) == (0, 30)


def test_printing_without_tools(cli, save):
    call = {"function": {"name": "f", "arguments": {"a": "007"}}}
    messages = [
        {"role": "system", "content": "Hm"},
        {"role": "user", "content": [{"type": "text", "text": "Go"}]},
    ]
    done = cli(
        "check",
        save([{"messages": [*messages, {"role": "assistant", "tool_calls": [call]}]}]),
        "--print",
        "examples",
    )
    _, user, reply = json.loads(done.out)["messages"]
    assert (done.status, user["content"]) == (0, "Go")
    assert reply["tool_calls"][0]["function"] == {"name": "f", "arguments": '{"a":"007"}'}
    assert "not validated" in done.err and "system" not in done.err


def test_printed_tools_need_no_torch(home, catalog):
    command = [sys.executable, "-X", "importtime", "-m", "toolkeep", "check", "--module", home / "tools.py"]
    done = subprocess.run([*command, "--print", "tools"], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == [tool.to_openai() for tool in catalog.values()]
    assert "jsonschema" in done.stderr and "torch" not in done.stderr


def test_examples_in_an_unknown_form_do_not_pass_in_silence(save, catalog, caplog):
    replies = ["ring()", '{"arguments": {}}', "Good morning (again)."]
    rows = [{"prompt": f"Go {number}", "completion": reply} for number, reply in enumerate(replies)]
    tools = [catalog["set_timer"].to_openai()]
    path = save([*rows, {"instruction": "Go", "tools": tools}, {"server": "home", "tools": tools}])
    report = check(path)
    assert [fault.origin for fault in report.faults] == [f"{path}:{line}" for line in (1, 2, 4)]
    assert "looks like a call" in str(report.faults[0]) and report.train_total == 1
    assert "these keys were ignored: server" in caplog.text


def test_text_beside_a_call_and_system_messages_are_counted(save):
    reply = {"role": "assistant", "content": "On it.", "tool_calls": [{"name": "f"}]}
    report = check(save([{"system": "Be brief", "messages": [{"role": "user", "content": "Go"}, reply]}]))
    assert (report.to_json()["with_words"], report.to_json()["with_system"]) == (1, 1)
    assert "there is text beside the calls in 1 example; only the calls are learned" in report.warnings()
