"""Whether a prediction becomes calls, a question or neither. Every way of asking a store ends here."""

from collections.abc import Sequence
from dataclasses import replace

from toolkeep.dialogue import questions
from toolkeep.engines.base import Answer, Prediction, Query
from toolkeep.tools.call import Call
from toolkeep.tools.tool import READING_FLOOR, Catalog, Tool


def decide(prediction: Prediction, query: Query, catalog: Catalog, floor: float | None = None) -> Answer:
    """`floor` replaces each tool's own."""
    answer = prediction.answer(query, catalog)
    calls = [answer.pending] if answer.pending else answer.calls
    made = [(tool, call) for call in calls if (tool := query.offered(call.name, catalog))]
    if not made:
        return answer

    def declined(reason: str) -> Answer:
        why = replace(answer.explanation, reason=reason)
        return replace(answer, calls=(), missing=(), pending=None, withheld=tuple(calls), explanation=why)

    if query.required and (reason := not_to_be_forced(answer, [tool for tool, _ in made])):
        return declined(reason)
    forced = query.required and not any(tool.destructive for tool, _ in made)
    # A question does no harm, whatever its tool does.
    own = READING_FLOOR if answer.pending else max(tool.floor for tool, _ in made)
    if answer.confidence < (least := own if floor is None else floor) and not forced:
        wanted = "; ".join(str(call) for call in calls)
        return declined(f"{wanted} has a confidence of {answer.confidence:.2f}, and the floor is {least:g}")
    policies = {tool.policy: tool.name for tool, _ in made if query.policies}
    if "fallback" in policies:
        return declined(f"{policies['fallback']} is set to go to the fallback")
    if answer.pending:
        tool = made[0][0]
        missing = [name for name in answer.missing if name.partition(".")[0] in tool.properties]
        return replace(answer, question=questions.for_missing(tool, missing, prediction.rivals))
    if not prediction.confirmed and ("confirm" in policies or (prediction.confirms and not query.required)):
        return waiting_for_a_yes(answer, made)
    return answer if query.parallel else replace(answer, calls=answer.calls[:1])


def not_to_be_forced(answer: Answer, tools: Sequence[Tool]) -> str | None:
    """Why not: a client's demand for a call does not outweigh the user's words."""
    unwanted = [
        tool.name for tool in tools if tool.name in answer.explanation.unwanted and not tool.read_only
    ]
    return f"the request does not ask for {unwanted[0]}, which is not marked read-only" if unwanted else None


def waiting_for_a_yes(answer: Answer, calls: Sequence[tuple[Tool, Call]]) -> Answer:
    why = replace(answer.explanation, reason="the call waits for a yes")
    question = questions.for_a_yes(calls)
    return replace(answer, calls=(), pending=calls[0][1], question=question, explanation=why)
