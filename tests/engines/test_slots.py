from datetime import datetime

from toolkeep.engines.slots import Slot, Utterance, find_slots, flat, nested, slot_schema
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Tool

NOW = datetime(2027, 3, 10, 9, 0)
SHIP = Tool(
    "ship",
    parameters={
        "type": "object",
        "properties": {
            "address": {"anyOf": [{"$ref": "#/$defs/Address"}, {"type": "null"}]},
            "sizes": {"type": "array", "items": {"enum": [1, 2]}, "description": "Box sizes"},
            "day": {"type": "string", "format": "date"},
            "parcels": {"type": "array", "items": {"$ref": "#/$defs/Address"}},
            "extras": {"type": "object"},
            "urgent": {"type": "boolean"},
        },
        "$defs": {
            "Address": {
                "type": "object",
                "properties": {"city": {"type": "string"}, "floor": {"type": "integer"}},
            }
        },
    },
)


def test_every_argument_that_words_can_fill_has_a_slot_with_or_without_examples():
    example = (Utterance("ship it to Oslo", "", NOW), Call("ship", {"address": {"city": "Oslo"}}))
    for examples in ([], [example]):
        slots = {slot.name: slot for slot in find_slots(SHIP, examples)}
        assert list(slots) == ["address.city", "address.floor", "sizes", "day", "urgent"]
        assert slots["sizes"].many
        assert slots["day"].readers == (("date", "YYYY-MM-DD"),)
        assert all(Slot.model_validate_json(slot.model_dump_json()) == slot for slot in slots.values())


def test_an_objects_fields_go_to_dotted_names_and_back():
    arguments = {"address": {"city": "Oslo", "floor": 2}, "extras": {"gift": True}, "sizes": [1]}
    assert flat(SHIP, arguments) == {
        "address.city": "Oslo",
        "address.floor": 2,
        "extras": {"gift": True},
        "sizes": [1],
    }
    assert nested(SHIP, flat(SHIP, arguments)) == arguments


def test_a_slots_schema_is_that_of_one_value():
    assert slot_schema(SHIP, "sizes") == {"enum": [1, 2], "description": "Box sizes"}
    assert slot_schema(SHIP, "address.floor") == {"type": "integer"}
