"""The comparison of a candidate with earlier versions. docs/updates.md states the rule and its error rates."""

import math
import random
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from toolkeep.config import Config
from toolkeep.data.example import Example
from toolkeep.scoring.outcome import Outcome, Tally, Verdicts
from toolkeep.tools.call import describe

CORRECTIONS, PINS, SMALL_TALK = "(corrections)", "(pins)", "(small talk)"
_STRICT = (CORRECTIONS, PINS)
"""Groups in which one broken case is too many, and a call that its floor withholds is not right."""

BUDGET = 320
"""Earlier tools' cases that are scored in any event. Past it, each tool is screened on its share."""
FEWEST = 4
"""A tool that had fewer cases right cannot be judged."""
_CHANCE = 0.05
_TOLERANCE, _POOLED_TOLERANCE = 0.05, 0.02
_FEWEST_TAKEN, _TAKEN = 3, 0.12
"""Requests that go to another tool are no noise, so of those a few are enough."""
_TAGGER_LOSS = 0.15
"""A head keeps its examples' folds, so its answers hardly vary by chance, and a sign test would be too patient."""
_FEWEST_WRONG, _WRONG = 2, 0.015
"""The rise in the tagger's wrong calls that is too much: in cases, and as a share of them all."""

Verdict = Literal["new", "passed", "screened", "unchecked", "harmed"]


class Standing(Config):
    """Which of a tool's cases, by `Example.key`, a version got right."""

    version: int
    right: dict[str, bool]
    astray: list[str] | None = None
    """The cases that the router gives to another tool, where the tagger answers."""
    wrong: dict[str, str] | None = None
    """Under the default floors: the cases that got a wrong call, each with its tool. Formats 1 and 2 lack this."""
    missed: list[str] = []  # noqa: RUF012 (pydantic copies it)

    @classmethod
    def of(
        cls, version: int, group: str, outcomes: Mapping[str, Outcome], *, routed: bool = False
    ) -> "Standing":
        given = {key: outcome.at(None) for key, outcome in outcomes.items()}
        right = {key: (given[key] if group in _STRICT else own.at(0)).right for key, own in outcomes.items()}
        verdicts = {key: own.verdict for key, own in given.items()}
        return cls(
            version=version,
            right=right,
            astray=[key for key, own in outcomes.items() if own.taken_by] if routed else None,
            wrong={key: _called(own) for key, own in given.items() if verdicts[key] == "wrong"},
            missed=[key for key, verdict in verdicts.items() if verdict == "missed"],
        )

    def only(self, keys: Container[str]) -> "Standing":
        return Standing(
            version=self.version,
            right={key: right for key, right in self.right.items() if key in keys},
            astray=self.astray and [key for key in self.astray if key in keys],
            wrong=self.wrong and {key: tool for key, tool in self.wrong.items() if key in keys},
            missed=[key for key in self.missed if key in keys],
        )

    @property
    def tally(self) -> Tally:
        total, wrong, missed = len(self.right), len(self.wrong or ()), len(self.missed)
        verdicts = Verdicts(right=total - wrong - missed, wrong=wrong, missed=missed)
        return Tally(
            correct=sum(self.right.values()), total=total, verdicts=None if self.wrong is None else verdicts
        )


def _called(outcome: Outcome) -> str:
    """The tool that was not asked for, or else the first."""
    return min(outcome.calls, key=lambda call: call.name in outcome.example.tools).name


class Broken(Config):
    request: str
    expected: str
    actual: str


class Finding(Config):
    tool: str
    verdict: Verdict
    before: Tally | None = None
    after: Tally | None = None
    """None if the tool was only screened, or has no cases."""
    against: int | None = None
    """The version that it fell short of."""
    broken: list[Broken] = []  # noqa: RUF012
    """The requests that were right and are not, or that newly get a wrong call."""
    moved: list[Broken] = []  # noqa: RUF012
    """The requests that this update gives to another tool, whatever the verdict."""


class GateReport(Config):
    findings: list[Finding]
    latest: dict[str, Standing]
    best: dict[str, Standing]
    """The standings that the candidate carries if it is promoted."""

    @property
    def harmed(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == "harmed"]


@dataclass(frozen=True)
class Pairs:
    """The same cases under an earlier version and under the candidate."""

    total: int
    were_right: int
    broken: int
    mended: int

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> "Pairs":
        listed = list(pairs)
        broken, mended = listed.count((True, False)), listed.count((False, True))
        return cls(len(listed), sum(before for before, _ in listed), broken, mended)

    @property
    def lost(self) -> int:
        return self.broken - self.mended

    def real_loss(self, chance: float, tolerance: float) -> bool:
        """A loss too large to accept that a sign test cannot put down to noise, or a collapse."""
        flips = self.broken + self.mended
        by_luck = sum(math.comb(flips, k) for k in range(self.broken, flips + 1)) / 2**flips
        collapsed = self.lost >= FEWEST and 3 * self.lost >= self.were_right
        return collapsed or (self.lost > tolerance * self.total and by_luck < chance)


def _pairs(before: Standing, now: Mapping[str, bool]) -> list[tuple[bool, bool]]:
    return [(before.right[key], right) for key, right in now.items() if key in before.right]


class _WrongCalls:
    """The wrong calls, under the default floors, that a candidate adds to the current version's and takes away."""

    def __init__(self, pairs: Iterable[tuple[Standing, Standing]], excused: Container[str]) -> None:
        self.cases, self.new, self.gone = set[str](), dict[str, str](), dict[str, str]()
        for before, now in pairs:
            shared = {key for key in now.right if key in before.right and key not in excused}
            wrong, was = now.wrong or {}, before.wrong
            if was is None:
                # Without a record, each case that was not right may have been a wrong call.
                was = {key: wrong.get(key, "") for key in shared - {*now.missed} if not before.right[key]}
            self.cases |= shared
            self.new |= {key: tool for key, tool in wrong.items() if key in shared and key not in was}
            self.gone |= {key: tool for key, tool in was.items() if key in shared and key not in wrong}

    def beyond_chance(self, chance: float) -> set[str]:
        """For a generator, whose every training changes some answers."""
        pairs = Pairs(len(self.cases), len(self.cases), len(self.new), len(self.gone))
        return set(self.new) if pairs.real_loss(chance, _POOLED_TOLERANCE) else set()

    def too_many(self) -> set[str]:
        """For the tagger. Each called tool also counts by itself: a mended lookup makes up for no bad cancel."""

        def rose(new: int, gone: int) -> bool:
            # Where nearly as many go as come, a head was trained again and is no worse.
            return new - gone >= max(_FEWEST_WRONG, _WRONG * len(self.cases)) and new > 2 * gone

        new, gone = Counter(self.new.values()), Counter(self.gone.values())
        overall = rose(new.total(), gone.total())
        return {key for key, tool in self.new.items() if overall or rose(new[tool], gone[tool])}


def judge(
    version: int,
    cases: Mapping[str, Sequence[Example]],
    latest: Mapping[str, Standing],
    best: Mapping[str, Standing],
    taught: Collection[str],
    score: Callable[[list[Example]], Sequence[Outcome]],
    tagged: Collection[str] = (),
    excused: Container[str] = (),
) -> GateReport:
    """Score the candidate and compare it, tool by tool, with the latest and the best standing.

    A tool with no standing is new. Tools in `taught` or `tagged`, corrections and pins are always scored in full.
    `score` answers at floor 0. The cases in `excused` count for accuracy, and not among the wrong calls.
    """
    keyed = {tool: {case.key: case for case in own} for tool, own in cases.items()}
    outcomes: dict[str, Outcome] = {}

    def run(wanted: Mapping[str, Example]) -> None:
        if fresh := {key: case for key, case in wanted.items() if key not in outcomes}:
            outcomes.update(zip(fresh, score(list(fresh.values())), strict=True))

    in_full = {*taught, *tagged, *_STRICT}
    earlier = [tool for tool in keyed if tool in latest and tool not in in_full]
    screens = _screens({tool: keyed[tool] for tool in earlier}, best, version)
    run({key: keyed[tool][key] for tool in keyed for key in screens.get(tool, keyed[tool])})
    screened = {tool for tool, keys in screens.items() if all(outcomes[key].right for key in keys)}
    run({key: case for tool in screens if tool not in screened for key, case in keyed[tool].items()})

    standings = {
        tool: Standing.of(version, tool, {key: outcomes[key] for key in own}, routed=tool in tagged)
        for tool, own in keyed.items()
        if own and tool not in screened
    }
    scored = {tool: standing.right for tool, standing in standings.items()}
    judged = [tool for tool in scored if tool in latest and tool not in _STRICT]
    chance = _CHANCE / (len(judged) + len(screened) + 1)
    # Tools that failed a screen are no fair sample of the catalog, and one that is harmed by itself would bring
    # blame on the rest. So they stay out of the pooled test.
    pooled = [
        tool
        for tool in judged
        if tool not in screens
        and not Pairs.of(_pairs(latest[tool], scored[tool])).real_loss(chance, _TOLERANCE)
    ]
    all_lost = Pairs.of(pair for tool in pooled for pair in _pairs(latest[tool], scored[tool]))
    widespread = all_lost.real_loss(chance, _POOLED_TOLERANCE)

    def wrong_calls(tools: Iterable[str]) -> _WrongCalls:
        return _WrongCalls(((latest[tool], standings[tool]) for tool in tools), excused)

    unwanted = wrong_calls(tool for tool in judged if tool in tagged).too_many()
    unwanted |= wrong_calls(tool for tool in pooled if tool not in tagged).beyond_chance(chance)

    def taken(tool: str, standing: Standing) -> tuple[list[str], int]:
        """The cases that newly go to another tool, and the net number that the taught tools take.

        Between two tools that the update is not about, a few doubtful requests go back and forth by themselves.
        """
        if standing.astray is None or (astray := standings[tool].astray) is None:
            return [], 0
        was, now = (
            set(standing.astray).intersection(scored[tool]),
            set(astray).intersection(standing.right),
        )
        moved = [key for key in astray if key in now and key not in was]
        return moved, min(len(now) - len(was), sum(outcomes[key].taken_by in taught for key in moved))

    def find(tool: str) -> Finding:
        before = latest[tool].tally if tool in latest else None
        if tool not in scored:
            return Finding(tool=tool, verdict="screened" if tool in screened else "unchecked", before=before)
        now = scored[tool]
        finding = Finding(tool=tool, verdict="new", before=before, after=standings[tool].tally)
        if tool not in latest:
            return finding
        moved = [_broken(outcomes[key]) for key in taken(tool, latest[tool])[0]]
        finding = finding.model_copy(update={"moved": moved})
        for standing in (latest[tool], best[tool]):
            pairs = Pairs.of(_pairs(standing, now))
            broken = [key for key in now if standing.right.get(key) and not now[key]]
            if tool in _STRICT:
                # A standing from before there were floors does not say whether one withheld the call already.
                broken = [key for key in broken if standing.wrong is not None or not outcomes[key].right]
                harmed = bool(broken)
            else:
                shares_a_loss = widespread and tool in pooled and standing is latest[tool] and pairs.lost > 0
                harmed = shares_a_loss or pairs.real_loss(chance, _TOLERANCE)
                harmed |= taken(tool, standing)[1] >= max(_FEWEST_TAKEN, _TAKEN * pairs.total)
                harmed |= tool in tagged and pairs.lost >= max(FEWEST, _TAGGER_LOSS * pairs.total)
            if (worse := [key for key in now if key in unwanted]) or harmed:
                listed = [
                    _broken(outcomes[key].at(None) if tool in _STRICT else outcomes[key])
                    for key in dict.fromkeys([*worse, *broken])
                ]
                return finding.changed({"verdict": "harmed", "against": standing.version, "broken": listed})
        enough = tool in _STRICT or Pairs.of(_pairs(best[tool], now)).were_right >= FEWEST
        return finding.changed({"verdict": "passed" if enough else "unchecked"})

    findings = [find(tool) for tool in keyed]
    # A loss is promoted only by force, and the user who accepts it must not be refused for it ever after.
    accepted = {finding.tool for finding in findings if finding.verdict == "harmed"}.union(_STRICT)
    bests = {t: now if t in accepted else _better(best.get(t), now) for t, now in standings.items()}
    return GateReport(
        findings=findings,
        latest={tool: latest[tool] for tool in screened} | standings,
        best={tool: best[tool] for tool in screened} | bests,
    )


def _screens(
    cases: Mapping[str, Mapping[str, Example]], best: Mapping[str, Standing], version: int
) -> dict[str, list[str]]:
    """For each tool with more cases than its share of the budget, a few that its best version got right."""
    if sum(map(len, cases.values())) <= BUDGET:
        return {}
    share, rng = max(2, BUDGET // len(cases)), random.Random(version)
    right = {tool: [key for key in own if best[tool].right.get(key)] for tool, own in cases.items()}
    return {
        tool: rng.sample(keys, share) for tool, keys in right.items() if len(keys) > max(share, FEWEST - 1)
    }


def _better(best: Standing | None, now: Standing) -> Standing:
    if best is None or Pairs.of(_pairs(best, now.right)).lost <= 0:
        return now
    # Cases that came after the best version are held to their first result.
    right = {key: best.right.get(key, right) for key, right in now.right.items()}
    later = [key for key in now.astray or () if key not in best.right]
    return Standing(
        version=best.version, right=right, astray=None if best.astray is None else best.astray + later
    )


def _broken(outcome: Outcome) -> Broken:
    example = outcome.example
    return Broken(request=example.request, expected=describe(example.calls), actual=outcome.actual)
