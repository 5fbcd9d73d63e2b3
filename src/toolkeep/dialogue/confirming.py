"""A yes to our own question, for an engine that does not follow conversations by itself."""

from collections.abc import Callable
from dataclasses import replace

from toolkeep.data.example import Example
from toolkeep.dialogue.decision import decide
from toolkeep.dialogue.questions import ASKS_FOR_A_YES
from toolkeep.engines.base import Prediction, Predictor, Query
from toolkeep.engines.interpretation import Interpreter
from toolkeep.tools.tool import Catalog

_PLAIN_YES = 0.8


def confirmed(
    query: Query, engine: Predictor, catalog: Catalog, interpreter: Callable[[Catalog], Interpreter]
) -> Prediction | None:
    """The calls that were asked about, if the request says yes to them and changes nothing."""
    *history, request, question = (None, None, *query.example.history)
    if not (request and question and request.role == "user" and question.content.startswith(ASKS_FOR_A_YES)):
        return None
    example = replace(query.example, request=request.content, history=tuple(filter(None, history)))
    (made,) = engine.predict([earlier := replace(query, example=example)])
    asked = decide(made, earlier, catalog, 0)
    if query.example.steps or asked.question != question.content or not asked.pending:
        return None
    tools = Catalog(filter(None, [query.offered(asked.pending.name, catalog)]))
    return replace(made, confirmed=True) if verdict(query.example, interpreter(tools)) else None


def verdict(example: Example, interpreter: Interpreter) -> bool | None:
    """The reply to a question about the interpreter's tools: a yes that changes nothing, a no, or neither."""
    reply, *rest = interpreter.interpret(Query(example), dict.fromkeys(interpreter.catalog, ()))
    if reply.acts.get("affirms", 0) > _PLAIN_YES and not reply.values and not rest:
        return True
    return False if reply.acts.get("declines", 0) > 0.5 else None
