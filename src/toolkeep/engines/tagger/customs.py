"""What a tool's examples show of its conversations: whether a yes comes first, and which values carry over."""

from collections import Counter
from collections.abc import Sequence

from toolkeep.engines.interpretation import Customs, said_before
from toolkeep.engines.slots import Slot, Utterance, flat, items
from toolkeep.engines.tagger.labels import Unit
from toolkeep.tools.tool import Tool

_ALWAYS, _NEVER = 0.7, 0.1
_FEWEST_YESES, _FEWEST_TURNS = 2, 6


def customs(tool: Tool, slots: Sequence[Slot], units: Sequence[Unit]) -> Customs:
    turns = yeses = 0
    carried = Counter[str]()
    for unit in (unit for unit in units if unit.row.example.follows and unit.call):
        assert unit.call is not None
        history, arguments = unit.row.example.history, flat(tool, unit.call.arguments)
        called = max((at for at, turn in enumerate(history) if turn.calls), default=-1)
        assistant = said_before(history) if history[-1].role == "assistant" else ""
        user = "\n".join(turn.content for turn in history[called + 1 :] if turn.role == "user")
        texts = (unit.utterance.words.text, assistant, user)
        here, back, lately = (
            _said(Utterance(text, unit.utterance.system, unit.utterance.now), tool, slots, arguments)
            for text in texts
        )
        turns, yeses = turns + 1, yeses + (bool(back) and here <= back)
        records = " ".join(f"{turn.calls} {turn.content * (turn.role == 'tool')}" for turn in history)
        carried.update(
            name for name, value in arguments.items() if name not in here | lately and str(value) in records
        )
        same = [call for turn in history for call in turn.calls if call.name == tool.name]
        carried.subtract(
            name for call in same[-1:] for name in flat(tool, call.arguments) if name not in arguments
        )
    return Customs(
        confirms=yeses >= max(_FEWEST_YESES, _ALWAYS * len(units)),
        offered=turns < _FEWEST_TURNS or yeses > _NEVER * turns,
        carries=tuple(sorted(+carried)),
    )


def _said(text: Utterance, tool: Tool, slots: Sequence[Slot], arguments: dict[str, object]) -> set[str]:
    return {
        slot.name
        for slot in slots
        if any(
            slot.locate(text, value, slot.names(text, tool)) for value in items(arguments.get(slot.name, []))
        )
    }
