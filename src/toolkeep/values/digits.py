"""Phone numbers and codes: digits in groups, or spoken one by one."""

import re
from collections.abc import Iterator, Sequence

from toolkeep.values.chart import Chart, Phrase

ONE_BY_ONE = "one-by-one"
_GAP = re.compile(r"[ \-‐‑.]|\) ?| ?\(| - ")
_FIGURES = re.compile(r"\d+")
_FEWEST = 3


def digit_runs(chart: Chart) -> Iterator[Phrase]:
    """The longest runs, and each group of figures. A run of single digits is also a number."""
    figures = [
        Phrase(*found.span(), "figures", "".join(str(int(digit)) for digit in found[0]))
        for found in _FIGURES.finditer(chart.text)
    ]
    spoken = [
        one._replace(value=str(one.value)) for one in chart.tagged.get("spelled", ()) if one.value % 1 == 0
    ]
    zeros = [one._replace(value="0") for one in chart.tagged.get("oh", ())]
    repeats = chart.tagged.get("repeat", [])
    run: list[Phrase] = []
    for one in sorted([*figures, *spoken, *zeros, *repeats], key=lambda one: (one.start, -one.end)):
        if run and one.start < run[-1].end:
            continue
        if run and not (
            _GAP.fullmatch(chart.text, run[-1].end, one.start) and _goes_on(chart.text, run, one)
        ):
            yield from _run(chart.text, run)
            run = []
        run.append(one)
    yield from _run(chart.text, run)
    for one in figures:
        yield Phrase(one.start, one.end, "digit_run", ((one.value, "figures"),))


def _goes_on(text: str, run: Sequence[Phrase], one: Phrase) -> bool:
    """The 2 of "call 5550142 2 times" and the "one" of "order 13920 one more time" count something else."""
    last = run[-1]
    # Only a number with a country's code is as long as a sort code and an account together.
    if one.tag == "figures" and len(one.value) > 6 and text[run[0].start - 1 : run[0].start] != "+":
        return sum(len(str(own.value)) for own in run[-6:]) < 6
    if last.tag == "figures" and len(last.value) > 3:
        return one.tag == "figures" and len(one.value) > 1
    return bool(one.languages & last.languages)


def _run(text: str, run: list[Phrase]) -> Iterator[Phrase]:
    while run and run[-1].tag == "repeat":
        run.pop()
    groups, times = [], 1
    for one in run:
        if one.tag == "repeat":
            times = one.value
        else:
            groups += [one.value] * times
            times = 1
    if not groups or all(one.tag == "oh" for one in run):
        return
    # Two groups around a full stop are a decimal.
    if len(run) == 2 and text[run[0].end : run[1].start] == ".":
        return
    digits = "".join(groups)
    single = len(groups) >= _FEWEST and len(groups) == len(digits)
    spoken = len(groups) >= _FEWEST and any(one.tag != "figures" for one in run)
    rule = ONE_BY_ONE if (single or spoken) and "." not in text[run[0].start : run[-1].end] else "groups"
    yield Phrase(run[0].start, run[-1].end, "digit_run", ((digits, rule),), run[0].languages)
