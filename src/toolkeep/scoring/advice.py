"""What a lesson's held-out answers say about the examples: where more are needed, and which look wrong."""

from collections.abc import Sequence

from toolkeep.data.reading.faults import count, printable
from toolkeep.scoring.outcome import Evaluation, Outcome
from toolkeep.tools.call import describe

_GOOD = 0.9
_SURE = 0.9
_SHOWN = 5


def doubtful(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Examples that the other examples speak firmly against, the firmest first."""
    against = (o for o in outcomes if o.confidence >= _SURE and (o.calls or o.taken_by) and not o.right)
    return sorted(against, key=lambda outcome: -outcome.confidence)


def advise(outcomes: Sequence[Outcome]) -> list[str]:
    scored, lines = Evaluation(tuple(outcomes)), []
    tools = scored.tools
    if (
        tools
        and (tally := tools[weakest := min(tools, key=lambda name: tools[name].accuracy)]).accuracy < _GOOD
    ):
        line = f"More examples would help {weakest} most: {tally} of its own are right when held out."
        causes = {
            f'"{name}" is wrong': n for (tool, name), n in scored.wrong_arguments.items() if tool == weakest
        }
        causes |= {f"the answer is {to}": n for (tool, to), n in scored.confusions.items() if tool == weakest}
        if causes:
            cause = max(causes, key=causes.__getitem__)
            line += f" In {count(causes[cause], 'case')}, {cause}."
        lines.append(line)
    if odd := doubtful(outcomes):
        lines.append(f"Check {count(len(odd), 'label')} that the other examples speak against, such as:")
    for outcome in odd[:_SHOWN]:
        example = outcome.example
        where = f"{example.origin}: " * bool(example.origin)
        lines.append(
            f'  {where}"{example.request}" has {describe(example.calls)}; they suggest {outcome.actual}'
        )
    return list(map(printable, lines))
