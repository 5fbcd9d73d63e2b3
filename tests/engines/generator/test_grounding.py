import pytest

from toolkeep.data.example import Example
from toolkeep.engines.base import Prediction, Query
from toolkeep.engines.generator.grounding import Grounding
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Catalog, Tool

CATALOG = Catalog([Tool("ship", parameters={"properties": {"kg": {"type": "number"}}})])


@pytest.mark.parametrize(
    ("text", "written", "meant"),
    [("ship 2 metric tons", 2, 2000), ("ship 2 liters", 2, None), ("ship 1 500 kg", 500, None)],
)
def test_the_generator_is_held_to_whole_numbers_and_to_units(text, written, meant):
    taught = [Example(f"ship {kg} kg", [Call("ship", {"kg": kg})]) for kg in range(1, 7)]
    query, prediction = Query(Example(text)), Prediction((Call("ship", {"kg": written}),))
    answer = Grounding(CATALOG, taught).check(prediction, query).answer(query, CATALOG)
    assert (answer.calls, answer.missing) == (
        ((Call("ship", {"kg": meant}),), ()) if meant else ((), ("kg",))
    )
