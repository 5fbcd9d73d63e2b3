"""One user turn, in the light of the calls that wait for it and of those that were made."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from toolkeep.dialogue import questions
from toolkeep.dialogue.records import Records
from toolkeep.engines.base import Explanation, Prediction, Query
from toolkeep.engines.interpretation import Act, Given, Interpretation, Interpreter, prediction, said_before
from toolkeep.engines.slots import flat, items, slot_schema
from toolkeep.tools.arguments import unmet, with_defaults
from toolkeep.tools.json_text import canonical
from toolkeep.tools.tool import Tool
from toolkeep.values.words import Words

Waiting = tuple[Interpretation, ...]
"""The calls of the last request, until they are made, declined or replaced."""

_SAID_BACK = 0.95
"""The chance that the values in the assistant's words were read rightly."""
_LACKING = 0.2
"""Of two things that a turn may be, one that leaves a required value out is the less likely."""
_EMPTY = ("[]", "{}", "null")


class _Option(NamedTuple):
    calls: Waiting
    confirmed: bool = False


def lacking(call: Interpretation) -> list[str]:
    assert call.tool is not None
    faulty = (one.argument for one in call.values if one.problem)
    return list(dict.fromkeys([*faulty, *unmet(with_defaults(call.call, call.tool), call.tool)]))


def _over(older: Iterable[Given], newer: Sequence[Given]) -> tuple[Given, ...]:
    names = {one.argument for one in newer}
    return (*(one for one in older if one.argument not in names), *newer)


class Reply:
    def __init__(self, interpreter: Interpreter, query: Query, waiting: Waiting) -> None:
        self._interpreter, self._query, self._history = interpreter, query, query.example.history
        self._records = Records(interpreter, query.example)
        self._called = max((at for at, turn in enumerate(self._history) if turn.calls), default=-1)
        asked = max(
            (at for at, turn in enumerate(self._history[: self._called + 1]) if turn.role == "user"),
            default=0,
        )
        self._made = [call for turn in self._history[asked : self._called + 1] for call in turn.calls]
        results = [turn for turn in self._history[self._called + 1 :] if turn.role == "tool"]
        self._failed = any(turn.error or turn.content.strip() in _EMPTY for turn in results)
        self._moved_on = any(turn.role == "user" for turn in self._history[self._called + 1 :])
        if self._made and not self._moved_on:
            # The assistant may look something up before it asks for what a request lacks.
            names = {call.name for call in self._made}
            waiting = tuple(one for one in waiting if lacking(one) and one.call.name not in names)
        self._waiting = waiting

    def take(self) -> tuple[Waiting, Prediction]:
        focus: dict[str, list[str] | None] = dict.fromkeys(call.name for call in self._made[-2:])
        focus |= {one.call.name: lacking(one) for one in reversed(self._waiting)}
        first, *rest = self._settled() or self._interpreter.interpret(self._query, focus)
        if first.tool is None:
            first = self._yes_or_no(first, answer=False) if first.acts.get("declines", 0) > 0.5 else first
        if first.tool is None:
            return (() if first.acts.get("declines", 0) > 0.5 else self._waiting), prediction([first])
        if not first.mine:
            return (), prediction([first, *rest])
        if not self._query.example.follows:
            return self._kept([first, *rest]), prediction([first, *rest])
        # Acts that come to the same calls are no rivals.
        options: dict[str, tuple[float, _Option]] = {}
        for act, chance in sorted(first.acts.items(), key=lambda pair: -pair[1]):
            if option := self._option(act, first, rest):
                key = canonical([[one.call.to_json(), lacking(one)] for one in option.calls])
                known, option = options.get(key, (0.0, option))
                options[key] = known + chance, option
        total = sum(chance for chance, _ in options.values())
        weighed = [(c * (_LACKING if lacking(one.calls[0]) else 1), one) for c, one in options.values()]
        chance, option = max(weighed, key=lambda pair: pair[0], default=(0.0, _Option(())))
        chance *= total / max(sum(chance for chance, _ in weighed), 1e-9)
        if not options or chance < (sum(first.acts.values()) if self._query.required else 1) - total:
            why = Explanation(first.explanation.engine, reason="it adds nothing to the conversation's calls")
            return self._waiting, Prediction((), 1 - chance, prompt_tokens=first.tokens, explanation=why)
        lead = replace(
            option.calls[0], acts={"asks": chance}, explanation=first.explanation, tokens=first.tokens
        )
        calls = (lead, *option.calls[1:])
        return self._kept(calls), prediction(calls, confirmed=option.confirmed)

    def _kept(self, calls: Sequence[Interpretation]) -> Waiting:
        def dated(value: Given) -> Given:
            return replace(value, turn=len(self._history)) if value.turn is None else value

        return tuple(replace(one, values=tuple(map(dated, one.values))) for one in calls if not one.problem)

    def _settled(self) -> list[Interpretation]:
        """A reply such as "in the evening" is no value, but settles between the readings of an earlier one."""
        example = self._query.example
        for call in self._waiting if len(example.request) < 40 else ():
            for one in (one for one in call.values if one.rivals and not one.refers and call.tool):
                assert call.tool is not None
                both = f"{one.words} {example.request.strip(' .!')}"
                found = self._interpreter.convert(call.tool, one.argument, both, example)
                if found and found.value in one.rivals:
                    given = replace(found, words=example.request, end=len(example.request))
                    return [replace(call, acts={"continues": 1.0}, chance=1.0, values=(given,), offered=())]
        return []

    def _yes_or_no(self, reply: Interpretation, *, answer: bool) -> Interpretation:
        """Where all that a call lacks is true or false, a yes or a no is that value."""
        for call in self._waiting:
            assert call.tool is not None
            missing, request = lacking(call), self._query.example.request
            if len(missing) == 1 and slot_schema(call.tool, missing[0]).get("type") == "boolean":
                given = Given(missing[0], answer, request, 0, len(request))
                # A no may also give the whole request up, which the floor is left to weigh.
                chance = sum(reply.acts.values()) * (1 if answer else 0.6)
                return replace(call, acts={"continues": chance}, chance=1.0, values=(given,), offered=())
        return reply

    def _option(self, act: Act, first: Interpretation, rest: Sequence[Interpretation]) -> _Option | None:
        tool = first.tool
        assert tool is not None
        waiting = [one for one in self._waiting if one.call.name == tool.name]
        if (
            act == "affirms"
            and not first.values
            and (answered := self._yes_or_no(first, answer=True)) is not first
        ):
            act, first = "continues", answered
        if act == "affirms":
            return self._affirmed(first, rest, waiting)
        same = [one for one in rest if one.tool is tool]
        others = [self._completed(one, ()) for one in rest if one.tool is not tool]
        if act == "asks":
            open_ = [one for one in waiting[:1] if lacking(one) or self._needs_yes(one)]
            kept = [value for one in open_ for value in one.values if not value.problem]
            calls = [self._completed(one, kept if one.tool is tool else ()) for one in (first, *rest)]
            # "Are there any others?" gives no value, and those that carry over would only repeat the call.
            idle = calls[0].values and not (first.values or waiting or rest or self._earlier(tool) is None)
            return None if idle else _Option(tuple(calls))
        offered = self._offered(first)
        # A question may list choices for one argument. Only a whole call that is said back stands.
        said_back = offered if len({one.argument for one in offered}) > 1 or self._needs_yes(first) else ()
        earlier = self._earlier(tool)
        if not first.values or not (waiting or earlier is not None or offered):
            return None
        if not waiting and self._moved_on and self._is_bare_answer(first):
            return None
        if len(waiting) > 1 and not same:
            return self._answered(first, others)
        older = (
            self._with_offers(waiting[0].values, said_back)
            if waiting
            else offered
            if earlier is None
            else earlier
        )
        first = replace(first, chance=first.chance * (waiting[0].confidence ** 0.5 if waiting else 1))
        own = [self._completed(one, older) for one in (first, *same)]
        calls = (
            [one for old in self._waiting for one in (own if old in waiting else [old])] if waiting else own
        )
        repeats = not waiting and not self._failed and all(one.call in self._made for one in own)
        return None if repeats else _Option((*calls, *others))

    def _is_bare_answer(self, reply: Interpretation) -> bool:
        """A value alone, after a question, is for whatever was asked about. It repeats no earlier call."""
        said = Words(self._query.example.request).folded
        given = {word for one in reply.values for word in Words(one.words).folded}
        return said_before(self._history).endswith("?") and all(w in given for w in said if w.isalnum())

    def _answered(self, reply: Interpretation, others: Sequence[Interpretation]) -> _Option | None:
        """Of several calls of one tool, a reply fills those that lack its values. Which to change is not clear."""
        names = {one.argument for one in reply.values}
        filled = [one.tool is reply.tool and not names.isdisjoint(lacking(one)) for one in self._waiting]
        calls = (
            self._completed(reply, one.values) if own else one
            for one, own in zip(self._waiting, filled, strict=True)
        )
        return _Option((*calls, *others)) if any(filled) else None

    def _affirmed(
        self, reply: Interpretation, rest: Sequence[Interpretation], waiting: list[Interpretation]
    ) -> _Option | None:
        tool = reply.tool
        assert tool is not None
        ours = questions.for_a_yes(
            [(one.tool, with_defaults(one.call, one.tool)) for one in self._waiting if one.tool]
        )
        if waiting and ours in said_before(self._history):
            if not reply.values:
                return _Option(
                    (*(replace(one, acts={"asks": 1}, chance=1.0) for one in self._waiting), *rest), not rest
                )
            offered: tuple[Given, ...] = ()
        else:
            offered = self._offered(reply)
        if len(waiting) > 1:
            return None if reply.values else _Option(self._waiting, confirmed=True)
        older = waiting[0].values if waiting else (self._earlier(tool) or ()) * self._failed
        values = self._with_offers(older, offered)
        given = {one.argument for one in values}
        # An offer may say "it" for what was just looked up.
        carries = offered or (not waiting and self._made and self._earlier(tool) is None)
        unsaid = (name for name in tool.required if name not in given and carries)
        offered += (carried := tuple(filter(None, (self._records.carried(tool, name) for name in unsaid))))
        values += carried
        proposed = replace(reply, values=values)
        if tool.properties and not (offered or waiting or reply.values):
            return _Option((replace(reply, values=()),)) if tool.required else None
        chance = (reply.chance if reply.values else 1) * (
            _SAID_BACK if offered else waiting[0].confidence if waiting else 1
        )
        whole = self._completed(replace(reply, chance=chance), values)
        if whole.call in self._made and not self._failed and not waiting:
            return None
        # Where the examples always ask first, they ask again after a change.
        own = replace(reply, values=_over(values, reply.values))
        changed = reply.customs.confirms and own.call != proposed.call
        calls = [whole if old in waiting else old for old in self._waiting] if waiting else [whole]
        confirmed = not lacking(proposed) and not changed and not rest
        return _Option((*calls, *(self._completed(one, ()) for one in rest)), confirmed)

    def _needs_yes(self, call: Interpretation) -> bool:
        tool = self._query.offered(call.call.name, self._interpreter.catalog)
        return call.customs.confirms or (tool is not None and tool.policy == "confirm")

    def _earlier(self, tool: Tool) -> tuple[Given, ...] | None:
        """The values of its last calls. An argument on which they differ has to be asked for."""
        calls = [flat(tool, call.arguments) for call in self._made if call.name == tool.name]
        found: list[Given] = []
        for name in dict.fromkeys(name for call in calls for name in call):
            values = list({canonical(call.get(name)): call.get(name) for call in calls}.values())
            if len(values) > 1:
                found.append(self._ambiguous(name, values))
            elif values[0] is not None:
                many = isinstance(values[0], list)
                found += (
                    Given(name, one, str(one), turn=self._called, many=many) for one in items(values[0])
                )
        return tuple(found) if calls else None

    @staticmethod
    def _ambiguous(argument: str, values: Sequence[object]) -> Given:
        return Given(
            argument, None, problem=f"it is not clear which {argument} is meant", rivals=tuple(values)
        )

    def _offers(self, reply: Interpretation, argument: str) -> list[Given]:
        """The assistant's values for an argument. Where it quotes a result, that has the spelling."""
        assert reply.tool is not None
        own = [self._placed(one) for one in reply.offered if one.argument == argument]
        known = self._records.spelled(reply.tool, argument) if own or argument in reply.tool.required else []
        typed = any(one.value != one.words for one in own)
        return known if known and not typed else own

    def _offered(self, reply: Interpretation) -> tuple[Given, ...]:
        assert reply.tool is not None
        found: list[Given] = []
        for name in dict.fromkeys([*(one.argument for one in reply.offered), *reply.tool.required]):
            own = self._offers(reply, name)
            found += (
                own if len(own) < 2 or own[0].many else [self._ambiguous(name, [one.value for one in own])]
            )
        return tuple(found)

    def _placed(self, given: Given) -> Given:
        for at in reversed(range(len(self._history))):
            if (
                self._history[at].role != "tool"
                and (start := self._history[at].content.find(given.words)) >= 0
            ):
                return replace(given, turn=at, start=start, end=start + len(given.words))
        return replace(given, turn=len(self._history) - 1)

    @staticmethod
    def _with_offers(older: Sequence[Given], offered: Sequence[Given]) -> tuple[Given, ...]:
        """The assistant may say a value back less clearly than the user gave it."""
        known = defaultdict(list)
        for one in (one for one in older if not one.problem):
            known[one.argument].append(one.value)
        return _over(
            older, [one for one in offered if not any(rival in known[one.argument] for rival in one.rivals)]
        )

    def _completed(self, call: Interpretation, older: Sequence[Given]) -> Interpretation:
        """With the values that it points at, those that it does not replace, and those that carry over."""
        tool, own = call.tool, list[Given]()
        assert tool is not None
        for one in call.values:
            if not one.refers:
                own.append(self._records.respelled(tool, one))
                continue
            same = [old for old in older if old.argument == one.argument]
            rivals = [Given(one.argument, v, str(v), turn=old.turn) for old in same for v in old.rivals]
            found = self._records.pointed_at(tool, one, rivals or self._offers(call, one.argument))
            own += same if found[0].problem and not found[0].rivals and same else found
        values = _over(older, own)
        given = {one.argument for one in values}
        carried = (self._records.carried(tool, name) for name in call.customs.carries if name not in given)
        return replace(call, values=(*values, *filter(None, carried)), offered=())
