import pytest

from toolkeep import Call, InputError, Tool
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.tools.changes import Change, find_changes
from toolkeep.tools.tool import Catalog

TEXT = {"type": "string"}


def tool(required=(), description="", name="go", **properties):
    return Tool(name, description, {"type": "object", "properties": properties, "required": list(required)})


def real(shared, domain, *renames):
    old, new = (read_inputs([shared / f"data/sgd/{domain}_{n}/tools.json"]).catalog for n in (1, 2))
    return find_changes(old, new, renames)


def test_wording_alone_does_not_matter():
    assert not Change(tool(to=TEXT), tool(description="Go.", to=TEXT | {"description": "Where"})).matters
    assert Change(tool(description=""), tool(title=TEXT)).matters


@pytest.mark.parametrize(
    ("new", "certain"),
    [
        (tool(to=TEXT, speed=TEXT), True),
        (tool(["speed"], to=TEXT, speed=TEXT), False),
        (tool(place=TEXT), False),
        (tool(to={"type": "integer"}), False),
        (tool(to=TEXT, speed={"enum": ["fast", "slow"]}), False),
    ],
)
def test_a_call_is_migrated_only_where_that_is_certain(new, certain):
    call = Call("go", {"to": "Oslo"})
    assert (Change(tool(to=TEXT), new).migrate(call, "Go to Oslo, fast") == call) == certain


def test_renames_apply_all_at_once_and_names_may_have_dots():
    old, new = tool(name="a.b", x=TEXT, y=TEXT), tool(name="a.b", description="Mirrored.", y=TEXT, x=TEXT)
    change = find_changes(Catalog([old]), Catalog([new]), ["a.b.x=y", "a.b.y=x"])["a.b"]
    assert change.migrate(Call("a.b", {"x": "1", "y": "2"})) == Call("a.b", {"y": "1", "x": "2"})


@pytest.mark.parametrize(
    "renames", [["go.to"], ["og.to=place"], ["go.t=place"], ["go.to=p"], ["go.to=place"] * 2]
)
def test_a_wrong_rename_is_refused(renames):
    with pytest.raises(InputError, match="--rename"):
        find_changes(Catalog([tool(to=TEXT)]), Catalog([tool(place=TEXT)]), renames)


def test_events_category_keeps_its_name_and_changes_its_meaning(shared):
    call = Call("find_events", {"category": "Music"})
    assert "new meaning" in real(shared, "Events")["find_events"].migrate(call)
    told = real(shared, "Events", "find_events.category=event_type", "find_events.subcategory=category")
    assert told["find_events"].migrate(call) == Call("find_events", {"event_type": "Music"})


def test_restaurants_keep_what_is_unchanged(shared):
    changes = real(shared, "Restaurants")
    kept = Call("reserve_restaurant", {"restaurant_name": "Sino", "time": "7 pm"})
    assert changes["reserve_restaurant"].migrate(kept) == kept
    assert isinstance(
        changes["find_restaurants"].migrate(Call("find_restaurants", {"price_range": "expensive"})), str
    )


def test_the_difference_names_every_argument(shared):
    lines = real(shared, "Buses", "find_bus.from_location=origin")["find_bus"].lines()
    assert {"~ from_location is now origin", "- to_location", "+ destination", "+ fare_type"} <= set(lines)
