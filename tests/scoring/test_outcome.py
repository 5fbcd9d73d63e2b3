from toolkeep import Call, Example
from toolkeep.scoring.advice import not_taken
from toolkeep.scoring.outcome import Evaluation, Outcome

CANCEL, TRACK = (Call("cancel"),), (Call("track"),)
SCORED = Evaluation(
    (
        Outcome(Example("cancel it", CANCEL), CANCEL, 0.5, default_floor=0.6),
        Outcome(Example("where is it", TRACK), TRACK, 0.5, default_floor=0.35),
        Outcome(Example("how do I cancel?"), CANCEL, 0.7, default_floor=0.6),
        Outcome(Example("is it late?", TRACK), CANCEL, 0.4, taken_by="cancel", default_floor=0.6),
        Outcome(Example("drop it", CANCEL), (), 0.9),
    )
)


def verdicts(evaluation):
    return " ".join(outcome.verdict for outcome in evaluation.outcomes)


def test_a_floor_turns_calls_into_none():
    assert verdicts(SCORED) == "right right wrong wrong missed"
    assert verdicts(SCORED.at(None)) == "missed right wrong missed missed"
    assert verdicts(SCORED.at(0.7)) == "missed missed wrong missed missed"
    assert verdicts(SCORED.at(0.8)) == "missed missed right missed missed"


def test_a_floor_loses_nothing():
    assert SCORED.at(1).at(0) == SCORED
    assert SCORED.at(1).at(None) == SCORED.at(None)
    assert SCORED.at(1).calibration_error == SCORED.calibration_error
    assert SCORED.at(None).outcomes[3].actual == "no call: a call of cancel is below the floor"


def test_json_has_right_wrong_and_missed_at_each_floor():
    def counts(own):
        return own["right"], own["wrong"], own["missed"]

    found = SCORED.at(None).to_json()
    floors = {own["floor"]: counts(own) for own in found["floors"]}
    assert (counts(found), counts(found["tools"]["(no call)"])) == ((1, 1, 3), (0, 1, 0))
    assert (floors[None], floors[0], floors[0.9]) == ((1, 1, 3), (2, 2, 1), (1, 0, 4))


def test_a_correction_that_did_not_take_is_named():
    assert not_taken(SCORED.outcomes[1:2]) == []
    assert not_taken(SCORED.outcomes[:2]) == [
        "1 correction did not take; give more examples like these:",
        '  "cancel it" has cancel(), and gets no call: cancel() is below the floor',
    ]
