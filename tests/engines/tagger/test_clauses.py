"""Where a request is cut, with a scripted reading of its clauses."""

import numpy as np
import pytest

from toolkeep.data.example import Example
from toolkeep.engines.interpretation import Given, Interpretation
from toolkeep.engines.slots import Utterance
from toolkeep.engines.tagger.clauses import Clause, divide
from toolkeep.tools.tool import Tool


def call(name, required, **values):
    properties = {key: {"type": "number"} for key in "ab"}
    tool = Tool(name, "", {"type": "object", "properties": properties, "required": list(required)})
    return Interpretation(tool, {"asks": 1.0}, values=tuple(Given(*pair) for pair in values.items()))


@pytest.mark.parametrize(
    ("logit", "spans", "add_needs", "names"),
    [
        (-1.5, [(2, 3), (5, 6)], "ab", ["sub"]),
        (1.5, [(2, 3), (5, 6)], "ab", ["add", "sub"]),
        (-1.5, [(2, 3), (5, 6)], "a", ["add", "sub"]),
        (-1.5, [(5, 6)], "ab", ["add", "sub"]),
    ],
    ids=["torn", "a likely cut", "a clause is a whole call", "a clause gives the call nothing"],
)
def test_a_doubtful_cut_does_not_tear_a_call_into_incomplete_ones(logit, spans, add_needs, names):
    opens = np.array([-9, -9, -9, logit, -9, -9])
    whole = Clause(
        Utterance.of(Example("what is 9 take away 4")), [call("sub", "ab", a=9, b=4)], opens, spans
    )

    def read(part, before, focus):
        return Clause(part, [call("sub", "ab", b=4) if before else call("add", add_needs, a=9)], opens[:3])

    found = divide(whole, read)
    assert [one.tool.name for one in found] == names
    assert found[0].chance < 1
