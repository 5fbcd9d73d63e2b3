"""The page in a real browser."""

import json
import re
import threading
from contextlib import contextmanager
from dataclasses import replace

import tiny
from playwright.sync_api import expect

import toolkeep
from toolkeep import Answer, Call, Evaluation, Example, GateRefused, Update
from toolkeep.data.reading.chat import to_chat
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.engines.base import Explanation, Loose, Source
from toolkeep.review import snapshot
from toolkeep.review.desk import Desk
from toolkeep.scoring.gate import Broken, Finding
from toolkeep.scoring.outcome import Outcome, Tally

MARKUP = "light the <img src=x onerror=\"document.title='run'\"> <script>document.title='run'</script> hall"
HALL = Call("lamp", {"room": "hall"})
# Short words that lie on two lines, and what reaches past the window's edge.
MISFITS = r"""() => {
  const [found, texts] = [[], document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)];
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/(?<!\S)\w{2,14}(?!\S)/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      const lines = [...range.getClientRects()];
      if (lines.length > 1 || lines[0]?.right > innerWidth) found.push(word[0]);
    }
  }
  return found;
}"""


def saved(running, shop):
    """The decisions, as `learn` reads them."""
    inputs = read_inputs([running.decisions], toolkeep.Caller(shop).catalog)
    return {example.request: example.calls for example in inputs.train}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def ask(page, request, key="Enter"):
    page.get_by_label("Request", exact=True).fill(request)
    page.keyboard.press(key)
    expect(page.locator("article .request")).to_have_text(request)


def command(page, key):
    """In Try, a letter is a command only after Esc."""
    page.keyboard.press("Escape")
    page.keyboard.press(key)


def go(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def decide(page, key):
    """Press a key in the inbox, and return the request that it decided."""
    request = page.locator("article .request").text_content()
    page.keyboard.press(key)
    expect(page.locator("article .request", has_text=request)).to_have_count(0)
    return request


@contextmanager
def slow(page, route):
    """Hold the next request to this route until the block ends."""
    held = []
    page.route(f"**/api/{route}", lambda request: held.append(request), times=1)
    yield
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()


def test_a_lesson_of_accepted_answers_and_corrections_is_stopped_learned_and_rolled_back(
    page, review, shop, monkeypatch
):
    page.goto((running := review()).link)
    ask(page, accepted := "please light the attic")
    expect(page.locator(".answer .call")).to_have_text(re.compile(r"lamp\s*room attic"))
    expect(page.locator("mark[data-argument=room]")).to_have_text("attic")
    expect(page.locator(".confidence")).to_have_text(f"{toolkeep.Caller(shop).call(accepted).confidence:.0%}")
    command(page, "a")
    expect(page.locator("#pending")).to_have_text("1")
    # One example cannot outweigh the many that are like it.
    ask(page, corrected := "light the hall now please", "Shift+Enter")
    press(page, "No call")
    expect(page.locator("#pending")).to_have_text("2")
    assert saved(running, shop) == {accepted: (Call("lamp", {"room": "attic"}),), corrected: ()}

    learn, begin = toolkeep.learn, threading.Semaphore(0)
    monkeypatch.setattr(toolkeep, "learn", lambda *a, **k: begin.acquire(timeout=60) and learn(*a, **k))
    go(page, "Learn")
    press(page, "Learn 2 decisions")
    page.reload()
    with page.expect_response("**/api/stop"):
        press(page, "Stop")
    begin.release()
    expect(page.get_by_label("Verdict")).to_contain_text("The lesson was stopped")
    assert toolkeep.status(shop).version == 3

    press(page, "Learn 2 decisions")
    go(page, "Try")
    (box := page.get_by_label("Request", exact=True)).fill("air hall")
    box.evaluate("box => box.setSelectionRange(4, 4)")
    begin.release()
    expect(page.locator(".label")).to_contain_text("Learned label")
    page.keyboard.type("the ")
    expect(box).to_have_value("air the hall")
    go(page, "Learn")
    verdict = page.get_by_label("Verdict")
    expect(verdict).to_contain_text("Version 4 learned 2 decisions")
    expect(verdict).to_contain_text("1 correction did not take")
    expect(verdict).to_contain_text(f'"{corrected}" has')
    assert {accepted, corrected} <= {own.request for own in toolkeep.stored_examples(shop)}
    assert "(corrections)" not in toolkeep.status(shop).history[4].scores

    page.keyboard.press("v")
    page.get_by_label("Version 3").get_by_role("button", name="Roll back").click()
    expect(page.locator("#pending")).to_have_text("2")


def test_try_shows_a_label_asks_before_replacing_it_and_takes_typing_for_no_decision(page, review, shop):
    page.goto(f"{(running := review('now air the hall')).link}#try")
    ask(page, request := "light the hall for me")
    page.keyboard.type("snooze")
    page.locator("h1").click()
    page.keyboard.type("nap")
    expect(page.get_by_label("Request", exact=True)).to_have_value("snoozenap")
    assert not running.decisions.exists()

    command(page, "n")
    expect(page.locator(".label")).to_contain_text("Your decision, not learned yetNo call")
    command(page, "a")
    expect(page.get_by_label("Replace your decision?")).to_contain_text("room hall")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_have_count(0)
    assert saved(running, shop) == {request: ()}
    command(page, "a")
    press(page, "Replace")
    expect(page.locator(".label")).to_contain_text("room hall")
    command(page, "u")
    expect(page.locator("#notice")).to_contain_text(f'Undid lamp(room="hall") for "{request}". The decision')
    go(page, "Inbox")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()

    go(page, "Try")
    press(page, "Pin your label")
    press(page, "Replace")
    expect(page.locator(".label")).to_contain_text("PinnedNo call")
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    press(page, "Correct")
    page.get_by_label("Tool", exact=True).select_option("lamp")
    page.get_by_label("room", exact=True).fill("hall")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Replace its pin?")).to_be_visible()
    assert toolkeep.stored_examples(shop, pins=True) == [Example(request)]
    press(page, "Replace")
    expect(page.locator(".label")).to_contain_text("room hall")
    assert toolkeep.stored_examples(shop, pins=True) == [Example(request, [HALL])]


def test_a_conversation_shows_questions_carried_values_and_what_stopped_a_call(
    page, review, shop, monkeypatch
):
    """The answers are scripted, as this is about the page and not about the reader's judgement."""
    dinner = Call("book", {"meal": "dinner", "people": 2})
    sources = (Source("book", "meal", "dinner", 5, 11, turn=0), Source("book", "people", "two", 4, 7))
    stopped = Explanation(reason="it cannot account for that", loose=(Loose("in an hour", 15, 25),))
    answers = {
        "book dinner": Answer((), 0.9, problem="no", question="How many?", pending=Call("book")),
        "for two": Answer((dinner,), 0.9, explanation=Explanation(sources=sources)),
        "light the hall in an hour": Answer((), 0.8, explanation=stopped),
        "hall light": Answer((), 0.4, withheld=(HALL,)),
    }
    monkeypatch.setattr(snapshot.Snapshot, "answer", lambda _, example: answers[example.request])
    page.goto((running := review()).link)
    ask(page, "book dinner")
    expect(page.locator(".question")).to_have_text("How many?")
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    ask(page, "for two")
    expect(page.locator(".carried")).to_have_text('meal is carried over from "dinner".')
    expect(page.locator("mark")).to_have_text(["two"])
    ask(page, "light the hall in an hour")
    expect(page.locator("mark.loose")).to_have_text("in an hour")
    expect(page.locator(".context dd")).to_have_text(["book dinner", "How many?", "for two", str(dinner)])
    press(page, "Accept")
    expect(page.locator("#pending")).to_have_text("1")
    press(page, "New conversation")
    expect(page.get_by_text("Ask it something")).to_be_visible()
    ask(page, "hall light")
    press(page, "Use this call")
    expect(page.locator("#pending")).to_have_text("2")
    ask(page, "for two")
    expect(page.locator(".context dd")).to_have_text(["hall light", str(HALL)])
    declined, used = read_inputs([running.decisions], toolkeep.Caller(shop).catalog).train
    assert (declined.calls, declined.history[3].calls) == ((), (dinner,))
    assert used == Example("hall light", [HALL])


def test_a_press_waits_for_a_slow_action_unless_it_repeats_or_decides(page, review, shop):
    page.goto((running := review("now air the hall", "soon light the cellar")).link)
    with slow(page, "decide"):
        first = page.locator("article .request").text_content()
        press(page, "No call")
        press(page, "Skip")
        press(page, "Accept")
    expect(page.locator("article .request", has_text=first)).to_have_count(0)
    assert saved(running, shop) == {first: ()}

    go(page, "Try")
    ask(page, "light the attic")
    with slow(page, "answer"):
        press(page, "Accept")
        page.locator("#notice").get_by_role("button", name="Undo").dblclick()
        press(page, "New conversation")
    expect(page.get_by_text("Ask it something")).to_be_visible()
    expect(page.locator("#notice")).to_contain_text('for "light the attic"')
    assert saved(running, shop) == {first: ()}

    go(page, "Versions")
    rollbacks = []
    page.on("request", lambda request: "/rollback/" in request.url and rollbacks.append(request.url))
    with slow(page, "rollback/2"):
        page.get_by_label("Version 2").get_by_role("button", name="Roll back").dblclick()
    expect(page.locator("#version")).to_have_text("version 2")
    assert len(rollbacks) == 1


def test_one_key_decides_in_the_inbox_and_a_reload_loses_nothing(page, review, shop):
    requests = [
        "now air the hall",
        "now brighten the garage",
        "today cool the attic",
        "soon light the cellar",
    ]
    page.goto((running := review(*requests, "Light the hall!", requests[0].upper())).link)
    expect(page.locator("#waiting")).to_have_text("4")
    accepted, declined, skipped = (decide(page, key) for key in "ans")
    (last,) = set(requests) - {accepted, declined, skipped}
    page.reload()
    expect(page.locator("article .request")).to_have_text(last)
    assert saved(running, shop) == {accepted: toolkeep.Caller(shop).call(accepted).calls, declined: ()}

    for request in (skipped, declined):
        page.keyboard.press("u")
        expect(page.locator("article .request")).to_have_text(request)
        expect(page.locator("#notice")).to_contain_text(f'for "{request}"')
    assert list(saved(running, shop)) == [accepted]
    assert {decide(page, "s") for _ in range(3)} == {last, skipped, declined}
    expect(page.get_by_text("No request is waiting")).to_be_visible()
    page.keyboard.press("l")
    press(page, "Put them back")
    expect(page.locator("#waiting")).to_have_text("3")


def test_a_correction_takes_words_and_typed_values_and_outlasts_a_reload(page, review, shop):
    page.goto((running := review()).link)
    page.get_by_text("System message and time").click()
    page.get_by_label("Asked at").fill("2027-03-10T09:00")
    ask(page, request := "🍽 table for two tomorrow with pea soup and rice")
    command(page, "c")
    (tool := page.get_by_label("Tool", exact=True)).select_option("book")
    verdict, people = page.locator(".verdict"), page.get_by_label("people", exact=True)
    for clear in page.get_by_role("button", name="Clear").all()[::-1]:
        clear.click()
    expect(verdict).to_contain_text("needs a value for people")
    people.fill("9")
    expect(verdict).to_contain_text("greater than the maximum of 8")
    press(page, "Save")
    assert not running.decisions.exists()

    page.get_by_label("The request's words").focus()
    for key in ["ArrowRight"] * 4 + ["1"]:
        page.keyboard.press(key)
    expect(people).to_have_value("2")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("1")
    expect(verdict).to_contain_text('people: "tomorrow" is not one clear value')
    page.keyboard.press("2")
    expect(page.locator("dialog input[type=date]")).to_have_value("2027-03-11")

    page.reload()
    expect(page.locator("dialog input[type=number]")).to_have_value("2")
    tool.select_option("fan")
    # Its second letter would choose no call, if the list forgot the first.
    tool.press_sequentially("lan")
    expect(tool).to_have_value("lamp")
    tool.select_option("book")
    expect(people).to_have_value("2")
    page.locator("[data-word='3']").click()
    press(page, "Use the words for dishes")
    expect(people).to_have_value("")
    press(page, "Use the words for people")
    expect(page.get_by_label("dishes", exact=True)).to_have_value("")
    expect(page.get_by_label("The request's words")).to_be_focused()
    page.locator("[data-word='6']").drag_to(page.locator("[data-word='7']"))
    press(page, "Use the words for dishes")
    expect(page.locator("dialog mark[data-argument=dishes]")).to_have_text("pea soup")
    press(page, "Add to dishes")
    page.keyboard.type("bread")
    page.get_by_label("meal", exact=True).select_option("dinner")
    expect(verdict).to_have_text("This fits the schema.")
    page.locator("[data-word='9']").click()
    page.keyboard.press("4")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_have_count(0)
    arguments = {"people": 2, "day": "2027-03-11", "meal": "dinner", "dishes": ["pea soup", "bread", "rice"]}
    assert saved(running, shop) == {request: (Call("book", arguments),)}
    assert json.loads(running.decisions.read_bytes())["now"] == "2027-03-10T09:00:00"


def test_a_refusal_marks_the_pin_and_can_be_forced_only_for_its_own_decisions(page, review, monkeypatch):
    def harmed(group, request):
        broken = [Broken(request=request, expected="fan()", actual="lamp()")]
        return Finding(tool=group, verdict="harmed", broken=broken)

    def learn(_, *, examples, force, **__):
        lessons.append((len(examples), force))
        if not force:
            raise GateRefused((harmed("fan", "air it"), harmed("(pins)", "cool it")))
        return Update(3, changed=True)

    lessons, running = [], review()
    monkeypatch.setattr(toolkeep, "learn", learn)
    tiny.write(running.decisions, tiny.examples("fan", calling="lamp")[:3])
    page.goto(f"{running.link}#learn")
    press(page, "Learn 3 decisions")
    verdict = page.get_by_label("Verdict")
    expect(verdict.locator(".request")).to_have_text(["cool itpinned", "air it"])
    expect(anyway := verdict.get_by_role("button", name="Learn anyway")).to_be_visible()
    page.get_by_role("button", name="Undo").first.click()
    expect(verdict).to_contain_text("have changed since")
    expect(anyway).to_have_count(0)

    press(page, "Learn 2 decisions")
    anyway.click()
    page.locator("dialog").get_by_role("button", name="Learn anyway").click()
    expect(page.get_by_text("No decision is waiting")).to_be_visible()
    assert lessons == [(3, False), (2, False), (2, True)]


def test_misses_lead_to_a_wrong_label_which_can_be_fixed_or_erased(page, review, shop, monkeypatch):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{(running := review()).link}#misses")
    wrong, rows = (
        "cool the cellar at once please",
        page.get_by_label("Examples", exact=True).get_by_role("listitem"),
    )
    page.get_by_role("button", name="lamp → fan").click()
    expect(rows.locator(".request")).to_have_text([wrong])
    expect(rows).to_be_in_viewport()
    press(page, "Show all")
    rows.filter(has_text=wrong).get_by_role("button", name="Fix").click()
    page.get_by_label("Tool", exact=True).select_option("fan")
    press(page, "Save")
    expect(page.locator("#pending")).to_have_text("1")
    assert saved(running, shop) == {wrong: (Call("fan", {"room": "cellar"}),)}

    expect(rows.filter(has_text=wrong)).to_contain_text("Your decisionfan")
    rows.filter(has_text=wrong).get_by_role("button", name="Fix").click()
    expect(page.get_by_label("Tool", exact=True)).to_have_value("fan")
    page.get_by_label("Tool", exact=True).select_option("No call")
    press(page, "Save")
    page.get_by_label("Replace your decision?").get_by_role("button", name="Cancel").click()
    page.keyboard.press("Escape")
    assert saved(running, shop) == {wrong: (Call("fan", {"room": "cellar"}),)}

    page.get_by_role("button", name="All examples").click()
    page.get_by_label("Search the examples").fill("CELLAR at once")
    expect(rows).to_have_count(5)
    rows.filter(has_text=wrong).get_by_role("button", name="Erase").click()
    monkeypatch.setattr(Desk, "erase", lambda _, example: erased.append(example.request))
    erased = []
    with page.expect_response("**/api/erase"):
        page.locator("dialog").get_by_role("button", name="Erase").click()
    assert erased == [wrong]


def test_misses_put_wrong_calls_first_and_plot_both_kinds(page, review, monkeypatch):
    outcomes = (
        Outcome(Example("held back", [HALL]), (), 0.45, withheld=(HALL,)),
        Outcome(Example("unsure"), (HALL,), 0.65),
        Outcome(Example("sure"), (HALL,), 0.97),
        Outcome(Example("right", [HALL]), (HALL,), 0.75),
    )
    monkeypatch.setattr(snapshot, "held_out", lambda *_: Evaluation(outcomes))
    page.goto(f"{review().link}#misses")
    order = ["Wrong calls", "sure", "unsure", "Missed calls", "held back"]
    expect(page.locator(".inset, .request")).to_have_text(order)
    expect(page.locator(".heading")).to_contain_text("25% are right, with 2 wrong calls and 1 missed call")
    points = {"2 wrong calls at a floor of 0", "0 missed calls at a floor of 0"}
    points |= {"1 wrong call at a floor of 0.8", "2 missed calls at a floor of 0.8"}
    assert points <= set(page.locator("circle").all_text_contents())
    page.get_by_role("button", name="Doubtful labels").click()
    expect(page.locator(".request")).to_have_text(["sure"])


def test_versions_are_plotted_compared_and_rolled_back(page, review, shop, monkeypatch):
    page.goto(f"{review().link}#versions")
    tally = toolkeep.status(shop).history[3].scores["lamp"]
    expect(
        page.locator("circle", has_text=f"lamp, version 3: {tally.correct} of {tally.total}")
    ).to_have_count(1)
    (second := page.get_by_label("Version 2")).get_by_text("What it mended and broke").click()
    expect(second.locator("section").first).to_contain_text(re.compile(r"Mended \d\d cases.*Labelfan\("))
    expect(second).to_contain_text("These answers are held out")
    page.get_by_label("Version 1").get_by_role("button", name="Roll back").click()
    expect(second.get_by_role("button", name="Make current")).to_be_visible()
    status = toolkeep.status(shop)
    assert status.tools == ["lamp"]
    expect(page.locator(".legend button")).to_have_text(
        [f"lamp{status.history[1].scores['lamp'].accuracy:.0%}"]
    )

    many = {f"tool_{number}": Tally(correct=number, total=15) for number in range(15)}
    status.history[2] = replace(status.history[2], tools=list(many), scores=many)
    monkeypatch.setattr(toolkeep, "status", lambda _: status)
    toolkeep.rollback(shop, 2)
    expect(page.locator(".series")).to_have_count(15)
    assert (
        len(set(page.locator("circle").evaluate_all("all => all.map(c => getComputedStyle(c).fill)"))) == 15
    )


def test_a_store_starts_from_nothing_but_definitions_and_a_log(page, review, tmp_path):
    toolkeep.init(store := tmp_path / "new")
    page.goto((running := review("light the hall", store=store)).link)
    for view in ("Try", "Inbox", "Misses", "Versions", "Learn"):
        go(page, view)
        expect(page.locator("h1")).to_contain_text(view)
        expect(page.locator(".empty")).to_contain_text(f"toolkeep learn {store} tools.json")
    toolkeep.learn(store, tools=[tiny.LAMP])
    go(page, "Misses")
    expect(page.locator(".empty")).to_contain_text("No example has a score")
    go(page, "Inbox")
    press(page, "Correct")
    page.get_by_label("Tool", exact=True).select_option("lamp")
    page.locator("[data-word='2']").click()
    press(page, "Use the words for room")
    page.keyboard.press("Enter")
    expect(page.locator("#pending")).to_have_text("1")
    assert saved(running, store) == {"light the hall": (HALL,)}


def test_markup_is_text_in_every_view_and_a_narrow_window_holds_each(page, review, shop):
    suggested = Example(MARKUP, [Call("lamp", {"room": "<b>hall</b>"})], generated=True)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(review(json.dumps(to_chat(suggested)), '{"<i>odd</i>": 1}', name="log.jsonl").link)

    def shows(locator, text):
        expect(locator.first).to_contain_text(text)
        assert page.locator("main img, body script, main i:not(:empty), b b").count() == 0
        assert page.title() == "shop · toolkeep review"
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate(MISFITS) == []

    shows(page.locator("article .request"), MARKUP)
    shows(page.locator("details.note"), "log.jsonl:2: neither an example nor a tool")
    page.keyboard.press("c")
    shows(page.locator("dialog .request"), MARKUP)
    page.keyboard.press("Escape")
    decide(page, "f")
    page.keyboard.press("l")
    shows(page.get_by_label("Decisions"), "<b>hall</b>")
    toolkeep.pin(shop, examples=[suggested])
    page.keyboard.press("m")
    page.get_by_role("button", name="Pins").click()
    shows(page.get_by_label("Examples", exact=True), MARKUP)
    page.keyboard.press("v")
    shows(page.get_by_label("Version 4"), "pin 1 case")
    page.keyboard.press("t")
    ask(page, MARKUP)
    shows(page.locator("article .request"), MARKUP)
    ask(page, "light the hall " * 40 + "now")
    command(page, "c")
    page.get_by_label("The request's words").press("End")
    expect(page.locator(".selected")).to_be_in_viewport()
