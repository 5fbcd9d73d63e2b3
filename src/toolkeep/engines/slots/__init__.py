"""How each argument gets its value from a request's words. It is found from the schema and the examples."""

from toolkeep.engines.slots.definition import defined, flat, nested, slot_schema
from toolkeep.engines.slots.examples import find_slots, items
from toolkeep.engines.slots.slot import Names, Resolved, Slot
from toolkeep.engines.slots.utterance import Utterance, asked_at, outermost, system_text

__all__ = [
    "Names",
    "Resolved",
    "Slot",
    "Utterance",
    "asked_at",
    "defined",
    "find_slots",
    "flat",
    "items",
    "nested",
    "outermost",
    "slot_schema",
    "system_text",
]
