import inspect
import re
from decimal import ROUND_HALF_EVEN, Decimal

import pytest

from toolkeep.paper import arithmetic, calculator, paper


@pytest.mark.parametrize(
    ("name", "operands", "result"),
    [
        ("add", (0.1, 0.2), "0.3"),
        ("add", (99.5, 0.5), "100"),
        ("sub", (34, 12), "22"),
        ("sub", (1.25, 3), "-1.75"),
        ("mult", (999.99, 999.99), "999980.0001"),
        ("mult", (-3, 0), "0"),
        ("div", (81, 2), "40.5"),
        ("div", (1, 8), "0.12"),
        ("div", (3, 8), "0.38"),
        ("div", (-1, 999), "0"),
        ("div", (0, 0), "undefined"),
        ("gcd", (12, 20.0), "4"),
        ("lcm", (14, 21), "42"),
        ("lp", (4,), "2"),
        ("lp", (20001,), "3, 59, 113"),
    ],
)
def test_the_tools_are_exact(name, operands, result):
    assert getattr(calculator, name)(*operands) == result


@pytest.mark.parametrize("value", [2**127 - 1, 2.5, 0, "12", True, float("nan")])
def test_factoring_refuses_what_it_cannot_do_quickly_and_exactly(value):
    with pytest.raises((TypeError, ValueError)):
        calculator.lp(value)


def test_the_calculator_offers_seven_functions():
    public = {name for name, _ in inspect.getmembers(calculator, callable) if not name.startswith("_")}
    assert public == {"add", "sub", "mult", "div", "gcd", "lcm", "lp"}


def operands(rows):
    return {tuple(row.calls[0].arguments.values()) for row in rows}


def test_toy_has_every_pair_once_and_one_wording():
    tasks = arithmetic.toy()
    assert [(t.name, len(t.train), len(t.test)) for t in tasks] == [
        (name, 8000, 2000) for name in ("add", "sub", "mult", "div")
    ]
    assert all(len(operands(task.train + task.test)) == 10_000 for task in tasks)
    for row in tasks[3].train + tasks[3].test:
        a, b = row.calls[0].arguments.values()
        assert row.request == f"What is {a} divided by {b}?"
        if b:
            assert Decimal(row.answer) == (Decimal(a) / b).quantize(Decimal("0.01"), ROUND_HALF_EVEN)
        else:
            assert row.answer == "undefined"


@pytest.fixture(scope="module")
def advanced():
    return arithmetic.benchmark("advanced")


def test_shared_results_cannot_give_the_papers_accuracy_without_replay(advanced):
    """The figures in docs/reproduction.md, of a model that gives every request to one tool."""
    rows = [row for task in advanced.tasks for row in task.test[:200]]

    def right(tool, row):
        # It may drop or repeat an operand, so that the call fits the tool.
        given = (2 * [*row.calls[0].arguments.values()])[: 1 if tool == "lp" else 2]
        try:
            return arithmetic.FUNCTIONS[tool](*given) == row.answer
        except (TypeError, ValueError):
            return False

    kept = {
        tool: round(sum(right(tool, row) for row in rows) / len(rows), 3) for tool in arithmetic.FUNCTIONS
    }
    assert (kept["div"], kept["mult"], max(kept.values())) == (0.144, 0.236, 0.236)


def test_advanced_uses_every_wording_and_shares_no_operands_with_its_test_rows(advanced):
    assert [(len(task.train), len(task.test)) for task in advanced.tasks] == [(16_000, 4000)] * 7
    train = operands(row for task in advanced.tasks for row in task.train)
    assert not train & operands(row for task in advanced.tasks for row in task.test)
    for task in advanced.tasks:
        wordings = {re.sub(r"\d+(\.\d+)?", "#", row.request) for row in task.test[:200]}
        assert wordings == {re.sub(r"\{.\}", "#", text) for text in arithmetic.TEMPLATES[task.name]}
    numbers = [number for pair in operands(advanced.tasks[0].train) for number in pair]
    assert sum(isinstance(number, int) for number in numbers) / len(numbers) == pytest.approx(0.5, abs=0.02)
    assert all(re.fullmatch(r"\d{1,3}(\.\d?[1-9])?", str(number)) for number in numbers)
    # The same rows on every machine and in every release, or old results stop being comparable.
    assert advanced.first_rows(100, 100).digest() == "5f4fce556af6c8a4"


def test_the_wordings_are_table_3(shared):
    text = (shared / "paper.txt").read_text(encoding="utf-8")
    table = text[text.index("Description\tTemplates") : text.index("Table 3: Templates")]
    printed = [re.sub(r"\$(.)\$", r"{\1}", line.split("\t")[1]) for line in table.strip().splitlines()[1:]]
    assert printed == [text for texts in arithmetic.TEMPLATES.values() for text in texts]


@pytest.mark.parametrize(
    ("cell", "percent"),
    [
        (("toy", "OPT-125M", "sequential", "direct", "answer", "forgetting"), 84.9),
        (("toy", "OPT-125M", "replay", "tools", "call", "accuracy"), 99.9),
        (("advanced", "OPT-13B", "mixed", "direct", "answer", "accuracy"), 50.0),
        (("glue", "OPT-125M", "replay", "tools", "call", "accuracy"), 99.2),
        (("glue", "OPT-1.3B", "sequential", "tools", "both", "forgetting"), 99.7),
    ],
)
def test_the_papers_figures(cell, percent):
    assert paper.figure(*cell).value == pytest.approx(percent / 100)


def test_the_paper_has_no_figure_for_what_it_did_not_run():
    assert paper.figure("toy", "OPT-125M", "ewc", "tools", "answer", "accuracy") is None
    assert paper.figure("toy", "OPT-125M", "mixed", "tools", "answer", "forgetting") is None
    assert [paper.nearest_model(size) for size in (82e6, 362e6, 7e9)] == ["OPT-125M", "OPT-350M", "OPT-6.7B"]
