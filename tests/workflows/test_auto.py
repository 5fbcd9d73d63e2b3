"""A store's life with the tagger, and with both engines."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny

import toolkeep
from toolkeep import Call, Example, InputError, Tool
from toolkeep.engines.tagger.files import READER_PARTS
from toolkeep.store.store import Store

HALL = {"room": "hall"}
BOTH = tiny.QUICK | tiny.SETTINGS
NESTED = Tool("door", parameters={"type": "object", "properties": {"where": {"type": "object"}}})
NESTED_ROWS = [
    Example(row.request, [Call("door", {"where": row.calls[0].arguments})]) for row in tiny.examples("door")
]


def files(store, part=""):
    return {name: own for name, own in Store(store).current().files.items() if part in name}


def calls(store, request, **options):
    return toolkeep.Caller(store).call(request, **options).calls


def test_a_new_tool_writes_only_its_own_files_and_the_router(tagged):
    before = files(tagged, "heads/")
    update = tiny.tag(tagged, "door")
    assert {
        found.tool: (found.verdict, found.after.total) for found in update.findings if found.tool[0] != "("
    } == {
        "lamp": ("passed", 80),
        "fan": ("passed", 80),
        "door": ("new", 80),
    }
    assert before.items() < files(tagged, "heads/").items()
    written = {path.name.partition("-")[0] for path in (tagged / "versions/0003").rglob("*.*")}
    assert written == {"door", "router.safetensors", "routes.safetensors", "gate.json", "manifest.json"}
    assert calls(tagged, "lock the HALL please") == (Call("door", {"room": "HALL"}),)
    assert calls(tagged, "Good night!") == calls(tagged, "") == calls(tagged, "zzz qqq 123") == ()


def test_the_same_seed_gives_the_same_files_and_another_does_not(tagged, tmp_path, fresh_readings):
    same, other = (shutil.copytree(tagged, tmp_path / name) for name in ("same", "other"))
    for store, seed in ((tagged, 5), (same, 5), (other, 6)):
        tiny.tag(store, "door", seed=seed)
    assert files(tagged) == files(same) != files(other)


def test_an_interrupted_lesson_keeps_the_heads_that_it_finished(tiny_model, tmp_path):
    toolkeep.init(tmp_path, encoder=tiny_model("bert"))
    lesson = {
        "tools": [tiny.LAMP, tiny.FAN],
        "examples": tiny.examples("lamp") + tiny.examples("fan"),
        "settings": tiny.QUICK,
    }

    def interrupt(progress):
        if progress.stage == "Learning lamp":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        toolkeep.learn(tmp_path, **lesson, progress=interrupt)
    stages = set()
    toolkeep.learn(tmp_path, **lesson, progress=lambda progress: stages.add(progress.stage))
    assert {stage for stage in stages if "Learning" in stage} == {"Learning lamp"}
    assert calls(tmp_path, "cool the hall now") == (Call("fan", HALL),)


def test_a_theft_is_refused_and_the_thief_is_named(tagged):
    with pytest.raises(toolkeep.GateRefused) as refusal:
        tiny.tag(tagged, "door", examples=tiny.examples("lamp", calling="door"))
    (harmed,) = (finding for finding in refusal.value.findings if finding.verdict == "harmed")
    assert (harmed.tool, {moved.actual for moved in harmed.moved}) == ("lamp", {"a call of door"})
    assert toolkeep.status(tagged).version == 2


def test_a_correction_holds_and_a_rename_follows(tagged):
    fix = Example("I am so tired in the cellar", [Call("lamp", {"room": "cellar"})])
    assert calls(tagged, fix.request) != fix.calls
    toolkeep.learn(tagged, examples=[fix], settings=tiny.QUICK)
    assert calls(tagged, fix.request) == fix.calls
    toolkeep.learn(
        tagged, tools=[tiny.tool("lamp", "place")], renames=["lamp.room=place"], settings=tiny.QUICK
    )
    assert calls(tagged, fix.request) == (Call("lamp", {"place": "cellar"}),)


def test_a_retired_tools_head_is_gone_and_its_requests_go_to_no_other(tagged):
    assert toolkeep.retire(tagged, "lamp").steps == 0
    assert (files(tagged, "heads/lamp"), toolkeep.status(tagged).not_unlearned) == ({}, [])
    tiny.tag(tagged, "door")
    assert not any(outcome.calls for outcome in toolkeep.Caller(tagged).score(tiny.examples("lamp")).outcomes)
    tiny.tag(tagged, "lamp")
    assert calls(tagged, "light the hall") == (Call("lamp", HALL),)


def test_only_the_user_gives_a_retired_tool_s_requests_to_another(tagged):
    heirs = [Example(f"{row.request} ok", row.calls) for row in tiny.examples("lamp", calling="door")[::4]]
    tiny.tag(tagged, "door", examples=heirs, force=True)
    toolkeep.retire(tagged, "lamp", settings=tiny.QUICK)
    assert calls(tagged, "light the hall please") == ()
    toolkeep.retire(tagged, "lamp", taken_over=True, settings=tiny.QUICK)
    assert calls(tagged, "light the hall please") == (Call("door", HALL),)


def test_pruning_keeps_what_a_later_version_shares(tagged):
    assert toolkeep.prune(tagged, keep=0) == [1]
    left = {path.name.partition("-")[0] for path in (tagged / "versions/0001/tagger").rglob("*.*")}
    assert left == {"encoder.onnx", "lamp", "no_call", *READER_PARTS}
    assert calls(tagged, "light the hall") == (Call("lamp", HALL),)


def test_format_1_moves_over_by_a_rebuild(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "store/format-1", tmp_path / "copy"))
    assert toolkeep.status("store").engine == "generator"
    toolkeep.rebuild("store", engine="auto", encoder=tiny_model("bert"), settings=tiny.QUICK)
    assert files("store") == files("store", "tagger/")
    assert (calls("store", "light the hall"), calls("store", "cool the hall")) == (
        (Call("lamp", {"place": "hall"}),),
        (),
    )
    toolkeep.rollback("store", 2)
    assert calls("store", "light the hall") == (Call("lamp", HALL),)


def test_what_the_tagger_cannot_express_goes_to_the_generator(tagged, caplog, tmp_path):
    assert toolkeep.check([], tools=[NESTED], examples=NESTED_ROWS).engines["door"]["engine"] == "generator"
    caplog.set_level("INFO", "toolkeep")
    toolkeep.learn(tagged, tools=[NESTED], examples=NESTED_ROWS, settings=BOTH)
    assert "door goes to the generator" in caplog.text
    caller = toolkeep.Caller(tagged)
    door, lamp = caller.call("lock the hall please"), caller.call("light the hall please")
    assert (door.calls, door.explanation.engine) == ((Call("door", {"where": HALL}),), "generator")
    assert (lamp.calls, lamp.explanation.engine) == ((Call("lamp", HALL),), "tagger")
    with pytest.raises(InputError, match="needs its generator for door"):
        toolkeep.export_model(tagged, tmp_path / "out", format="onnx")
    with pytest.raises(InputError, match="Use an auto store"):
        toolkeep.rebuild(tagged, engine="tagger")

    adapter = files(tagged, "adapter")
    toolkeep.learn(tagged, examples=[Example("light the hall ok", lamp.calls)], settings=BOTH)
    assert files(tagged, "adapter") == adapter != {}
    toolkeep.retire(tagged, "door", unlearn=True, settings=BOTH)
    assert (files(tagged, "adapter"), calls(tagged, "lock the hall please")) == ({}, ())


def test_no_generator_is_trained_for_an_export_or_a_named_strategy(tagged, store, tmp_path):
    with pytest.raises(InputError, match=r"answers with the tagger.*rebuild .* --engine generator"):
        toolkeep.export_model(tagged, tmp_path / "out", format="hf")
    with pytest.raises(InputError, match=r"answers with the generator.*rebuild .* --engine tagger"):
        toolkeep.export_model(store, tmp_path / "out", format="onnx")
    with pytest.raises(InputError, match="init DIR --engine generator"):
        tiny.tag(tagged, "door", strategy="replay")
    assert (toolkeep.status(tagged).version, (tmp_path / "out").exists()) == (2, False)
    assert toolkeep.export_model(tagged, tmp_path / "out").format == "onnx"


def test_a_row_too_long_is_reported_refused_or_skipped(tagged, store):
    rows = [*tiny.examples("door"), Example("a " * 2001, [Call("door", HALL)], origin="rows.csv:82")]
    assert [fault.origin for fault in toolkeep.check([], tools=[tiny.DOOR], examples=rows).faults] == [
        "rows.csv:82"
    ]
    with pytest.raises(InputError, match=r"rows.csv:82.*at most 2,000 words"):
        tiny.tag(tagged, "door", examples=rows)
    assert tiny.tag(tagged, "door", examples=rows, skip_faulty=True).changed
    assert tiny.teach(store, "door", examples=rows, skip_faulty=True).changed
    with pytest.raises(InputError, match="at most 2,000 words"):
        calls(tagged, rows[-1].request)


def test_the_clients_schema_rules(tagged):
    def answer(**schema):
        parameters = {"type": "object", "properties": schema, "required": list(schema)}
        return toolkeep.Caller(tagged).call("light the hall please", tools=[Tool("lamp", "", parameters)])

    assert answer(room={"enum": ["Hall", "Den"]}).calls == (Call("lamp", {"room": "Hall"}),)
    assert answer(room={"type": "string"}, level={"type": ["integer", "null"]}).calls == (
        Call("lamp", HALL | {"level": None}),
    )
    for schema, missing in [
        ({"room": {"enum": ["Den"]}}, ("room",)),
        ({"room": {"maxLength": 3}}, ("room",)),
        ({"room": {}, "level": {"type": "integer"}}, ("level",)),
    ]:
        found = answer(**schema)
        assert (found.calls, found.missing, bool(found.problem)) == ((), missing, True)


def test_the_export_runs_alone_and_answers_as_the_store_does(tagged, tmp_path):
    out, lines = (
        tmp_path / "out",
        "light the hall please\nGood night!\n\ncool the attic and light the garage\n",
    )
    toolkeep.export_model(tagged, out, format="onnx")

    def run(*command):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *command], input=lines, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout, {
            line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()
        }

    (theirs, imported), (ours, also) = run(out / "run.py"), run("-m", "toolkeep", "call", tagged, "--json")
    assert theirs == ours
    assert json.loads(ours.splitlines()[0])["calls"] == [{"name": "lamp", "arguments": HALL}]
    assert "onnxruntime" in imported
    assert imported.isdisjoint({"toolkeep", "torch", "transformers"})
    assert also.isdisjoint({"torch", "transformers"})
    assert "torch" not in (out / "requirements.txt").read_text()

    def contents():
        return {p.relative_to(out).as_posix(): p.read_bytes() for p in out.rglob("*.*") if p.suffix != ".pyc"}

    before = contents()
    tiny.tag(tagged, "door")
    toolkeep.export_model(tagged, out, format="onnx")
    changed = {name.partition("-")[0] for name, data in contents().items() if before.get(name) != data}
    assert changed == {"tagger/heads/door", "tagger/router.safetensors", "tools.json", "toolkeep"}


def test_bench_puts_the_tagger_beside_the_strategies(tiny_model, tmp_path):
    tasks = [
        toolkeep.BenchTask(n, [tiny.tool(n)], tiny.examples(n)[::2], tiny.examples(n)[1::8])
        for n in ("lamp", "fan")
    ]
    options = {
        "engine": "auto",
        "encoder": tiny_model("bert"),
        "models": [str(tiny_model())],
        "overrides": tiny.QUICK,
    }
    ours, theirs = toolkeep.run_benchmark(
        toolkeep.Benchmark("two", tasks), tmp_path, strategies=["replay"], **options
    )
    assert (ours.strategy, ours.accuracy, ours.forgetting, theirs.strategy) == ("tagger", 1.0, 0.0, "replay")
    assert "tagger" in toolkeep.write_report(tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "taggr"}, 'did you mean "tagger"'),
        ({"engine": "generator", "encoder": "x"}, "encoder is the tagger's"),
        ({"engine": "tagger", "syntax": "compact"}, "is the generator's"),
        ({"encoder": "llama"}, "is no encoder"),
    ],
)
def test_choices_that_do_not_fit_are_refused(tiny_model, tmp_path, options, message):
    options = options | ({"encoder": tiny_model()} if options.get("encoder") == "llama" else {})
    with pytest.raises(InputError, match=message):
        toolkeep.init(tmp_path / "store", **options)
    assert not (tmp_path / "store").exists()


def test_tools_are_offered_as_openai_s_dicts_too(tagged):
    caller = toolkeep.Caller(tagged)
    assert caller.call("light the hall", tools=[tiny.LAMP.to_openai()]).calls == (Call("lamp", HALL),)
    assert caller.call("light the hall", tools=[{"type": "function", "name": "other"}]).calls == ()
