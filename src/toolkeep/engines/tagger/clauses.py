"""A request that asks for several things is read clause by clause. It gets all of its calls, or none."""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from toolkeep.engines.base import Loose
from toolkeep.engines.interpretation import Focus, Interpretation
from toolkeep.engines.slots import Utterance
from toolkeep.engines.tagger.files import Array
from toolkeep.engines.tagger.wording import joints
from toolkeep.scoring.calibration import logistic
from toolkeep.tools.limits import MAX_CALLS
from toolkeep.values.words import Span

_WORTH_TRYING = -2.5
"""The log odds of a further request from which its clause is read."""
_WITHIN_A_VALUE = -2.5
_BOTH_FIT = 4.0
"""Two clauses that each ask for another call are strong evidence that they are two."""


class Clause(NamedTuple):
    utterance: Utterance
    calls: list[Interpretation]
    """Or the one that says why there are none."""
    opens: Array
    """For each word, the log odds that a further request begins there."""
    spans: Sequence[Span] = ()
    """Of its values."""
    read: bool = True
    """False if the reader lacks its language, so that `opens` is a guess."""


Read = Callable[[Utterance, Utterance | None, Focus], Clause]
"""Reads a clause after the one before it."""


def _cuts(whole: Clause) -> dict[int, float]:
    cuts: dict[int, float] = {}
    for at in (whole.opens > _WORTH_TRYING).nonzero()[0].tolist():
        logit = float(whole.opens[at]) + _WITHIN_A_VALUE * any(start < at < end for start, end in whole.spans)
        if at and logit > _WORTH_TRYING and (at + 1 < len(whole.opens) or not whole.read):
            rival = next((other for other in (at - 1, at - 2) if other in cuts), None)
            if rival is None or cuts[rival] < logit:
                cuts.pop(rival or 0, None)
                cuts[at] = logit
    return cuts


def divide(whole: Clause, read: Read, *, firm: bool = False) -> list[Interpretation]:
    cuts, first = _cuts(whole), whole.calls[0]
    if not cuts:
        return whole.calls
    if len(cuts) >= MAX_CALLS:
        return [
            replace(first, tool=None, problem=f"the request asks for more than {MAX_CALLS} calls; split it")
        ]
    likely = {at: logit for at, logit in cuts.items() if logit > 0}
    alone = math.prod(logistic(-logit) for logit in cuts.values())
    uncut = [replace(first, chance=first.chance * (alone if first.tool else 1)), *whole.calls[1:]]
    unserved: Clause | None = None
    for tried in [cuts, *[likely] * (0 < len(likely) < len(cuts))]:
        clauses = _read(whole, list(tried), read)
        unserved = next((clause for clause in clauses if clause.calls[0].tool is None), None)
        if unserved is None and _apart(clauses):
            calls = [call for clause in clauses for call in clause.calls]
            if first.tool and [one.call for one in calls] == [one.call for one in whole.calls]:
                return whole.calls
            if alone > 0.5 and _tear(list(tried), whole, calls):
                return uncut
            chance = math.prod(logistic(logit + _BOTH_FIT) for logit in tried.values())
            return [replace(calls[0], chance=calls[0].chance * chance, tokens=first.tokens), *calls[1:]]
    if unserved is None or not whole.read:
        return whole.calls
    parts = (whole.utterance.part(span) for span in pairwise([*cuts, len(whole.opens)]))
    if len(whole.calls) > 1 and all(_is_a_value(part, whole) for part in parts):
        return whole.calls
    if alone > 0.5 or all(clause.calls[0].tool is None for clause in clauses):
        return uncut
    part, why = unserved.utterance, unserved.calls[0].explanation
    if firm:
        why = replace(first.explanation, unwanted=(*first.explanation.unwanted, *why.unwanted))
        return [replace(first, chance=first.chance * alone, explanation=why), *whole.calls[1:]]
    loose = why.loose or (Loose(part.words.text, part.offset, part.offset + len(part.words.text)),)
    problem = f'no tool serves "{part.words.text}", so nothing is done; ask for one thing at a time'
    return [
        Interpretation(
            None, {}, 1 - alone, problem=problem, explanation=replace(why, loose=loose), tokens=first.tokens
        )
    ]


def _tear(cuts: Sequence[int], whole: Clause, parts: Sequence[Interpretation]) -> bool:
    """Whether the cuts only part one call's values. With every new tool, its halves are likelier to find one."""

    def complete(one: Interpretation) -> bool:
        return one.tool is not None and one.call.arguments.keys() >= set(one.tool.required)

    holding = {bisect(cuts, start) for start, _ in whole.spans}
    return len(holding) > len(cuts) and all(map(complete, whole.calls)) and not any(map(complete, parts))


def _is_a_value(part: Utterance, whole: Clause) -> bool:
    """As "and the fan" is, where the whole already has a call for it."""
    within = range(part.offset, part.offset + len(part.words.text))
    given = {one.words for call in whole.calls for one in call.values if one.start in within}
    return any(len(part.words) - len(words.split()) <= 2 for words in given)


def _read(whole: Clause, cuts: Sequence[int], read: Read) -> list[Clause]:
    words = whole.utterance.words
    # The reader has learned clauses with their joining words. A head alone has not.
    ends = {} if whole.read else {end: start for start, end in joints(words)}
    clauses: list[Clause] = []
    for start, end in zip([0, *cuts], [*cuts, len(words)], strict=True):
        last = clauses[-1] if clauses else None
        earlier = last.calls[-1] if last else Interpretation()
        focus = {earlier.tool.name: None} if earlier.tool and whole.read else {}
        clause = read(whole.utterance.part((start, ends.get(end, end))), last and last.utterance, focus)
        clauses.append(
            clause._replace(calls=[_after(earlier, call) for call in clause.calls]) if last else clause
        )
    return clauses


def _after(earlier: Interpretation, later: Interpretation) -> Interpretation:
    """A clause takes what it points at from the one before, and all that it leaves unsaid if it continues it."""
    if later.tool is None:
        return later
    values = []
    for one in later.values:
        found = [other for other in later.offered if one.refers and other.argument == one.argument]
        same = [other for other in earlier.values if one.refers and other.argument == one.argument]
        values += same or (found if len(found) == 1 else [one])
    if later.tool is earlier.tool:
        given, continues = (
            {one.argument for one in values},
            later.acts.get("continues", 0) > later.acts["asks"],
        )
        values += [
            one
            for one in earlier.values
            if one.argument not in given and (continues or one.argument in later.tool.required)
        ]
    return replace(later, values=tuple(values), acts={"asks": sum(later.acts.values())}, offered=())


def _apart(clauses: Sequence[Clause]) -> bool:
    """Whether each clause asks for another call, and does not merely add to the one before it."""
    for earlier, later in ((a.calls[-1], b.calls[0]) for a, b in pairwise(clauses)):
        one, other = earlier.call, later.call
        clash = any(other.arguments.get(name, value) != value for name, value in one.arguments.items())
        if one.name == other.name and not clash:
            return False
    return True
