"""What marked words give an argument. The marked words are between « and », and the requests are model-written."""

import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from toolkeep.data.example import Example, Turn
from toolkeep.engines.slots import Slot, Utterance, find_slots
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Tool

TODAY = "Today is Wednesday, 2027-03-10. The current time is 09:00."
LONDON = f"{TODAY} The user's time zone is Europe/London."
NUMBER, INTEGER, TEXT = {"type": "number"}, {"type": "integer"}, {"type": "string"}
DATE, MOMENT = TEXT | {"format": "date"}, TEXT | {"format": "date-time"}
CLOCK = TEXT | {"description": "The time, as HH:MM"}
LOCAL = TEXT | {"description": "Local time, as YYYY-MM-DDTHH:MM:SS"}
REFUSED = "refused"


@pytest.fixture(autouse=True)
def machine_zone(monkeypatch):
    def set_to(rule):
        monkeypatch.setenv("TZ", rule)
        time.tzset()

    set_to("UTC")
    yield set_to
    monkeypatch.undo()
    time.tzset()


def said(text, system=TODAY, now=None):
    return Utterance.of(Example(text, history=(Turn("system", system),), now=now))


def slot_of(arguments, examples=()):
    """The first argument's, as a store gives it back."""
    tool, name = Tool("tool", parameters={"properties": arguments}), next(iter(arguments))
    slot = find_slots(tool, [(said(text), Call("tool", {name: value})) for text, value in examples])[0]
    return tool, Slot.model_validate_json(slot.model_dump_json())


def resolved(arguments, marked, examples=(), **context):
    tool, slot = slot_of(arguments, examples)
    start, end = re.search("«.*»", marked).span()
    utterance = said(re.sub("[«»]", "", marked), **context)
    return slot.resolve(utterance, utterance.words.span(start, end - 2), slot.names(utterance, tool))


def outcome(arguments, marked, examples=(), **context):
    """The value, a set of rivals, or `REFUSED`."""
    found = resolved(arguments, marked, examples, **context)
    if found.problem:
        assert not found.values and next(iter(arguments)) in found.problem
        return REFUSED
    return set(found.rivals) or found.values[0][0]


@pytest.mark.parametrize(
    ("marked", "value"),
    [
        ("«1 500» of them", 1500),
        ("1 «500» of them", {1500, 500}),
        ("1 «000»", 1000),
        ("to minus «5»", -5),
        ("to -«5»", -5),
        ("9 minus «3»", 3),
        ("1e«3»", 1000),
        ("1e«300»", REFUSED),
        ("2^«10»", REFUSED),
        ("version 1.«2».3", REFUSED),
        ("«5» degrees below zero", -5),
        ("«5» °C below zero", -5),
        ("twenty «five»", 25),
        ("«1».5 million", 1500000),
        ("$«2»m", 2000000),
        ("1,«234».50", 1234.5),
        ("at («3»,4)", 3),
        ("1 «1»/2", 1.5),
        ("rate it «4»/5", {0.8, 4}),
        ("«2.500»", {2.5, 2500}),
        ("«twelve» dollars and fifty cents", 12.5),
        ("«5» dollars and 3 apples", 5),
        ("roots of 1 «5» 6", {156, 5}),
        ("«a 20» please", 20),
        ("«5 or 6»", {5, 6}),
        ("plus or minus «2.5»", 2.5),
        ("n=«20» k=5", {20000, 20}),
        ("the ones «4.0» and 4.4", 4),
        ("«many»", REFUSED),
    ],
)
def test_a_number_is_its_whole_phrase(marked, value):
    assert outcome({"x": NUMBER}, marked) == value


@pytest.mark.parametrize(
    ("schema", "marked"),
    [
        (NUMBER, "«twenty» fiev"), (NUMBER, "twnety «five»"), (NUMBER, "Thrity «two»"), (NUMBER, "«twenty»-sevn"),
        (NUMBER, "«two» hundered"), (NUMBER, "«3» thousnd"), (NUMBER, "«one hundred» twentyfive"),
        (NUMBER, "«two hundred» and fivty"), (NUMBER, "«2»O minutes"), (NUMBER, "«twenty» too dollars"),
        (NUMBER, "too «hundred»"), (NUMBER, "«thirty» for minutes"), (NUMBER, "«twenty» tree degrees"),
        (DATE, "«May twenty» frist"), (CLOCK, "«six forty» fiev am"),
    ],
)  # fmt: skip
def test_the_rest_of_a_mistyped_number_is_no_value(schema, marked):
    found = resolved({"x": schema}, marked)
    assert not found.values and "mistyped number" in found.problem


@pytest.mark.parametrize(
    "marked",
    [
        "«twenty» for the kitchen", "from «twenty» to thirty", "convert «twenty» to dollars",
        "«twenty» nice pens", "«twenty» Fivr shares", "a «twenty» night stay", "I ate «twenty» almonds",
        "«twenty» pens and fiev cups", "make it «twenty» too", "«20»o'clock", "«20»oz",
    ],
)  # fmt: skip
def test_a_word_that_only_resembles_a_number_leaves_its_neighbour_alone(marked):
    assert outcome({"x": NUMBER}, marked) == 20


def test_examples_and_types_settle_what_is_one_number():
    assert outcome({"x": INTEGER}, "rate it «4»/5", [("give it 3/5", 3)]) == 4
    assert outcome({"x": INTEGER}, "1 «500»", [("take 2 300", 2300)]) == 1500
    assert outcome({"x": {"type": "array", "items": INTEGER}}, "100 «200» 300") == 200
    assert outcome({"x": INTEGER}, "in «nineteen eighty»") == 1980
    assert outcome({"x": INTEGER}, "«2».5") == REFUSED
    assert outcome({"exponent": INTEGER}, "2^«10»") == 10
    assert outcome({"temperature": NUMBER}, "at «300»K") == 300
    assert outcome({"x": TEXT}, "pay 1,«000» now") == "1,000"
    assert outcome({"x": TEXT}, "play «One Two Three»") == "One Two Three"
    assert outcome({"x": {"enum": ["1", "2"]}}, "«2».5 rooms") == REFUSED


@pytest.mark.parametrize(
    ("schema", "marked", "value"),
    [
        (TEXT, "phone «5» 5 5 0 1 9 6", "5550196"),
        (TEXT, "dial «five five five oh one seven three»", "5550173"),
        (TEXT, "ring triple «five zero one six eight»", "5550168"),
        (TEXT, "call 555-«0142»", "555-0142"),
        (TEXT | {"pattern": "^[0-9]+$"}, "call 555-«0142»", "5550142"),
        (TEXT | {"pattern": "^[0-9]+$"}, "call «5550142» 2 times", "5550142"),
        (TEXT | {"pattern": "^[0-9]+$"}, "call «1».5", REFUSED),
        (TEXT, "pay 20-45-77 «40112983»", "40112983"),
        (TEXT, "«oh oh seven»", "007"),
        (INTEGER, "ticket «four» two seven", 427),
        (INTEGER, "ticket «12» 30 times", 12),
    ],
)
def test_digits_may_be_spoken_one_by_one(schema, marked, value):
    assert outcome({"number": schema}, marked) == value


@pytest.mark.parametrize(
    ("name", "schema", "marked", "value"),
    [
        ("celsius", NUMBER, "to «68» degrees Fahrenheit", 20),
        ("celsius", NUMBER, "«77»°F", 25),
        ("celsius", NUMBER, "«21» degrees in the hall", 21),
        ("celsius", NUMBER, "up by «9» degrees Fahrenheit", 5),
        ("celsius", NUMBER, "«4» degrees Fahrenheit below zero", -20),
        ("celsius", INTEGER, "«70» F", 21),
        ("weight_kg", NUMBER, "«2» metric tons", 2000),
        ("weight_kg", NUMBER, "«2» tons", {2000, 1814.36948}),
        ("weight_kg", NUMBER, "«2» liters", REFUSED),
        ("weight_kg", INTEGER, "«1005» grams", REFUSED),
        ("height", INTEGER | {"description": "Height in cm"}, "«5» foot 11", 180),
        ("meters", NUMBER, "«half» a mile", 804.672),
        ("distance_km", NUMBER, "a «5»k run", 5),
        ("dollars", NUMBER, "«50» euros", REFUSED),
        ("dollars", NUMBER, "€«50»", REFUSED),
        ("dollars", NUMBER, "«50» cents", 0.5),
        ("dollars", NUMBER, "«twelve» dollars and fifty cents", 12.5),
        ("dollars", NUMBER, "«500» a month", 500),
        ("amount_cents", INTEGER, "$«19.99»", 1999),
        ("rate", NUMBER | {"description": "The rate, as a decimal"}, "«5»%", 0.05),
        ("percent", INTEGER, "to «half»", 50),
        ("minutes", INTEGER, "«2» hours", 120),
        ("minutes", INTEGER, "«180» seconds", 3),
        ("minutes", INTEGER, "«90» seconds", REFUSED),
        ("minutes", INTEGER, "«1» hour and ten minutes", 70),
        ("minutes", INTEGER, "«1 500» minutes", 1500),
        ("minutes", INTEGER, "1 «500 minutes»", {1500, 500}),
        ("minutes", INTEGER, "«5» kg", REFUSED),
        ("sodium_mM", NUMBER, "«40» mM", 40),
        ("way", NUMBER | {"description": "The distance (in km)"}, "«500» meters", 0.5),
        ("coil", NUMBER | {"description": "The inductance (L) of the part(s)"}, "«5» m", 5),
        ("years", NUMBER, "«18» months", 1.5),
    ],
)
def test_a_number_is_converted_to_the_arguments_unit(name, schema, marked, value):
    assert outcome({name: schema}, marked) == value


def test_the_resolved_words_include_the_unit():
    assert resolved({"celsius": NUMBER}, "to «68» degrees Fahrenheit now").span == (1, 4)


def test_examples_show_the_unit():
    assert outcome({"x": NUMBER}, "«2» metric tons", [("ship 3 kg", 3), ("ship 40", 40)]) == 2000
    assert outcome({"x": NUMBER}, "«20» euros", [("send $5", 5)]) == REFUSED
    assert outcome({"minutes": NUMBER}, "«2» minutes", [("wait half an hour", 1800)]) == 120
    assert outcome({"x": NUMBER}, "«2» pounds", [("add 3 kg", 3), ("add 2 liters", 2)]) == 2


def test_what_another_argument_takes_is_not_converted():
    degrees = {"target": NUMBER | {"description": "In Celsius"}, "unit": {"enum": ["celsius", "fahrenheit"]}}
    assert outcome(degrees, "«68» Fahrenheit") == 68
    assert outcome({"amount": NUMBER, "currency": TEXT}, "«20» euros", [("send $5", 5)]) == 20
    assert outcome({"minutes": INTEGER, "hours": INTEGER}, "1 hour «5» minutes") == 5
    assert outcome({"hours": INTEGER, "minutes": INTEGER}, "«1» hour 5 minutes") == 1
    assert outcome({"seconds": INTEGER, "minutes": INTEGER}, "3 min «20»") == 20
    assert outcome({"minutes": INTEGER, "hours": INTEGER}, "«half» an hour") == 30
    assert outcome({"heat": degrees["target"], "pressure_unit": TEXT}, "«68» Fahrenheit") == 20
    assert outcome({"height_ft": INTEGER, "height_in": INTEGER}, "«5» feet 11 inches") == 5
    assert outcome({"time": CLOCK, "timeZone": TEXT}, "at «3pm» EST") == "15:00"
    assert outcome({"hour": INTEGER, "minute": INTEGER}, "at «7»:30 pm") == 19
    assert outcome({"minute": INTEGER, "hour": INTEGER}, "at «ten» to eight") == 50


@pytest.mark.parametrize(
    ("schema", "marked", "value"),
    [
        (MOMENT, "today at «3pm» EST", "2027-03-10T15:00:00-05:00"),
        (MOMENT, "«July 6 at 2 pm»", "2027-07-06T14:00:00+01:00"),
        (MOMENT, "«July 6 at 2 pm» EST", {"2027-07-06T14:00:00-04:00", "2027-07-06T14:00:00-05:00"}),
        (MOMENT, "«2027-03-11T10:30:00+02:00»", "2027-03-11T10:30:00+02:00"),
        (TEXT | {"format": "time"}, "at «3pm»", "15:00:00+00:00"),
        (LOCAL, "at «10 am» New York time today", "2027-03-10T15:00:00"),
        (LOCAL, "July 7 at «2 pm» UTC", "2027-07-07T15:00:00"),
        (LOCAL, "today at «4 pm» CET to send it", "2027-03-10T15:00:00"),
        (LOCAL, "today at «4 pm» atlantis time", REFUSED),
        (LOCAL, "in «2 hours» time", "2027-03-10T11:00:00"),
        (CLOCK, "«3pm» UTC+5:30", "09:30"),
        (CLOCK, "«9pm» PST", REFUSED),
        (INTEGER | {"description": "Unix time, in seconds"}, "at «10 am»", 1804672800),
    ],
)
def test_a_time_keeps_its_zone(schema, marked, value):
    assert outcome({"at": schema}, marked, system=LONDON) == value


@pytest.mark.parametrize("marked", ["start it «15 minutes earlier»", "move it «15 minutes» later"])
def test_a_shift_of_another_time_is_not_counted_from_now(marked):
    assert outcome({"at": CLOCK}, marked, now=datetime.fromisoformat("2027-03-10T09:00Z")) == REFUSED


def test_the_users_zone_is_that_of_now_of_the_system_message_or_of_the_machine(machine_zone):
    eve, later = datetime(2027, 3, 27, 22), "2027-03-28T07:00:00+01:00"
    london = eve.replace(tzinfo=ZoneInfo("Europe/London"))
    assert outcome({"at": MOMENT}, "in «8 hours»", now=london, system="") == later
    assert outcome({"at": MOMENT}, "in «8 hours»", now=eve, system="Time zone: Europe/London") == later
    machine_zone("GMT0BST,M3.5.0/1,M10.5.0")
    assert outcome({"at": MOMENT}, "in «8 hours»", now=eve, system="") == later
    assert outcome({"at": CLOCK}, "in «8 hours»", now=eve, system="") == "07:00"


@pytest.mark.parametrize(
    ("winter", "summer", "written"),
    [
        ("15:00:00+01:00", "15:00:00+01:00", "18:00:00+01:00"),
        ("15:00:00+01:00", "15:00:00+02:00", "18:00:00+02:00"),
        ("15:00:00.000Z", "15:00:00.000Z", "18:00:00.000Z"),
        ("20:00:00Z", "19:00:00Z", "22:00:00Z"),
        ("15:00:00", "15:00:00", "18:00:00"),
    ],
)
def test_examples_show_how_a_zone_is_written(winter, summer, written):
    examples = [("tomorrow at 3pm", f"2027-03-11T{winter}"), ("July 1 at 3pm", f"2027-07-01T{summer}")]
    assert outcome({"at": MOMENT}, "«August 2 at 6pm»", examples) == f"2027-08-02T{written}"


def test_no_time_is_made_up():
    dated, ambiguous = {"system": "Today is 2001-03-10."}, {"system": "Date: 03/04/2001"}
    for schema in (CLOCK, LOCAL):
        assert outcome({"at": schema}, "in «20 minutes»", **dated) == REFUSED
    assert outcome({"at": LOCAL}, "«tomorrow at 5pm»", **dated) == "2001-03-11T17:00:00"
    assert outcome({"at": DATE}, "«tomorrow»", **ambiguous) == REFUSED
    assert outcome({"at": DATE}, "«May 5, 2028»", **ambiguous) == "2028-05-05"
    assert outcome({"at": LOCAL}, "«tomorrow»") == REFUSED
    assert outcome({"at": LOCAL}, "«tomorrow»", [("since today", "2027-03-10T00:00:00")]).endswith(
        "11T00:00:00"
    )


@pytest.mark.parametrize(
    ("schema", "marked", "value"),
    [
        (CLOCK, "dinner at «7»", {"07:00", "19:00"}),
        (CLOCK, "wake me «at 5»", {"05:00", "17:00"}),
        (CLOCK, "at «7» in the evening", "19:00"),
        (CLOCK, "tonight, dinner at «7»", "19:00"),
        (CLOCK, "from «5» to 7 pm", "17:00"),
        (LOCAL, "«2027-03-11 10:30»", "2027-03-11T10:30:00"),
        (LOCAL, "tomorrow, call me at «5 pm»", "2027-03-11T17:00:00"),
        (DATE, "on «03/04/2028»", {"2028-03-04", "2028-04-03"}),
        (DATE, "from «03/04/2028» to 25/04/2028", "2028-04-03"),
        (TEXT | {"description": "As DD/MM/YYYY"}, "on «03/04/2028»", "03/04/2028"),
        (DATE, "next «Friday»", {"2027-03-12", "2027-03-19"}),
        (DATE, "«on Friday»", "2027-03-12"),
        (DATE, "«Friday» next week", "2027-03-19"),
        (DATE, "«February 30»", REFUSED),
        ({"enum": ["Desk Lamp", "Porch Lamp"]}, "the «lamp»", {"Desk Lamp", "Porch Lamp"}),
    ],
)
def test_a_reading_that_nothing_settles_has_rivals(schema, marked, value):
    assert outcome({"at": schema}, marked) == value


def test_examples_settle_a_reading():
    evenings = [("at 6:30", "18:30"), ("at 8", "20:00"), ("at 7 pm", "19:00")]
    assert outcome({"at": TEXT}, "dinner at «7»", evenings) == "19:00"
    assert outcome({"at": TEXT}, "wake me at «5»", [("at 6", "06:00"), ("at 7:15", "07:15")]) == "05:00"
    mixed = [*evenings, ("at 7", "07:00"), ("at 8", "08:00")]
    assert outcome({"at": TEXT}, "at «7»", mixed) == {"07:00", "19:00"}
    assert outcome({"at": TEXT}, "«03/04»", [("on 05/06", "2027-06-05")]) == "2027-04-03"


IDS = [13920, 48213, 77104, 20556, 91837, 35062]


@pytest.mark.parametrize("write", [str, int])
def test_a_value_has_the_shape_of_its_examples(write):
    arguments = {"order_id": TEXT if write is str else INTEGER}
    examples = [(f"track {one}", write(one)) for one in IDS]
    assert outcome(arguments, "track «order 55555»", examples) == write(55555)
    assert outcome(arguments, "track «10»", examples) == REFUSED
    assert outcome(arguments, "track «13920 and 13921»", examples) == {write(13920), write(13921)}
    assert outcome(arguments, "track «10»", examples[:3]) == write(10)


def test_a_code_is_found_by_its_shape():
    examples = [(f"flight BA-{one}", f"BA-{one}") for one in IDS]
    assert outcome({"x": TEXT}, "is LH-«12345» late", examples) == "LH-12345"
    assert outcome({"x": TEXT}, "is «flight LH-12345» late", examples) == "LH-12345"
    assert outcome({"x": TEXT}, "is «my flight» late", examples) == REFUSED


@pytest.mark.parametrize(
    ("schema", "given", "value"),
    [
        (CLOCK, "10:30", "10:30"),
        (TEXT | {"description": "The time, as H:MM AM"}, "10:30", "10:30 AM"),
        (LOCAL, "2027-03-11T10:30:00+01:00", "2027-03-11T09:30:00"),
        (DATE, "03/04/2028", None),
        (NUMBER, 1e-7, 1e-7),
        (INTEGER, 2.5, None),
        (INTEGER, "12", 12),
        (TEXT, 12, "12"),
    ],
)
def test_convert(schema, given, value):
    assert slot_of({"x": schema})[1].convert(given, said("the same")) == value


def test_a_slot_of_the_first_release_loads():
    rules = {"relative+hour:am": [0, 3], "relative+hour:pm": [3, 3]}
    stored = {"name": "at", "readers": [["datetime", "YYYY-MM-DDTHH:MM:SSZ"]], "rules": rules}
    slot, utterance = Slot.model_validate(stored), said("tomorrow at 7")
    found = slot.resolve(utterance, (2, 3), slot.names(utterance, Tool("tool")))
    assert (found.values[0][0], found.rivals) == ("2027-03-11T19:00:00Z", ())
