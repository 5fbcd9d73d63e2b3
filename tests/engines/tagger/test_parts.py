"""The tagger's arithmetic, each piece against a slower and plainer one."""

import math
import random

import numpy as np
import pytest
import tiny
import torch

import toolkeep
from toolkeep import Call, Example, Tool, Turn
from toolkeep.data.splits import Row
from toolkeep.engines import hub
from toolkeep.engines.assignment import assign
from toolkeep.engines.slots import Names, Slot, Utterance
from toolkeep.engines.tagger import labels, network, ridge
from toolkeep.engines.tagger.clauses import acts
from toolkeep.engines.tagger.clues import Lexicon, clues
from toolkeep.engines.tagger.features import Encoder
from toolkeep.engines.tagger.graph import convert
from toolkeep.engines.tagger.parsing import Parser
from toolkeep.engines.tagger.training import Material, Networks, Sample, _log_sum_of_ways
from toolkeep.tools.tool import Catalog
from toolkeep.values.words import Words
from toolkeep.workflows.plan import pinned

ANY = Tool("t", parameters={"type": "object", "properties": {name: {} for name in "abc"}})


def rows(*pairs, **more):
    return [Row(Example(request, [Call("t", arguments)], **more), "train") for request, arguments in pairs]


def encoder(model, folder):
    for name, data in zip(("graph", "tokenizer"), convert(pinned(model, hub.ENCODER)), strict=True):
        (folder / name).write_bytes(data)
    return Encoder(folder / "graph", folder / "tokenizer")


def test_words_keep_their_offsets_in_any_text():
    words = Words("5pm 25% cafe\u0301 🙂茶叶")
    assert [words.cut((n, n + 1)) for n in range(len(words))] == [
        "5",
        "pm",
        "25",
        "%",
        "cafe\u0301",
        "🙂",
        "茶",
        "叶",
    ]
    rng = random.Random(0)
    for _ in range(300):
        words = Words("".join(rng.choices("aZß1 \n-\u0301茶🙂", k=rng.randrange(12))))
        assert "".join(words.cut((n, n + 1)) for n in range(len(words))) == "".join(words.text.split())


@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert", "modernbert"])
def test_features_follow_the_model_and_not_their_batch(tiny_model, tmp_path, monkeypatch, architecture):
    import transformers

    # A test worker may have one core, and then no two batches would run at once.
    monkeypatch.setattr("toolkeep.engines.tagger.features.cores", lambda: 4)
    own = encoder(folder := tiny_model(architecture), tmp_path)
    texts = [Words(row.request) for row in tiny.examples("lamp")]
    assert len({len(words) for words in texts}) > 2, "too few batches to reach the threads"
    alone, among = own.encode(texts[1:2])[0], own.encode(texts)[1]
    assert np.array_equal(alone.words, among.words)
    assert np.array_equal(alone.request, among.request)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(texts[1].text, return_tensors="pt")["input_ids"]
    last = transformers.AutoModel.from_pretrained(folder)(ids).last_hidden_state[0].mean(0).detach().numpy()
    assert alone.meaning @ last / np.linalg.norm(last) > 0.99


def test_a_text_past_the_encoders_limit_is_read_in_windows(tiny_model, tmp_path):
    own, rng = encoder(tiny_model("bert"), tmp_path), random.Random(0)
    rooms = own.encode([Words(" ".join(tiny.ROOMS))])[0].words.astype(np.float32)
    for length in (38, 39, 56, 57, 200):
        said = rng.choices(range(len(rooms)), k=length)
        (long,) = own.encode([Words(" ".join(tiny.ROOMS[room] for room in said))])
        assert (long.words @ rooms.T).argmax(1).tolist() == said


@pytest.mark.parametrize(("words", "longest"), [(1, 1), (4, 2), (5, 5)])
def test_the_sum_over_ways_of_marking(words, longest):
    spans = torch.randn(words, longest, generator=torch.Generator().manual_seed(0))

    def rest(at):
        steps = range(min(longest, words - at))
        return (
            1 if at == words else rest(at + 1) + sum(math.exp(spans[at, n]) * rest(at + n + 1) for n in steps)
        )

    for at in range(words):
        spans[at, words - at :] = -60
    assert float(_log_sum_of_ways(spans[None])) == pytest.approx(math.log(rest(0)), abs=1e-5)


def test_numpy_scores_as_torch_does():
    taught = rows(
        ("add 5 to e-mail list", {"a": 5, "b": "e-mail", "c": True}), ("add 7 to news", {"a": 7, "b": "news"})
    )
    labelled, rng = labels.label(ANY, taught * 30), np.random.default_rng(0)
    lexicon = Lexicon(3)
    lexicon.count(labelled.units[1].scene.words, labelled.units[1].ways[0])
    samples = [
        Sample(
            unit,
            rng.normal(size=(len(unit.scene.words), 8)),
            clues(unit.scene, labelled.slots, names, lexicon),
        )
        for unit in labelled.units
        for names in [[slot.names(unit.scene, ANY) for slot in labelled.slots]]
    ]
    networks = Networks(material := Material(labelled.slots, samples), 2, 6, seed=0)
    with torch.no_grad():
        for weight in networks.weights.values():
            weight += torch.from_numpy(rng.normal(0, 0.1, weight.shape)).float()
        spans, choices = networks.score(material.batch([0, 1]), noise=False)
    for at, (_, words, found) in enumerate(samples[:2]):
        ours = network.score(networks.arrays(), words, found)
        theirs = spans[:, at].mean(0).numpy()[: len(words), : len(words)]
        possible = np.isfinite(ours.spans)
        assert possible.sum() == 3 * len(words) * (len(words) + 1) // 2
        np.testing.assert_allclose(ours.spans[possible], theirs[possible], atol=1e-3)
        np.testing.assert_allclose(ours.choices, choices[:, at].mean(0), atol=1e-3)


def test_the_routers_held_out_choices_are_those_of_a_router_that_lacks_the_example():
    rng = np.random.default_rng(0)
    classes = [(rng.normal(size=(8, 12)) + 0.4 * rng.normal(size=12)).astype(np.float16) for _ in range(3)]
    solved, features = ridge.solve(classes, np.ones(24)), np.concatenate(classes)
    refitted = [
        int((np.append(features[at], 1) @ ridge.solve(classes, np.arange(24) != at).weights).argmax())
        for at in range(24)
    ]
    assert solved.choices.tolist() == refitted
    assert refitted != (np.c_[features, np.ones(24)] @ solved.weights).argmax(1).tolist()


@pytest.mark.parametrize(
    ("pairs", "readers"),
    [
        ([("wait five minutes", 5), ("wait an hour", 60)], [("duration", "minutes"), ("number", "number")]),
        ([("pay $20", 20), ("pay twelve", 12)], [("number", "number")]),
        ([("at 2pm", "14:00"), ("at 06:30", "06:30")], [("time", "HH:MM")]),
        ([("come tomorrow", "2027-01-01"), ("on 3 January", "2027-01-03")], [("date", "YYYY-MM-DD")]),
        ([("parcel 00123", "00123"), ("parcel 77", "77")], []),
    ],
)
def test_an_arguments_kind_is_told_from_its_examples(pairs, readers):
    taught = rows(
        *((request, {"a": value}) for request, value in pairs),
        history=[Turn("system", "Today is 2026-12-31.")],
    )
    labelled = labels.label(ANY, taught)
    assert (list(labelled.slots[0].readers), labelled.strays) == (readers, [])


def test_a_stray_is_counted_and_many_need_the_generator():
    plain = rows(*((f"note number {n}", {"a": n}) for n in range(20)))
    reworded = rows(*((f"note thing {n}", {"b": f"other words {n}"}) for n in range(8)))
    nested = rows(*((f"note part {n}", {"c": {"n": n}}) for n in range(5)))
    follow_ups = rows(*((f"again {n}", {"b": "milk"}) for n in range(5)), history=[Turn("user", "note milk")])
    one = assign(Catalog([ANY]), plain + reworded[:1])["t"]
    assert (one.engine, one.strays) == ("tagger", {labels.REWORDED: ['"note thing 0"']})
    for many, cause in ((reworded, labels.REWORDED), (nested, labels.NESTED), (follow_ups, labels.FOLLOW_UP)):
        found = assign(Catalog([ANY]), plain + many)["t"]
        assert (found.engine, list(found.strays)) == ("generator", [cause])
        assert cause in str(found)


def test_a_files_own_span_settles_which_place_is_meant():
    request = "from York to York"
    (free,), (given,) = (
        labels.label(ANY, rows((request, {"a": "York"}), spans=spans)).units
        for spans in ((), (("a", 13, 17),))
    )
    assert (free.ways, given.ways) == ([[(1, 2, 0)], [(3, 4, 0)]], [[(3, 4, 0)]])


@pytest.mark.parametrize(
    ("request_text", "found"),
    [
        ("Please don’t set an alarm", ["a refusal"]),
        ("Don't forget to set an alarm", []),
        ("I don't want to drive, so find me a bus that leaves today", []),
        ("Mach das Licht nicht an", ["a refusal"]),
        ("No enciendas la luz", ["a refusal"]),
        ("不要开灯", ["a refusal"]),
        ("Cancel my alarm", ["undoing"]),
        ("Is the light on?", ["a question"]),
        ("Can you set an alarm?", []),
    ],
)
def test_acts(request_text, found):
    assert acts(Words(request_text)) == found


def test_a_values_words_are_no_act():
    words = Words("Remind me to cancel the milk")
    assert acts(words, [(3, 6)]) == []
    assert acts(words) == ["undoing"]


def test_a_duel_parts_what_no_line_can_and_its_held_out_routes_are_fair():
    from toolkeep.engines.tagger.duel import Duel
    from toolkeep.engines.tagger.router import Notes, Router

    points = np.random.default_rng(0).normal(size=(300, 3))
    points = (
        (3**0.5 * points / np.linalg.norm(points, axis=1, keepdims=True))
        .astype(np.float16)
        .astype(np.float32)
    )
    sides = points[:, 0] * points[:, 1] > 0
    classes = [points[:200][~sides[:200]], points[:200][sides[:200]]]
    labels = np.repeat([0, 1], [len(own) for own in classes])
    plain, solved = (ridge.solve(classes, np.ones(200), tools) for tools in ((), (0, 1)))
    assert (plain.choices == labels).mean() < 0.65 < 0.85 < (solved.choices == labels).mean() < 1
    duel = Duel(*classes)
    router = Router(Notes(classes=["a", "b"], sharpness=9, duels=solved.duels, settled={}), solved.weights)
    routed = [router.ranked(point, lambda *_: duel)[0][0] == "b" for point in points[200:]]
    assert (routed == sides[200:]).mean() > 0.85
    assert duel.held_out[0] == pytest.approx(
        Duel(classes[0][1:], classes[1]).verdicts(classes[0][0]), abs=0.01
    )


@pytest.mark.parametrize(("long", "short"), [((0, 60), (62, 65)), ((5, 65), (0, 3))])
def test_a_long_value_does_not_crowd_out_a_short_one(long, short):
    scene = Utterance.of(Example(" ".join(f"w{chr(97 + n % 26)}" for n in range(65))))
    each = np.full((65, 2), -5.0)
    each[slice(*long), 0] = each[slice(*short), 1] = 2.0
    spans = np.full((65, 65, 2), -np.inf)
    for start in range(65):
        spans[start, : 65 - start] = each[start:].cumsum(0) - 3
    slots = [Slot(name=name, case="typed") for name in ("body", "to")]
    parser = Parser(scene, slots, [Names()] * 2, network.Scores(spans, np.zeros(0), np.zeros(0)))
    assert parser.parses()[0].arguments(slots) == {
        "body": scene.words.cut(long),
        "to": scene.words.cut(short),
    }


@pytest.mark.parametrize(("different", "foreign"), [(2, False), (20, True)])
def test_a_few_words_of_jargon_are_no_other_language(tiny_model, tmp_path, caplog, different, foreign):
    odd = [f"zq{letter}xj" for letter in "abcdefghijklmnopqrst"[:different]]
    examples = [
        Example(f"{odd[n % different]} {odd[(n + 1) % different]} {n}", [Call("t", {"a": n})])
        for n in range(20)
    ]
    toolkeep.init(tmp_path / "s", engine="tagger", encoder=tiny_model("bert"))
    toolkeep.learn(
        tmp_path / "s", tools=[ANY], examples=examples, settings={"tagger.effort": 0.05}, force=True
    )
    assert ("does not seem to know the examples' language" in caplog.text) == foreign
