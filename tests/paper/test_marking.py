from dataclasses import replace

import pytest

from toolkeep.data.example import Example
from toolkeep.errors import InputError
from toolkeep.paper import arithmetic
from toolkeep.paper.benchmark import Benchmark, BenchTask
from toolkeep.paper.marking import ceiling, mark_calls, mark_direct
from toolkeep.tools.call import Call

ROW = Example("What is 2 plus 3?", (Call("add", {"a": 2, "b": 3}),), answer="5")


@pytest.fixture(scope="module")
def benchmark():
    tasks = [arithmetic._task(name, [(7,) if name == "lp" else (7, 2)] * 5, ["?"]) for name in ("add", "lp")]
    return Benchmark("small", tasks, arithmetic.FUNCTIONS, headline="answer")


@pytest.mark.parametrize(
    ("text", "call", "answer", "problem"),
    [
        ("add(2, 3)", True, True, None),
        ("add(3, 2)", False, True, None),
        ("add(2, 4)", False, False, None),
        ("", False, False, None),
        ("5", False, False, "expected a tool's name"),
        ("add(2, 3", False, False, "expected"),
        ("add(2, 3)add(2, 3)", False, False, None),
        ("add(2)", False, False, 'needs the argument "b"'),
        ('add("2", 3)', False, False, "not of type"),
        ("add(1e999, 3)", False, False, "finite"),
        ("plus(a=2, b=3)", False, False, "unknown tool"),
        ("lp(0)", False, False, "no prime factors"),
        (f"lp({2**127 - 1})", False, False, "numbers go up to"),
        (f"lp({'9' * 5000})", False, False, "not valid JSON"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_calls_are_parsed_and_run(benchmark, text, call, answer, problem):
    [mark] = mark_calls(benchmark, [ROW], [text], 60)
    assert mark.right == {"call": call, "answer": answer, "both": call and answer}
    assert problem in mark.problem if problem else mark.problem is None


def test_a_call_that_never_ends_is_a_miss(benchmark):
    def add(a, b):
        while True:
            try:  # noqa: SIM105
                sum(range(100))
            except Exception:
                pass

    [mark] = mark_calls(replace(benchmark, functions={"add": add}), [ROW], ["add(2, 3)"], 0.05)
    assert mark.right == {"call": True, "answer": False, "both": False}
    assert "more than 0.05 seconds" in mark.problem


def test_one_call_that_raises_does_not_spoil_its_batch(benchmark):
    def run(calls):
        return [str(10 // call.arguments["a"]) for call in calls]

    marks = mark_calls(replace(benchmark, run=run), [ROW] * 3, ["add(2, 3)", "add(0, 3)", "add(1, 3)"], 1)
    assert [mark.result for mark in marks] == ["5", None, "10"]
    assert "ZeroDivisionError" in marks[1].problem


def test_tools_that_cannot_be_run_are_scored_on_calls(benchmark):
    marks = mark_calls(replace(benchmark, functions=None), [ROW] * 2, ["add(2, 3)", "add(3, 2)"], 1)
    assert [mark.right for mark in marks] == [{"call": True}, {"call": False}]


def test_a_direct_answer_must_match_exactly():
    assert [m.right["answer"] for m in mark_direct([ROW] * 3, [" 5", "5.0", "55"])] == [True, False, False]


def test_the_ceiling_is_the_tools_own_accuracy(benchmark):
    assert ceiling(benchmark, 60) == {"add": 1, "lp": 1}
    assert ceiling(replace(benchmark, run=lambda calls: ["9"] * len(calls)), 60) == {"add": 1, "lp": 0}


def test_an_unusable_benchmark_is_refused(benchmark):
    with pytest.raises(InputError, match='"t" has no test examples'):
        Benchmark("b", [BenchTask("t", [], [ROW], [])]).check()
    with pytest.raises(InputError, match='lacks the tool "lp"'):
        replace(benchmark, functions={"add": max}).check()
