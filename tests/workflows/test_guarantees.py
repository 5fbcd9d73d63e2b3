"""What the gate, the store and the generator must not let through."""

import os
import random
import shutil
import stat

import pytest
import tiny

import toolkeep
from toolkeep import Call, Example, InputError, Tool, Turn
from toolkeep.data.swap import Swapper
from toolkeep.engines.base import Prediction, Query
from toolkeep.engines.generator.grounding import Grounding
from toolkeep.engines.generator.learning.trainer import _without_tails
from toolkeep.engines.generator.model.drafts import Drafter
from toolkeep.engines.generator.model.encoder import Sample
from toolkeep.engines.generator.model.prompt import context_needed
from toolkeep.export.destination import staged
from toolkeep.scoring.outcome import Tally
from toolkeep.store.store import Store
from toolkeep.tools.tool import Catalog

HALL = {"room": "hall"}


def test_a_long_wrong_call_is_no_right_no_call(store, monkeypatch):
    from toolkeep.engines.generator.model.decoding import Decoder

    limits, decode = [], Decoder.decode
    monkeypatch.setattr(
        Decoder, "decode", lambda self, jobs, *rest: limits.append(jobs[0].limit) or decode(self, jobs, *rest)
    )
    caller = toolkeep.Caller(store)
    caller.call("light the hall")
    assert not caller.score([Example("light the hall")]).outcomes[0].right
    assert limits[0] == limits[1] > 64


def test_a_tool_that_was_taken_over_is_really_unlearned(store, tmp_path):
    toolkeep.retire(store, "lamp", taken_over=True)
    tiny.teach(store, "door")
    with pytest.raises(InputError, match="still calls the retired lamp"):
        toolkeep.export_model(store, tmp_path / "out")
    assert toolkeep.retire(store, unlearn=True, settings=tiny.SETTINGS, force=True).steps > 0
    assert toolkeep.status(store).not_unlearned == []


def test_a_gate_case_in_other_letters_is_no_correction(store, caplog):
    case = next(case for case in Store(store).cases(Store(store).current()) if case.calls)
    assert not toolkeep.learn(store, examples=[Example(case.request.upper() + "!", case.calls)]).changed
    assert "never trained on" in caplog.text


@pytest.mark.parametrize("schema", [{"default": "hall"}, {"maxLength": 50}])
def test_a_change_that_leaves_the_cases_alone_keeps_the_baseline(tagged, schema):
    toolkeep.learn(tagged, tools=[tiny.tool("lamp", **schema)], settings=tiny.QUICK)
    assert Store(tagged).with_record(Store(tagged).current()).best["lamp"].tally.total == 80
    with pytest.raises(toolkeep.GateRefused):
        tiny.tag(
            tagged,
            "door",
            tools=[tiny.DOOR, tiny.tool("lamp", minLength=1)],
            examples=tiny.examples("lamp", calling="door"),
        )


@pytest.mark.parametrize("part", ["manifest", "examples"])
def test_damage_to_another_version_is_named_and_stops_nothing(tagged, caplog, part):
    opened = Store(tagged)
    path = (
        opened.folder(2) / "manifest.json"
        if part == "manifest"
        else opened.examples_file(opened.current().examples[-1])
    )
    toolkeep.rollback(tagged)
    path.write_text("{")
    assert toolkeep.status(tagged).version == 1
    assert tiny.tag(tagged, "door").version == 3
    assert f"{path.name} is damaged" in caplog.text
    assert toolkeep.prune(tagged, damaged=True) == [2]
    assert ([entry.version for entry in toolkeep.status(tagged).history], path.exists()) == ([0, 1, 3], False)


@pytest.mark.skipif(os.name == "nt", reason="needs a umask")
def test_files_follow_the_umask(store):
    umask = os.umask(0o027)
    try:
        tiny.teach(store, "door")
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (store / "versions/0003").iterdir()} == {0o640}


def test_a_users_own_files_stay_and_a_killed_exports_go(tagged, tmp_path):
    own = [
        tagged / "notes.partial",
        tagged / "examples" / "mine.7.partial",
        tagged / "versions/0001/notes.txt",
    ]
    for path in own:
        path.touch()
    toolkeep.prune(tagged, keep=0)
    assert all(path.exists() for path in own)
    (litter := tmp_path / ".out.toolkeep-export" / "new").mkdir(parents=True)
    (litter / "weights").touch()
    with staged(tmp_path / "out") as folder:
        assert list(folder.iterdir()) == []
    assert not litter.parent.exists()


def test_a_changed_tokenizer_is_noticed(tiny_model, tmp_path):
    model = shutil.copytree(tiny_model("llama"), tmp_path / "model")
    toolkeep.init(tmp_path / "store", model=model)
    shutil.copy(tiny_model("qwen3") / "tokenizer.json", model)
    with pytest.raises(InputError, match="or its tokenizer"):
        tiny.teach(tmp_path / "store", "lamp")


def test_pickled_weights_run_the_papers_preset(tiny_model, tmp_path):
    import torch
    from safetensors.torch import load_file

    model = shutil.copytree(tiny_model("opt"), tmp_path / "model")
    torch.save(load_file(model / "model.safetensors"), model / "pytorch_model.bin")
    (model / "model.safetensors").unlink()
    few = {"train_rows": 8, "test_rows": 2}
    (run,) = toolkeep.run_benchmark(
        "toy", tmp_path / "out", preset="paper", models=[str(model)], strategies=["mixed"], overrides=few
    )
    assert run.examples_trained == 32


def test_wilsons_interval():
    assert Tally(correct=15, total=20).interval == pytest.approx((0.531, 0.888), abs=1e-3)


def test_a_comparison_lists_what_broke_and_was_mended(tagged):
    rows = tiny.examples("fan")[:3] + tiny.examples("lamp")[:2]
    found = toolkeep.evaluate(tagged, examples=rows, against=1)
    assert ([outcome.example for outcome in found.mended], found.broken) == (rows[:3], [])
    attic = Example("cool the hall", [Call("fan", {"room": "attic"})])
    found = toolkeep.evaluate(tagged, examples=[attic, *tiny.examples("lamp", calling="fan")[:2]])
    assert (found.wrong_arguments, found.confusions) == ({("fan", "room"): 1}, {("fan", "lamp"): 2})


def test_a_wrong_label_is_pointed_out(tagged):
    wrong = Example("cool the hall please now", [Call("door", HALL)], origin="door.csv:82")
    advice = tiny.tag(tagged, "door", examples=[*tiny.examples("door"), wrong]).advice
    assert any("door.csv:82" in line and "a call of fan" in line for line in advice)


def test_one_conversation_does_not_change_what_the_generator_reads():
    talk = Example("again", history=[Turn("user", "light the hall")])
    assert [context_needed([*tiny.examples("lamp"), *[talk] * n]) for n in (1, 2)] == ["request", "history"]


@pytest.mark.parametrize(
    ("request_text", "written", "given", "missing"),
    [
        ("heat the den to 20", {"room": "den", "to": 20}, {"room": "den", "to": 20}, ()),
        (
            "heat the conservatory to 20",
            {"room": "conservatry", "to": 20},
            {"room": "conservatory", "to": 20},
            (),
        ),
        ("heat the den to twenty-two", {"room": "den", "to": 20}, {"room": "den", "to": 22}, ()),
        ("heat the back porch to 20", {"room": "back porch", "to": 20}, {"room": "Back Porch", "to": 20}, ()),
        ("heat the den to 35", {"room": "den", "to": 30}, None, ("to",)),
        ("heat the den a bit", {"room": "den", "to": 20}, None, ("to",)),
        ("heat it to 20", {"room": "cellar", "to": 20}, None, ("room",)),
    ],
)
def test_the_generator_neither_invents_nor_clamps(request_text, written, given, missing):
    catalog = Catalog([Tool("heat", parameters={"properties": {"room": {}, "to": {"maximum": 30}}})])
    taught = [
        Example(f"heat the {room} to {n}", [Call("heat", {"room": room, "to": n})])
        for room in tiny.ROOMS
        for n in (9, 18)
    ]
    query = Query(Example(request_text, history=[Turn("system", "Rooms: Back Porch, Loft")]))
    answer = (
        Grounding(catalog, taught).check(Prediction((Call("heat", written),)), query).answer(query, catalog)
    )
    assert (answer.calls, answer.missing) == ((Call("heat", given),) if given else (), missing)


@pytest.mark.parametrize(
    "written",
    [
        "the boiler was checked on Monday, and it work!",
        "the boiler was was checked on Monday, and it works!",
        "the boiler checked on Monday, and it works!",
        "the old boiler was checked on Monday, and then it works!",
    ],
)
def test_a_copy_that_is_too_short_or_too_long_is_mended_to_its_own_ends(written):
    catalog = Catalog([tiny.tool("note", "text")])

    def example(text):
        return Example(f"Jot down: {text} (for me)", [Call("note", {"text": text})])

    grounding = Grounding(catalog, [example(f"air the {room} {n}") for room in tiny.ROOMS for n in "xy"])
    meant = example("the boiler was checked on Monday, and it works!")
    held = grounding.check(Prediction((Call("note", {"text": written}),)), Query(Example(meant.request)))
    assert held.calls == meant.calls


def test_a_token_forced_against_the_model_lowers_its_confidence(store):
    from toolkeep.engines.generator.predictor import Generator
    from toolkeep.engines.generator.weights import load_version

    def chance(argument):
        version = Store(store).current()
        lamp = version.tools[0].model_copy(update={"parameters": tiny.tool("lamp", argument).parameters})
        model = load_version(Store(store).verified_files(version), version)
        generator = Generator(model, version.but(tools=[lamp, version.tools[1]]))
        (called,), (scored,) = (
            generator.predict([Query(Example("light the hall"))]),
            generator.score(tiny.examples("lamp", argument=argument)[:1]),
        )
        assert called.log_probability == pytest.approx(scored.log_probability, abs=0.05)
        return called.log_probability

    assert chance("room") > -0.5 > -3 > chance("zzz")


def test_the_drafter_guesses_a_new_value_in_a_known_wording(store):
    encoder = toolkeep.Caller(store)._predictor.encoder
    drafter = Drafter(encoder, tiny.examples("lamp") + tiny.examples("fan"))
    wanted = Example("cool the porch now", [Call("fan", {"room": "porch"})])
    assert encoder.text(drafter.draft(Example(wanted.request))([])) == encoder.reply(wanted)


def test_the_swapper_changes_a_value_in_the_request_and_the_call_alike():
    swapper, first = Swapper(tiny.examples("lamp"), Catalog([tiny.LAMP])), tiny.examples("lamp")[1]
    varied = {swapper.vary(first, random.Random(seed)).key for seed in range(60)}
    assert varied == {
        Example(f"light the {room} please", [Call("lamp", {"room": room})]).key for room in tiny.ROOMS
    }


def test_only_the_first_sample_and_short_ones_keep_their_tails():
    long, short = Sample((1,), (2, 3, 4, 5, 6), "t"), Sample((1,), (0,), "t")
    assert [sample.target for sample in _without_tails([long, long, short], 2)] == [
        long.target,
        (2, 3, 4),
        (0,),
    ]
