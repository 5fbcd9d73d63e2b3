from toolkeep import Call, Example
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
