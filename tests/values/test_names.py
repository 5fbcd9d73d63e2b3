import json
import tracemalloc

import pytest

from toolkeep.values.names import listed, named, nearest

NAMES = [
    "Porch Lamp",
    "Desk Lamp",
    "Porch",
    "Bedroom 2",
    "Bedroom 3",
    "Kitchen Freezer",
    "Café_Light",
    "客厅灯",
    "TV",
    "Hall",
]


@pytest.mark.parametrize(
    ("system", "lists"),
    [
        (
            "Devices: Salt and Pepper, TV\nAreas: Hall",
            {"devices": ("Salt and Pepper", "TV"), "areas": ("Hall",)},
        ),
        ("Be brief. The available rooms are Hall, Den and Attic.", {"rooms": ("Hall", "Den", "Attic")}),
        (
            "## Devices\n- Lamp (light)\n* TV\n\n**Rooms:**\n1. Hall",
            {"devices": ("Lamp", "TV"), "rooms": ("Hall",)},
        ),
        ("Rooms:\nHall\nDen, Attic\n\nBe brief", {"rooms": ("Hall", "Den", "Attic")}),
        (
            "Devices:\n- names: Lamp, Glow\n  areas: Porch\n- names: 'TV'\n  areas: Porch",
            {"names": ("Lamp", "Glow", "TV"), "areas": ("Porch",)},
        ),
        ('Rooms: ["Hall, upper", "Den"]', {"rooms": ("Hall, upper", "Den")}),
        (
            '{"devices": [{"name": "TV", "area": "Den"}]}',
            {"devices": ("TV",), "name": ("TV",), "area": ("Den",)},
        ),
        ("设备：客厅灯、卧室空调", {"设备": ("客厅灯", "卧室空调")}),
        ("Geräte: Stehlampe, Radio und Herd.", {"geräte": ("Stehlampe", "Radio", "Herd")}),
        ("You are kind, brief and exact. Today is Friday, 2027-01-29.", {}),
    ],
)
def test_listed(system, lists):
    assert listed(system) == lists


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        (
            "🚆 the porch-lamp and cafe\u0301 light",
            [("porch-lamp", "Porch Lamp", True), ("cafe\u0301 light", "Café_Light", True)],
        ),
        ("desklamp", [("desklamp", "Desk Lamp", True)]),
        ("porch lamps", [("porch lamps", "Porch Lamp", False)]),
        ("the tv's volume", [("tv's", "TV", False)]),
        ("kitchn frezeer", [("kitchn frezeer", "Kitchen Freezer", False)]),
        ("bedroom two, not bedroom 23", [("bedroom two", "Bedroom 2", True)]),
        ("打开客厅灯吧", [("客厅灯", "客厅灯", True)]),
        ("shall I halt the torch in the hallway", []),
    ],
)
def test_named(text, matches):
    assert [(text[one.start : one.end], *one.names, one.exact) for one in named(text, NAMES)] == matches


def test_a_long_name_takes_memory_in_proportion():
    named("two", NAMES)
    tracemalloc.start()
    found = named("the hall", ["x" * 10_000, "Hall"])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found and peak < 5_000_000


def test_an_ordinal_may_be_in_digits():
    assert nearest("2nd floor", ["First Floor", "Second Floor", "Floor 2"]) == ("Second Floor",)


def test_only_the_ambiguous_has_several_names():
    names = ["Desk Lamp", "desk_lamp", "Light", "Lights"]
    assert [one.names for one in named("desk lamp, lights", names)] == [
        ("Desk Lamp", "desk_lamp"),
        ("Lights",),
    ]


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("the porch", ("Porch",)),
        ("freezer in the kitchen", ("Kitchen Freezer",)),
        ("lamp on the porch", ("Porch Lamp",)),
        ("lamps", ("Porch Lamp", "Desk Lamp")),
        ("客厅的灯", ("客厅灯",)),
        ("bedroom 4", ()),
        ("porch lamp 2", ()),
        ("garage lamp", ()),
        ("the", ()),
    ],
)
def test_nearest(words, names):
    assert nearest(words, NAMES) == names


def test_the_names_that_real_calls_use_are_listed(shared):
    for line in (shared / "data/home/train.jsonl").read_text(encoding="utf-8").splitlines():
        system, _, reply = json.loads(line)["messages"]
        arguments = json.loads(reply["tool_calls"][0]["function"]["arguments"])
        for key in arguments.keys() & {"area", "floor"}:
            assert arguments[key] in listed(system["content"])[f"{key}s"]
