"""The page in a real browser."""

import json
import re

import tiny
from playwright.sync_api import expect

import toolkeep
from toolkeep import Call, Example
from toolkeep.data.reading.chat import to_chat
from toolkeep.data.reading.inputs import read_inputs

MARKUP = "light the <img src=x onerror=\"document.title='run'\"> <script>document.title='run'</script> hall"


def saved(running, shop):
    """The decisions, as `learn` reads them."""
    inputs = read_inputs([running.decisions], toolkeep.Caller(shop).catalog)
    return {example.request: example.calls for example in inputs.train}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def ask(page, request):
    page.get_by_label("Request", exact=True).fill(request)
    page.keyboard.press("Enter")
    expect(page.locator("article .request")).to_have_text(request)
    expect(page.locator("main")).to_be_focused()


def decide(page, key):
    """Press a key in the inbox, and return the request that it decided."""
    request = page.locator("article .request").text_content()
    page.keyboard.press(key)
    expect(page.locator("article .request", has_text=request)).to_have_count(0)
    return request


def test_try_shows_the_call_and_its_words_and_a_lesson_learns_the_accepted_one(page, review, shop):
    page.goto((running := review()).link)
    expect(page.get_by_text("Ask it something")).to_be_visible()
    ask(page, "please light the attic")
    expect(page.locator(".answer .call")).to_have_text(re.compile(r"lamp\s*room attic"))
    expect(page.locator("mark[data-argument=room]")).to_have_text("attic")
    confidence = toolkeep.Caller(shop).call("please light the attic").confidence
    expect(page.locator(".confidence")).to_have_text(f"{confidence:.0%}")
    page.keyboard.press("a")
    expect(page.locator("#pending")).to_have_text("1")
    assert saved(running, shop) == {"please light the attic": (Call("lamp", {"room": "attic"}),)}

    page.keyboard.press("l")
    press(page, "Learn 1 decision")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Verdict")).to_contain_text("Version 4 learned 1 decision")
    expect(page.get_by_text("No decision is waiting")).to_be_visible()
    assert toolkeep.stored_examples(shop)[-1].request == "please light the attic"

    page.keyboard.press("v")
    page.get_by_label("Version 3").get_by_role("button", name="Roll back").click()
    expect(page.locator("#version")).to_have_text("version 3")
    expect(page.locator("#pending")).to_have_text("1")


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
    page.keyboard.press("c")
    page.get_by_label("Tool", exact=True).select_option("book")
    verdict, people = page.locator(".verdict"), page.get_by_label("people", exact=True)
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
    page.locator("[data-word='6']").drag_to(page.locator("[data-word='7']"))
    press(page, "Use the words for dishes")
    expect(page.locator("dialog mark[data-argument=dishes]")).to_have_text("pea soup")
    press(page, "Add to dishes")
    page.keyboard.type("rice")
    page.get_by_label("meal", exact=True).select_option("dinner")
    expect(verdict).to_have_text("This fits the schema.")
    people.press("Enter")
    expect(page.locator("dialog")).to_have_count(0)
    arguments = {"people": 2, "day": "2027-03-11", "meal": "dinner", "dishes": ["pea soup", "rice"]}
    assert saved(running, shop) == {request: (Call("book", arguments),)}
    assert "Today is 2027-03-10" in running.decisions.read_text(encoding="utf-8")


def test_a_lesson_that_would_break_a_pin_is_refused_and_changes_nothing(page, review, shop):
    theirs = [Example(f"{row.request} friend", row.calls) for row in tiny.examples("fan", calling="lamp")]
    page.goto(f"{(running := review()).link}#try")
    ask(page, pinned := "air the hall friend thanks")
    page.keyboard.press("p")
    expect(page.locator("#notice")).to_contain_text("Pinned in version 4")
    page.keyboard.press("a")
    expect(page.locator("#problem")).to_contain_text("This request is pinned")

    tiny.write(running.decisions, theirs[40:])
    before = (shop / "toolkeep.json").read_bytes()
    page.keyboard.press("l")
    press(page, "Learn 40 decisions")
    verdict = page.get_by_label("Verdict")
    expect(verdict).to_contain_text("The gate refused the lesson")
    expect(verdict.get_by_role("row").filter(has_text="(pins)")).to_contain_text("harmed")
    expect(verdict.get_by_role("listitem").filter(has_text=pinned)).to_contain_text('fan(room="hall")')
    assert (shop / "toolkeep.json").read_bytes() == before
    assert len(saved(running, shop)) == 40

    press(page, "Learn anyway")
    page.locator("dialog").get_by_role("button", name="Learn anyway").click()
    expect(page.locator("#version")).to_have_text("version 5")
    page.keyboard.press("v")
    (newest := page.get_by_label("Version 5")).get_by_text("What it mended and broke").click()
    broken = toolkeep.evaluate(shop, against=4).broken
    expect(newest).to_contain_text(f"Broke {len(broken)} case")
    expect(newest).to_contain_text("forced")


def test_misses_lead_to_a_wrong_label_which_can_be_fixed_or_erased(page, review, shop):
    page.goto(f"{(running := review()).link}#misses")
    wrong, rows = (
        "cool the cellar at once please",
        page.get_by_label("Examples", exact=True).get_by_role("listitem"),
    )
    page.get_by_role("button", name="lamp → fan").click()
    expect(rows.locator(".request")).to_have_text([wrong])
    press(page, "Show all")
    page.get_by_role("button", name="Doubtful labels").click()
    rows.filter(has_text=wrong).get_by_role("button", name="Fix").click()
    page.get_by_label("Tool", exact=True).select_option("fan")
    press(page, "Save")
    expect(page.locator("#pending")).to_have_text("1")
    assert saved(running, shop) == {wrong: (Call("fan", {"room": "cellar"}),)}

    page.get_by_role("button", name="All examples").click()
    page.get_by_label("Search the examples").fill("CELLAR at once")
    expect(rows).to_have_count(5)
    rows.filter(has_text=wrong).get_by_role("button", name="Erase").click()
    page.locator("dialog").get_by_role("button", name="Erase").click()
    expect(rows).to_have_count(4)
    assert wrong not in {example.request for example in toolkeep.stored_examples(shop)}
    assert wrong not in running.decisions.read_text()


def test_versions_are_plotted_compared_and_rolled_back(page, review, shop):
    page.goto(f"{review().link}#versions")
    tally = toolkeep.status(shop).history[3].scores["lamp"]
    expect(
        page.locator("circle", has_text=f"lamp, version 3: {tally.correct} of {tally.total}")
    ).to_have_count(1)
    (second := page.get_by_label("Version 2")).get_by_text("What it mended and broke").click()
    mended = toolkeep.evaluate(shop, version=2, against=1).mended
    expect(second).to_contain_text(f"Mended {len(mended)} cases")
    expect(second).to_contain_text(mended[0].example.request)
    page.get_by_label("Version 1").get_by_role("button", name="Roll back").click()
    expect(second.get_by_role("button", name="Make current")).to_be_visible()
    assert toolkeep.status(shop).tools == ["lamp"]
    toolkeep.rollback(shop, 2)
    expect(second.locator(".badge")).to_have_text("current")


def test_markup_is_text_in_every_view_and_a_narrow_window_holds_each(page, review, shop):
    suggested = Example(MARKUP, [Call("lamp", {"room": "<b>hall</b>"})], generated=True)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(review(json.dumps(to_chat(suggested)), '{"<i>odd</i>": 1}', name="log.jsonl").link)

    def shows(locator, text):
        expect(locator.first).to_contain_text(text)
        assert page.locator("main img, body script, main i:not(:empty), b b").count() == 0
        assert page.title() == "shop · toolkeep review"
        assert page.evaluate("document.documentElement.scrollWidth") == 360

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
