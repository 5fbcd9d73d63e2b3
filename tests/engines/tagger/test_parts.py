"""The tagger's arithmetic, each piece against a slower and plainer one."""

import random

import numpy as np
import pytest
import tiny

import toolkeep
from toolkeep import Call, Example, Tool, Turn
from toolkeep.data.splits import Row
from toolkeep.engines import hub
from toolkeep.engines.assignment import assign
from toolkeep.engines.models import pinned
from toolkeep.engines.slots import Names, Slot, Utterance
from toolkeep.engines.tagger import labels, network, ridge
from toolkeep.engines.tagger.features import Encoder
from toolkeep.engines.tagger.graph import convert
from toolkeep.engines.tagger.parsing import Parser
from toolkeep.engines.tagger.wording import acts
from toolkeep.tools.tool import Catalog
from toolkeep.values.words import Words

ANY = Tool("t", parameters={"type": "object", "properties": {name: {} for name in "abc"}})


def rows(*pairs, **more):
    return [Row(Example(request, [Call("t", arguments)], **more), "train") for request, arguments in pairs]


def encoder(model, folder):
    for name, data in zip(("graph", "tokenizer"), convert(pinned(model, hub.ENCODER)), strict=True):
        (folder / name).write_bytes(data)
    return Encoder.load(folder / "graph", folder / "tokenizer")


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
def test_features_follow_the_model(tiny_model, tmp_path, architecture):
    import transformers

    text = tiny.examples("lamp")[1].request
    alone = encoder(folder := tiny_model(architecture), tmp_path).encode(Words(text))
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")["input_ids"]
    last = transformers.AutoModel.from_pretrained(folder)(ids).last_hidden_state[0].mean(0).detach().numpy()
    assert alone.meaning @ last / np.linalg.norm(last) > 0.99


def test_a_text_past_the_encoders_limit_is_read_in_windows(tiny_model, tmp_path):
    own, rng = encoder(tiny_model("bert"), tmp_path), random.Random(0)
    rooms = own.encode(Words(" ".join(tiny.ROOMS))).words.astype(np.float32)
    for length in (38, 39, 56, 57, 200):
        said = rng.choices(range(len(rooms)), k=length)
        long = own.encode(Words(" ".join(tiny.ROOMS[room] for room in said)))
        assert (long.words @ rooms.T).argmax(1).tolist() == said


@pytest.mark.parametrize("width", [12, 40])
def test_the_routers_held_out_choices_are_those_of_a_router_that_lacks_the_example(width):
    rng = np.random.default_rng(0)
    classes = [
        (rng.normal(size=(8, width)) + 0.3 * rng.normal(size=width)).astype(np.float16) for _ in range(3)
    ]
    solved, features = ridge.solve(classes, np.ones(24)), np.concatenate(classes)
    refitted = [
        int((np.append(features[at], 1) @ ridge.solve(classes, np.arange(24) != at).weights).argmax())
        for at in range(24)
    ]
    assert solved.rivals[:, 0].tolist() == refitted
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
    assert assign(Catalog([ANY]), plain + follow_ups)["t"].strays == {}
    for many, cause in ((reworded, labels.REWORDED), (nested, labels.NESTED)):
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
        ("Mach das Licht nicht an", ["a refusal"]),
        ("No enciendas la luz", ["a refusal"]),
        ("不要开灯", ["a refusal"]),
        ("Lösche den Wecker", ["undoing"]),
        ("Ist das Licht an?", ["a question"]),
        ("Stell bitte einen Wecker", []),
    ],
)
def test_near_misses_in_languages_that_the_reader_lacks(request_text, found):
    assert acts(Words(request_text)) == found


def test_a_values_words_are_no_act():
    words = Words("Erinnere mich daran die Milch stornieren")
    assert acts(words, [(3, 6)]) == []
    assert acts(words) == ["undoing"]


def test_a_second_look_parts_what_no_line_can_and_its_held_out_routes_are_fair():
    from toolkeep.engines.tagger.pairwise import Pairwise
    from toolkeep.engines.tagger.router import Router, Routing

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
    assert (plain.rivals[:, 0] == labels).mean() < 0.65 < 0.85 < (solved.rivals[:, 0] == labels).mean() < 1
    duel = Pairwise(*classes)
    router = Router(Routing(classes=["a", "b"], sharpness=9, duels=solved.duels), {"weights": solved.weights})
    routed = [router.route(point, "ab", lambda *_: duel).shares["b"] > 0.5 for point in points[200:]]
    assert (routed == sides[200:]).mean() > 0.85
    assert duel.held_out[0] == pytest.approx(
        Pairwise(classes[0][1:], classes[1]).verdicts(classes[0][0]), abs=0.01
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
