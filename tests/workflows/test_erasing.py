import json
import os
import shutil
from pathlib import Path

import pytest
import tiny
from cachetools import cached

import toolkeep
from toolkeep import Call, Declined, Example, GateRefused, InputError, Turn
from toolkeep.data.reading.chat import to_chat
from toolkeep.engines.auto import untested
from toolkeep.store import files
from toolkeep.store.store import Store
from toolkeep.store.writer import writer
from toolkeep.workflows.selection import Exactly, Holding, takes_line

HALL = {"room": "hall"}
SECRET = Example("light the hall for Zoë Quux", [Call("lamp", HALL)])
IMPLIED = [
    Example(f"light the usual place {please}".strip(), [Call("lamp", {"room": "Quux's den"})])
    for please in tiny.PLEASE
]
"""A head keeps such a value as text, since no request says it."""
BOTH = tiny.QUICK | tiny.SETTINGS


@pytest.fixture(params=["store", "tagged"])
def either(request):
    return request.getfixturevalue(request.param)


def holding(store, text):
    forms = [text.encode(), json.dumps(text)[1:-1].encode()]
    return [
        path
        for path in store.rglob("*")
        if path.is_file() and any(form in path.read_bytes() for form in forms)
    ]


def checksums(store):
    return {files.file_checksum(path) for path in store.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("text", "taken", "left"),
    [
        ("Ann", ["call ann", "Ann's phone", "mail ann_lee@x.org", "ＡＮＮ"], ["I cannot", "Anna", "Anné"]),
        ("6+2", ["what is 6+2?", "6 + 2"], ["6*2", "16+2", "6+25", "6 2"]),
        ("Zoë  quux", ["ZOE\u0308\nQuux"], ["Zoë", "Zoë Quuxley"]),
        ("张三", ["给张三打电话"], ["张四"]),
        ("राम", ["राम को बुलाओ"], ["रामा को बुलाओ"]),
    ],
)
def test_matching_takes_whole_words(text, taken, left):
    assert [own for own in taken + left if Holding(text).takes(Example(own))] == taken


def test_a_line_of_a_log_is_matched_by_what_was_said():
    def line(example, **more):
        return json.dumps(to_chat(example) | more).encode()

    called = line(Example("ring her", [Call("dial", {"who": "Zoë"})]), now="2027-03-10T09:00", by="Quux")
    texts = ["zoë", "quux", "her", "user", "function", "dial", "who", "10"]
    assert [text for text in texts if takes_line(Holding(text), called)] == texts[:3]
    assert takes_line(Holding("quux"), b'{"torn": "Quux')

    exactly, told = Exactly([Example("Timer")]), Example("Timer", history=[Turn("system", "Be brief.")])
    taken = [line(told), b'{"request": "Timer"}', line(Example("Timer"), review={})]
    taken += [line(Example("timer"), review={"replaces": json.loads(taken[-1])})]
    left = [
        line(told, review={}),
        line(Example("stop it", [Call("stop", {"what": "Timer"})])),
        b"Timer",
        b"[]",
    ]
    assert [own for own in taken + left if takes_line(exactly, own)] == taken


def test_a_file_erases_exactly_its_examples(tagged, tmp_path, caplog):
    gone = Example("hall", [Call("lamp", HALL)])
    near = [
        Example("Hall!", gone.calls),
        Example("hall", gone.calls, [Turn("system", "You are in the east wing.")]),
        Example("light the attic", [Call("lamp", {"room": "attic"})], [Turn("user", "hall")]),
    ]
    toolkeep.learn(tagged, examples=[gone, *near], corrections=False, settings=tiny.QUICK, force=True)
    before = toolkeep.stored_examples(tagged)
    file = tiny.write(tmp_path / "gone.jsonl", [gone, Example("never taught")])
    assert toolkeep.erase(tagged, file, settings=tiny.QUICK).requests == ["hall"]
    assert toolkeep.stored_examples(tagged) == [example for example in before if example != gone]
    assert "stay in 3 other examples" in caplog.text and "gone.jsonl:2" in caplog.text


def test_nothing_changes_without_a_yes_or_a_match(tagged):
    before, shown = checksums(tagged), []
    with pytest.raises(Declined):
        toolkeep.erase(tagged, matching="cool the attic", confirm=shown.append)
    assert shown == [toolkeep.erase(tagged, matching="cool the attic", dry_run=True)]
    assert (len(shown[0].requests), shown[0].to_refit) == (10, [2])
    assert not toolkeep.erase(tagged, matching="coo", confirm=pytest.fail).anything
    for wrong in ({}, {"matching": " "}, {"matching": "x", "examples": [SECRET]}):
        with pytest.raises(InputError, match="erase"):
            toolkeep.erase(tagged, **wrong)
    assert checksums(tagged) == before


def test_neither_the_text_nor_what_learned_from_it_stays(either):
    toolkeep.learn(either, examples=[SECRET], settings=BOTH, force=True)
    toolkeep.retire(either, "fan")
    with pytest.raises(GateRefused):
        tiny.teach(
            either,
            "door",
            examples=[Example(row.request, [Call("door", HALL)]) for row in (SECRET, *tiny.examples("lamp"))],
            settings=BOTH,
        )
    log = tiny.write(either / "logs" / "fallback.jsonl", [tiny.examples("lamp")[0], SECRET])
    store = Store(either)
    earlier = {*store.version(2).files.values()}
    learned = {own for name, own in store.version(3).files.items() if name.endswith(".safetensors")} - earlier
    assert learned and holding(either, SECRET.key)

    done = toolkeep.erase(either, matching="ZOË  quux", settings=BOTH, seed=1)
    assert (done.requests, done.log_lines, done.version, done.to_refit) == ([SECRET.request], 1, 5, [3, 4])
    assert len(log.read_text().splitlines()) == 1
    assert earlier <= checksums(either)
    for version in (5, 3):
        toolkeep.rollback(either, version)
        assert toolkeep.Caller(either).call("light the hall please").calls == (Call("lamp", HALL),)
        assert learned.isdisjoint(checksums(either))
        assert [holding(either, text) for text in ("Zoë", "Quux", SECRET.key)] == [[], [], []]
    assert tiny.teach(either, "door", settings=BOTH, force=True).version == 6


@pytest.fixture(scope="module")
def _implied(_tagged, tmp_path_factory):
    store = shutil.copytree(_tagged, tmp_path_factory.mktemp("implied") / "store")
    toolkeep.learn(store, examples=IMPLIED, corrections=False, settings=tiny.QUICK, force=True)
    toolkeep.pin(store, examples=[Example("air the hall for me", [Call("fan", HALL)])])
    assert any("heads" in path.parts for path in holding(store, "Quux"))
    return store


@pytest.fixture
def implied(_implied, tmp_path):
    """Version 3 has learned `IMPLIED`, and version 4 has a pin besides."""
    return shutil.copytree(_implied, tmp_path / "implied")


def test_an_older_version_loses_only_what_learned_and_is_refitted_when_used(implied, tmp_path):
    store = Store(implied)
    before = store.with_record(store.version(3))
    toolkeep.erase(implied, examples=IMPLIED, settings=tiny.QUICK)
    left = store.with_record(store.version(3))
    assert holding(implied, "Quux") == []
    assert not [name for name in left.files if "lamp" in name or "route" in name]
    assert {name for name in before.files if "fan" in name} < left.files.keys()
    erased = {example.key for example in IMPLIED}
    assert left.best["fan"] == before.best["fan"]
    assert left.latest["lamp"].right == {
        k: v for k, v in before.latest["lamp"].right.items() if k not in erased
    }
    assert toolkeep.status(implied).history[3].scores["lamp"].total == 80
    assert toolkeep.prune(implied, damaged=True) == []

    compared = toolkeep.evaluate(implied, against=3)
    assert (compared.tools["lamp"].total, compared.broken, compared.mended) == (80, [], [])
    assert left.files.items() < store.version(3).files.items()
    toolkeep.export_model(implied, tmp_path / "out", format="onnx", version=4)
    assert holding(tmp_path / "out", "Quux") == holding(implied, "Quux") == []
    assert "in plain text, the values" in (tmp_path / "out" / "README.md").read_text()
    assert [(own.number, own.refit) for own in store.versions()] == [(number, None) for number in range(6)]
    assert store.current_number() == 5


def test_a_generator_beside_the_tagger_is_lost_only_for_its_own_examples(tagged):
    door = toolkeep.Tool("door", parameters={"type": "object", "properties": {"where": {"type": "object"}}})
    rows = [
        Example(row.request, [Call("door", {"where": row.calls[0].arguments})])
        for row in tiny.examples("door")
    ]
    toolkeep.learn(tagged, tools=[door], examples=rows, settings=BOTH, force=True)
    store, adapter = Store(tagged), "adapter_model.safetensors"
    trained = store.current().files[adapter]
    toolkeep.erase(tagged, matching="cool the attic", settings=BOTH)
    assert store.version(3).files[adapter] == store.version(4).files[adapter] == trained
    toolkeep.erase(tagged, matching="lock the attic", settings=BOTH)
    assert toolkeep.Caller(tagged, version=3).call("shut the hall").calls == (Call("door", {"where": HALL}),)
    assert store.version(3).files[adapter] in checksums(tagged) and trained not in checksums(tagged)
    toolkeep.erase(tagged, examples=rows, settings=BOTH)
    assert (store.current().by_generator, adapter in store.current().files) == ([], False)


def test_a_version_that_was_rolled_back_is_erased_too(implied):
    toolkeep.rollback(implied, 2)
    done = toolkeep.erase(implied, matching="quux", prune=True)
    assert (done.version, done.pruned, done.to_refit, holding(implied, "Quux")) == (2, [3, 4], [], [])
    with pytest.raises(InputError, match="pruned"):
        toolkeep.rollback(implied, 3)


def test_reports_and_exports_inside_the_store_go(implied):
    wrong = Example("cool the cellar for Quux", [Call("lamp", {"room": "cellar"})])
    toolkeep.learn(implied, examples=[wrong], corrections=False, settings=tiny.QUICK, force=True)
    page = toolkeep.write_report(implied)
    (notes := page.with_name("notes.txt")).write_text("mine")
    for version in (2, 3):
        toolkeep.export_model(implied, implied / f"v{version}", format="onnx", version=version)
    assert page in holding(implied, "Quux")
    done = toolkeep.erase(implied, matching="quux", settings=tiny.QUICK)
    assert (done.copies, holding(implied, "Quux")) == ([page.parent, implied / "v3"], [])
    assert notes.exists() and (implied / "v2" / "run.py").exists()


def test_the_weights_that_an_earlier_release_left_go(implied):
    """It made a clean version, and took only the examples out of the older ones' manifests."""
    store, head = Store(implied), Store(implied).head()
    toolkeep.rollback(implied, 2)
    for number in (3, 4):
        version = store.version(number)
        rest = [own for own in version.examples if "Quux" not in store.examples_file(own).read_text()]
        manifest = version.but(examples=rest).model_dump_json().encode()
        head.versions[number] = checksum = files.checksum(manifest)
        files.write(store.folder(number) / f"manifest-{checksum[:16]}.json", manifest)
    files.write(implied / "toolkeep.json", head.model_copy(update={"current": 2}).encode())
    with writer(store) as changing:
        changing.sweep()
    assert holding(implied, "Quux")
    done = toolkeep.erase(implied, matching="quux", settings=tiny.QUICK)
    assert (done.requests, done.version, done.to_refit, holding(implied, "Quux")) == ([], 2, [3, 4], [])
    toolkeep.rollback(implied, 3)
    assert not toolkeep.erase(implied, matching="quux").anything


def test_erasing_a_pin_trains_nothing(tagged):
    toolkeep.pin(tagged, examples=[SECRET])
    done, store = toolkeep.erase(tagged, examples=[SECRET]), Store(tagged)
    assert (done.version, done.to_refit, store.current().files) == (4, [], store.version(2).files)
    assert holding(tagged, "Quux") == holding(tagged, SECRET.key) == []


def test_a_generator_without_examples_calls_nothing(store):
    toolkeep.erase(store, matching="the")
    assert not list(store.rglob("*.safetensors"))
    for version in (None, 1):
        assert toolkeep.Caller(store, version=version).call("light the hall").calls == ()


def test_a_tagger_without_examples_keeps_its_models_and_reads_the_definitions(tagged):
    pretrained = {n: own for n, own in Store(tagged).current().files.items() if n.endswith(".onnx")}
    toolkeep.erase(tagged, matching="the")
    for number, tools in ((None, ["lamp", "fan"]), (1, ["lamp"])):
        version = toolkeep.Caller(tagged, version=number).version
        assert pretrained.items() < version.files.items() and "tagger/router.safetensors" in version.files
        assert (untested(version), {"lamp", "fan"} & set(version.scores)) == (tools, set())
    assert not list(tagged.rglob("lamp-*"))


@pytest.mark.parametrize(("form", "number", "settings"), [(1, 3, tiny.SETTINGS), (2, 4, tiny.QUICK)])
def test_a_released_store_can_be_erased_from(form, number, settings, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / f"store/format-{form}", tmp_path / "copy"))
    scored = [set(entry.scores) for entry in toolkeep.status("store").history]
    done = toolkeep.erase("store", matching="attic", settings=settings)
    assert number in done.to_refit and not [
        p for p in holding(Path("store"), "attic") if "token" not in p.name
    ]
    assert [set(entry.scores) for entry in toolkeep.status("store").history[:-1]] == scored
    toolkeep.rollback("store", number)
    assert [call.name for call in toolkeep.Caller("store", floor=0).call("light the hall").calls] == ["lamp"]


def test_a_stop_at_every_write_of_erase_leaves_a_whole_store(tagged, tmp_path):
    """The store is copied before each write, which is what a kill at that moment would leave."""
    toolkeep.learn(tagged, examples=[SECRET], settings=tiny.QUICK)
    moments = []

    def watched(write):
        def first_copy(path, *rest, **options):
            if Path(path).is_relative_to(tagged):
                moments.append(shutil.copytree(tagged, tmp_path / str(len(moments)), copy_function=os.link))
            return write(path, *rest, **options)

        return first_copy

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, watched(getattr(Path, name)))
        toolkeep.erase(tagged, matching="Quux", settings=tiny.QUICK)
    assert len(moments) > 20
    # The copies are links to the same few files, of which the reader's are large.
    once = cached({}, key=lambda path: path.stat().st_ino)(files.file_checksum)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "file_checksum", once)
        for copy in moments:
            for version in (opened := Store(copy)).versions():
                opened.check(version)
    assert {Store(copy).current_number() for copy in moments} == {3, 4}
    for copy in moments[::4]:
        toolkeep.erase(copy, matching="Quux", settings=tiny.QUICK)
        assert holding(copy, "Quux") == []
