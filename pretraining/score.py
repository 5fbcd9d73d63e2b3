"""Whole calls on the held-out catalogs, through the product and with no example. It writes the reader's card."""

import argparse
import json
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import notation
import numpy as np
import torch

from toolkeep.data.example import Example
from toolkeep.data.small_talk import small_talk
from toolkeep.dialogue.decision import decide
from toolkeep.engines.base import Query
from toolkeep.engines.interpretation import Given, Interpretation, prediction
from toolkeep.engines.slots import Utterance, find_slots
from toolkeep.engines.tagger import fit
from toolkeep.engines.tagger.backbone import Backbone
from toolkeep.engines.tagger.files import READER, READER_PARTS
from toolkeep.engines.tagger.predictor import Tagger
from toolkeep.engines.tagger.reader.model import Card
from toolkeep.scoring.calibration import Calibration
from toolkeep.tools.call import Call, calls_key
from toolkeep.tools.tool import Catalog, Tool

_NOW = datetime(2027, 3, 10, 9)
_CANDIDATES = 4
_TYPES = {"enum": "string", "date": "string", "time": "string"}


def tool(written: notation.Tool) -> Tool:
    schema: dict[str, Any] = {"type": "object", "properties": {}, "required": []}
    for one in written.arguments.values():
        own: dict[str, Any] = {"type": _TYPES.get(one.kind, one.kind)}
        own |= {"enum": list(one.choices)} if one.kind == "enum" else {}
        own |= {"format": one.kind} if one.kind in ("date", "time") else {}
        own = ({"type": "array", "items": own} if one.many else own) | {"description": one.description}
        outer, _, field = one.name.rpartition(".")
        owner = schema
        if outer:
            owner = schema["properties"].setdefault(
                outer, {"type": "object", "properties": {}, "required": []}
            )
        owner["properties"][field] = own
        owner["required"] += [field] * one.required
    return Tool(written.name, written.description, schema)


def _calls(row: notation.Row, written: notation.Tool) -> list[Call] | None:
    """What the marks give. None where the label is no one set of calls, or the product cannot read a value."""
    own, utterance = tool(written), Utterance(row.request.words, "", _NOW)
    slots, values = {slot.name: slot for slot in find_slots(own, [])}, defaultdict(list)
    for mark in row.request.marks:
        slot, span = slots[mark.argument], utterance.words.span(mark.start, mark.end)
        if mark.role != "value" or span is None:
            return None
        if mark.choice is None:
            found = slot.resolve(utterance, span, slot.names(utterance, own))
            if found.rivals or not found.values:
                return None
            value = found.values[0][0]
        else:
            value = mark.choice == "true" if written.arguments[slot.name].kind == "boolean" else mark.choice
        values[slot.name].append(Given(slot.name, value, many=slot.many))
    several = [given for given in values.values() if len(given) > 1 and not given[0].many]
    rest = [one for given in values.values() if given not in several for one in given]
    if len(several) > 1:
        return None
    groups = [[one] for one in several[0]] if several else [[]]
    calls = [Interpretation(own, values=(*rest, *group)).call for group in groups]
    return [] if any(own.problem(call.arguments) for call in calls) else calls


def examples(catalog: notation.Catalog) -> Iterator[tuple[str, Example]]:
    """The lone requests, each with its kind."""
    for rows in [*([row] for row in catalog.rows if row.before is None), *catalog.several]:
        text = " ".join(row.request.words for row in rows)
        parts = [_calls(row, catalog.tools[row.tool]) if row.tool and row.sign == "+" else [] for row in rows]
        if None not in parts and all(row.sign != "a" for row in rows):
            calls = [call for part in parts for call in part or ()] if all(parts) else []
            kind = {"-": "near miss", "?": "no tool"}.get(rows[0].sign, "request" if calls else "incomplete")
            yield "several" if len(rows) > 1 else kind, Example(text, tuple(calls), now=_NOW)


def _fit_weights(backbone: Backbone, catalogs: Sequence[notation.Catalog]) -> list[float]:
    """By the likelihood of each request's tool, or of none, among the router's candidates."""
    cues, offsets, wanted = [], [], []
    for written in catalogs:
        interpreter = Tagger({}, Catalog(map(tool, written.tools.values())), backbone=backbone).own
        offer = interpreter.offer(Query(Example("")))
        for row in (row for row in written.rows if row.before is None):
            utterance = Utterance(row.request.words, "", _NOW)
            candidates, features = interpreter.candidates(backbone.features(utterance), offer)
            names = [one.name for one in candidates]
            if row.sign != "+" or row.tool in names:
                reads = [interpreter.read(offer.tools[name], utterance, features.meaning) for name in names]
                spare = _CANDIDATES - len(names)
                cues.append(np.pad(list(map(fit.cues, reads)), ((0, spare + 1), (0, 0))))
                offsets.append([*(math.log(one.prior) for one in candidates), *[-99] * spare, 0])
                wanted.append(names.index(row.tool) if row.sign == "+" else _CANDIDATES)
    table, weights = (
        torch.tensor(np.array(cues)),
        torch.tensor(Card().fit, dtype=torch.double, requires_grad=True),
    )
    search = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def surprise() -> torch.Tensor:
        search.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            table @ weights + torch.tensor(offsets), torch.tensor(wanted)
        )
        loss.backward()
        return loss

    search.step(surprise)
    return [round(weight, 3) for weight in weights.tolist()]


def _fit_remoteness(backbone: Backbone, catalogs: Sequence[notation.Catalog]) -> float:
    """By each tool's requests that give no value, against small talk, which the catalogs lack."""
    rng, chatter, points = random.Random(0), [one.request for one in small_talk()], []
    for written in catalogs:
        interpreter = Tagger({}, Catalog(map(tool, written.tools.values())), backbone=backbone).own
        for name, own in interpreter.catalog.items():
            rows = (row for row in written.rows if (row.tool, row.sign, row.before) == (name, "+", None))
            texts = [(row.request.words, 1) for row in rows if not row.request.marks]
            for text, sign in [*texts, *((text, -1) for text in rng.sample(chatter, 4))]:
                utterance = Utterance(text, "", _NOW)
                read = interpreter.read(own, utterance, backbone.features(utterance).meaning)
                points.append((fit.cues(read) @ backbone.reader.card.fit, fit.remoteness(read), sign))
    odds, far, signs = np.array(points).T
    return min(range(60), key=lambda weight: np.logaddexp(0, -signs * (odds - weight * far)).sum())


def score(folder: Path, catalogs: Sequence[notation.Catalog]) -> dict[str, Any]:
    """Fits the card and writes it, with each kind of row's share of right answers."""
    (folder / "card.json").write_text(Card().model_dump_json())
    backbone = Backbone({name: folder / part for name, part in zip(READER, READER_PARTS, strict=True)}, 10**6)
    backbone.reader.card = card = Card(fit=_fit_weights(backbone, catalogs))
    backbone.reader.card = card = Card(fit=card.fit, remoteness=_fit_remoteness(backbone, catalogs))
    right, total, points = Counter[str](), Counter[str](), []
    for written in catalogs:
        catalog = Catalog(map(tool, written.tools.values()))
        interpreter = Tagger({}, catalog, backbone=backbone).interpreter
        for kind, example in examples(written):
            parts = interpreter.interpret(query := Query(example), {})
            calls = decide(prediction(parts), query, catalog, 0).calls
            good = calls_key(calls) == calls_key(example.calls)
            total[kind], right[kind] = total[kind] + 1, right[kind] + good
            if calls and len(parts) == 1 and example.calls and example.tools == (calls[0].name,):
                points.append((math.log(max(parts[0].chance, 1e-9)), good))
    shares = {kind: round(right[kind] / count, 3) for kind, count in total.items()}
    card = card.model_copy(update={"calibration": Calibration.fit(points), "held_out": shares})
    (folder / "card.json").write_text(card.model_dump_json(indent=1) + "\n")
    return card.model_dump() | {"rows": total}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", type=Path, help="an exported reader")
    files = (Path(__file__).parent / "data").glob("*.txt")
    print(json.dumps(score(parser.parse_args().reader, [c for c in notation.read_all(files) if c.held_out])))
