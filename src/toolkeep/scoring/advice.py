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


def not_taken(corrections: Sequence[Outcome]) -> list[str]:
    """Each correction that a request would still not get under the default floors."""
    if not (failed := Evaluation(tuple(corrections)).at(None).misses):
        return []
    lines = [f"{count(len(failed), 'correction')} did not take; give more examples like these:"]
    lines += [f"  {_labelled(outcome)}, and gets {outcome.actual}" for outcome in failed]
    return list(map(printable, lines))


def _labelled(outcome: Outcome) -> str:
    example = outcome.example
    return f"{example.origin}: " * bool(example.origin) + f'"{example.request}" has {describe(example.calls)}'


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
    lines += [f"  {_labelled(outcome)}; they suggest {outcome.actual}" for outcome in odd[:_SHOWN]]
    return list(map(printable, lines))
