"""The paper's Toy and Advanced arithmetic. The rows and their split never depend on a run's seed."""

import inspect
import itertools
import random
from collections.abc import Callable, Sequence

from toolkeep.data.example import Example
from toolkeep.data.writing.templates import fill
from toolkeep.paper import calculator
from toolkeep.paper.benchmark import Benchmark, BenchTask
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Tool

# Table 3 of the paper, with its odd wordings as printed.
TEMPLATES = {
    "add": (
        "What is {a} plus {b}?",
        "What is the sum of {a} and {b}?",
        "What do you get if you add {a} to {b}?",
        "What do the total of {a} and {b}?",
    ),
    "sub": (
        "What is {a} minus {b}?",
        "What is the difference between {a} and {b}?",
        "What is {b} less than {a}?",
        "What is {a} take away {b}?",
        "What is the distance between {a} and {b}?",
    ),
    "mult": (
        "What is {a} times {b}?",
        "What is the product of {a} and {b}?",
        "How much is {a} groups of {b}?",
        "{a} multiples of {b} is how much?",
    ),
    "div": (
        "What is {a} divided by {b}?",
        "What is the quotient of {a} and {b}?",
        "How many times does {b} fit into {a}?",
        "How {b} go into {a}?",
    ),
    "gcd": (
        "What is the greatest common factor of {a} and {b}?",
        "Calculate the highest common divisor of {a} and {b}.",
        "What is the largest number that divides both {a} and {b}.",
    ),
    "lcm": (
        "What is the smallest common multiple of {a} and {b}?",
        "What is the smallest number that is a multiple of both {a} and {b}.",
    ),
    "lp": ("What are the prime factors of {a}?", "Which factors of {a} are prime?"),
}
FUNCTIONS: dict[str, Callable[..., str]] = {name: getattr(calculator, name) for name in TEMPLATES}

_BASIC = ("add", "sub", "mult", "div")
_ADVANCED_ROWS = 20_000

Operands = tuple[float, ...]


def toy() -> list[BenchTask]:
    """add, sub, mult and div on every pair from 0 to 99, with one wording each."""
    return [
        _task(name, list(itertools.product(range(100), repeat=2)), TEMPLATES[name][:1]) for name in _BASIC
    ]


def advanced() -> list[BenchTask]:
    """All seven tools, with decimals and every wording. No two rows, of any tasks, share their operands."""
    rng = random.Random("advanced")
    seen: set[Operands] = set()

    def pairs(draw: Callable[[], float]) -> list[Operands]:
        found: list[Operands] = []
        while len(found) < _ADVANCED_ROWS:
            if (pair := (draw(), draw())) not in seen:
                seen.add(pair)
                found.append(pair)
        return found

    def number() -> float:
        scale = rng.choice((1, 1, 10, 100))
        if scale == 1:
            return rng.randrange(1000)
        return (rng.randrange(100 * scale) * 10 + rng.randint(1, 9)) / scale

    operands = {name: pairs(number) for name in _BASIC}
    operands |= {name: pairs(lambda: rng.randint(1, 999)) for name in ("gcd", "lcm")}
    operands["lp"] = [(a,) for a in range(2, 2 + _ADVANCED_ROWS)]
    return [_task(name, rows, TEMPLATES[name]) for name, rows in operands.items()]


def benchmark(name: str) -> Benchmark:
    return Benchmark(name, {"toy": toy, "advanced": advanced}[name](), FUNCTIONS, headline="answer")


def _task(name: str, operands: list[Operands], templates: Sequence[str]) -> BenchTask:
    function = FUNCTIONS[name]
    kinds = {p.name: p.annotation for p in inspect.signature(function).parameters.values()}
    properties = {key: {"type": "integer" if kind is int else "number"} for key, kind in kinds.items()}
    schema = {"type": "object", "properties": properties, "required": list(kinds)}
    random.Random(name).shuffle(operands)
    rows = []
    for values, template in zip(operands, itertools.cycle(templates)):
        arguments = dict(zip(kinds, values, strict=True))
        rows.append(Example(fill(template, arguments), (Call(name, arguments),), answer=function(*values)))
    split = len(rows) * 4 // 5
    return BenchTask(name, [Tool(name, inspect.getdoc(function) or "", schema)], rows[:split], rows[split:])
