import math
import random

import pytest
from gate_simulation import refusals

from toolkeep import Call, Example
from toolkeep.scoring.calibration import Calibration, calibration_error
from toolkeep.scoring.gate import BUDGET, CORRECTIONS, PINS, Standing, judge
from toolkeep.scoring.outcome import Outcome, Verdicts


class History:
    """Versions that miss exactly the named cases. A refused one is promoted only by force."""

    def __init__(self, tagged=(), **sizes):
        self.cases = {t: [Example(f"{t} {n}", [Call(t)]) for n in range(size)] for t, size in sizes.items()}
        self.latest, self.best, self.version, self.tagged = {}, {}, 0, tagged

    def update(self, force=False, **wrong):
        missed = {f"{tool} {n}" for tool, numbers in wrong.items() for n in numbers}
        self.version, self.scored = self.version + 1, 0

        def score(examples):
            self.scored += len(examples)
            return [Outcome(e, () if e.request in missed else e.calls) for e in examples]

        self.report = judge(self.version, self.cases, self.latest, self.best, (), score, self.tagged)
        if force or not self.report.harmed:
            self.latest, self.best = self.report.latest, self.report.best
        return {finding.tool: finding.verdict for finding in self.report.findings}


def test_a_first_version_has_nothing_to_protect():
    assert History(a=40).update(a=range(40)) == {"a": "new"}


def test_noise_passes_and_a_real_loss_names_its_requests():
    history = History(a=40, b=40)
    history.update(a=[0, 1])
    assert history.update(a=[2, 3, 4]) == {"a": "passed", "b": "passed"}
    assert history.update(b=range(12)) == {"a": "passed", "b": "harmed"}
    assert [broken.request for broken in history.report.harmed[0].broken] == [f"b {n}" for n in range(12)]


def test_small_losses_cannot_add_up():
    history = History(a=40)
    history.update()
    assert [history.update(a=range(n))["a"] for n in (2, 4, 6)] == ["passed", "passed", "harmed"]
    assert history.report.harmed[0].against == 1


def test_a_small_loss_on_every_tool_is_refused():
    history = History(a=40, b=40, c=40, d=40)
    history.update()
    assert set(history.update(a=range(3), b=range(3), c=range(3), d=range(3)).values()) == {"harmed"}


def test_one_tools_collapse_puts_no_blame_on_anothers_noise():
    history = History(a=40, b=40)
    history.update()
    assert history.update(a=range(40), b=[0]) == {"a": "harmed", "b": "passed"}


def test_a_forced_loss_is_not_refused_again():
    history = History(a=40)
    history.update()
    assert history.update(force=True, a=range(20)) == {"a": "harmed"}
    assert history.update(a=range(20)) == {"a": "passed"}


def test_too_few_cases_are_unchecked_and_a_collapse_needs_only_four():
    history = History(none=0, three=3, four=4, never_right=9)
    history.update(never_right=range(9))
    verdicts = history.update(four=range(4), never_right=range(9))
    assert verdicts == {
        "none": "unchecked",
        "three": "unchecked",
        "four": "harmed",
        "never_right": "unchecked",
    }


def test_one_broken_correction_is_refused():
    history = History(**{CORRECTIONS: 2})
    history.update()
    assert history.update(**{CORRECTIONS: [1]}) == {CORRECTIONS: "harmed"}


def test_a_large_catalog_is_screened_and_only_suspects_are_confirmed():
    history = History(**{f"t{n}": 40 for n in range(100)})
    history.update()
    verdicts = history.update(t7=range(40))
    assert verdicts.pop("t7") == "harmed"
    assert set(verdicts.values()) == {"screened"}
    assert history.scored <= BUDGET + 40


def test_both_error_rates():
    rates = refusals(3, 48, [0.0, 0.3], runs=300)
    assert rates[0.0] <= 0.05
    assert rates[0.3] >= 0.9


def test_calibration_error_by_hand():
    # The top bin says 0.95 and is right half of the time; the other says 0.2 and never is.
    assert calibration_error([(0.95, True), (0.95, False), (0.2, False), (0.2, False)]) == pytest.approx(
        0.325
    )


def test_calibration_mends_an_overconfident_model():
    rng = random.Random(0)
    cases = [(math.log(p := 1 - rng.random() ** 3 * 0.9), rng.random() < p**2 * 0.8) for _ in range(2000)]

    def error(calibration):
        return calibration_error([(calibration.confidence(log_p), right) for log_p, right in cases[200:]])

    assert error(Calibration()) > 0.15
    assert error(Calibration.fit(cases[:200])) < 0.1
    assert Calibration.fit([]) == Calibration()


@pytest.mark.parametrize(
    ("taken", "by", "verdict"), [(2, "new", "passed"), (3, "new", "harmed"), (3, "old", "passed")]
)
def test_a_few_requests_that_a_taught_tool_takes_are_enough(taken, by, verdict):
    cases = {"a": [Example(str(n), [Call("a")]) for n in range(20)]}

    def run(version, standings, lost):
        def score(rows):
            return [
                Outcome(r, (Call(by),), 0.5, taken_by=by, default_floor=0.6)
                if int(r.request) < lost
                else Outcome(r, r.calls)
                for r in rows
            ]

        return judge(version, cases, standings, standings, {"new"}, score, tagged={"a"})

    (finding,) = run(2, run(1, {}, 0).latest, taken).findings
    assert (finding.verdict, len(finding.moved)) == (verdict, taken)


@pytest.mark.parametrize(
    ("tagged", "lost", "verdict"), [(["a"], 3, "passed"), (["a"], 4, "harmed"), ([], 4, "passed")]
)
def test_a_head_may_not_lose_four_of_twenty_cases(tagged, lost, verdict):
    history = History(a=20, tagged=tagged)
    history.update()
    assert history.update(a=range(lost)) == {"a": verdict}


SHOP = {
    tool: [Example(f"{tool} {n}", [Call(tool)]) for n in range(15)]
    for tool in ("cancel", "track", "refund", "pay", "find", "rate", "ask")
}


def gate(answers, before=None, cases=SHOP, **options):
    """`answers` gives some requests a tool, or None, and a confidence. The others are right."""

    def answer(example):
        tool, confidence = answers.get(example.request, (example.tools[0], 0.9))
        return Outcome(example, (Call(tool),) if tool else (), confidence, default_floor=0.6)

    options = {"tagged": set(cases), **options}
    return judge(1, cases, before or {}, before or {}, (), lambda own: list(map(answer, own)), **options)


def calling(tool, *requests, confidence=0.9):
    return dict.fromkeys(requests, (tool, confidence))


def harmed(report):
    return [broken.request for finding in report.harmed for broken in finding.broken]


def without_a_record(standings):
    return {tool: Standing(version=own.version, right=own.right) for tool, own in standings.items()}


BAD_CANCELS = calling("cancel", "track 0", "refund 0")


@pytest.mark.parametrize(
    ("before", "after", "refused"),
    [
        ({}, BAD_CANCELS, True),
        (calling(None, *BAD_CANCELS), BAD_CANCELS, True),
        (calling("cancel", *BAD_CANCELS, confidence=0.5), BAD_CANCELS, True),
        (calling("find", "pay 0", "pay 1", "ask 0"), BAD_CANCELS, True),
        ({}, calling("cancel", "track 0") | calling("pay", "refund 0"), True),
        ({}, calling("cancel", "track 0"), False),
        ({}, calling("cancel", *BAD_CANCELS, confidence=0.5), False),
        ({}, calling(None, *BAD_CANCELS), False),
        (calling("cancel", "pay 0"), BAD_CANCELS, False),
        (calling("cancel", "pay 0", "pay 1"), BAD_CANCELS | calling("cancel", "ask 0", "rate 0"), False),
    ],
)
def test_two_more_wrong_calls_in_a_hundred_cases_are_refused(before, after, refused):
    assert harmed(gate(after, gate(before).latest)) == list(BAD_CANCELS) * refused


def test_two_more_wrong_calls_pass_among_many_cases_from_a_generator_or_if_excused():
    many = SHOP | {"big": [Example(f"big {n}", [Call("big")]) for n in range(100)]}
    assert not gate(BAD_CANCELS, gate({}, cases=many).latest, many).harmed
    assert not gate(BAD_CANCELS, gate({}).latest, tagged=()).harmed
    assert not gate(BAD_CANCELS, gate({}).latest, excused={SHOP["track"][0].key}).harmed


def test_a_generator_may_not_turn_many_missed_calls_into_wrong_ones():
    requests = [f"track {n}" for n in range(10)]
    before = gate(calling(None, *requests), tagged=()).latest
    assert harmed(gate(calling("cancel", *requests), before, tagged=())) == requests


def test_a_standing_without_wrong_calls_is_held_to_the_cases_that_it_got_right():
    assert harmed(gate(BAD_CANCELS, without_a_record(gate({}).latest))) == list(BAD_CANCELS)
    report = gate(BAD_CANCELS, without_a_record(gate(BAD_CANCELS).latest))
    track = report.findings[1]
    assert (report.harmed, track.before.verdicts) == ([], None)
    assert track.after.verdicts == Verdicts(right=14, wrong=1, missed=0)


@pytest.mark.parametrize("group", [PINS, CORRECTIONS])
def test_a_pin_or_a_correction_must_pass_its_floor(group):
    cases, doubted = {group: SHOP["cancel"][:2]}, calling("cancel", "cancel 1", confidence=0.5)
    before = gate({}, cases=cases).latest
    assert harmed(gate(doubted, before, cases)) == ["cancel 1"]
    # The floor may have withheld it before this update too.
    first = gate(doubted, without_a_record(before), cases)
    assert (first.harmed, first.findings[0].after.correct, first.best) == ([], 1, first.latest)
    assert harmed(gate(calling(None, "cancel 1"), without_a_record(before), cases)) == ["cancel 1"]
