"""What new tools and examples do to the catalog and the stored examples, worked out before any model is loaded."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from itertools import filterfalse

from toolkeep.data import splits
from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.faults import count, printable
from toolkeep.data.reading.inputs import Inputs
from toolkeep.data.small_talk import near_copies, small_talk
from toolkeep.data.splits import MOST_CORRECTIONS, Row, Split
from toolkeep.engines.auto import reads_definitions
from toolkeep.engines.slots import items
from toolkeep.errors import InputError
from toolkeep.store.store import Store, past_damage
from toolkeep.store.version import Entry, Outline
from toolkeep.tools.call import Call, calls_key
from toolkeep.tools.changes import find_changes
from toolkeep.values.now import stated_now
from toolkeep.workflows.plan import Plan, start
from toolkeep.workflows.retire import teach_declines
from toolkeep.workflows.superseding import SUPERSEDED, bring_back

log = logging.getLogger(__name__)


def plan_learning(
    store: Store,
    inputs: Inputs,
    renames: Iterable[str],
    corrections: bool | None,
    now: datetime | None = None,
) -> Plan:
    plan = start(store, "learn")
    bring_back(plan)
    before, known = plan.set_aside(), _known_splits(store, plan)
    plan.changes = find_changes(plan.parent.known, inputs.catalog, renames)
    _update_catalog(plan, inputs)
    _migrate(plan)
    _forget_old_forms(plan)
    examples = [_dated(example, now) for example in _without_tested_requests(inputs, plan)]
    added = [name for name in plan.version.catalog if name not in plan.parent.catalog]
    if corrections is None:
        unchanged = not added and not any(change.matters for change in plan.changes.values())
        taught = any(row.split != "pin" and not row.built_in for batch in plan.stored for row in batch)
        corrections = unchanged and taught and len(examples) <= MOST_CORRECTIONS
    if examples and not any(row.built_in for batch in plan.batches for row in batch):
        built_in = splits.assign(small_talk(), (), known)
        plan.batches.append([replace(row, built_in=True) for row in built_in])
    new = _add(plan, examples, known, corrections)
    names = sorted({tool for row in new for tool in row.example.tools} | {*added, *plan.changes})
    listed = ", ".join(names) if len(names) <= 4 else count(len(names), "tool")
    plan.version = plan.version.but(action=f"{'correct' if corrections and new else 'learn'} {listed}")
    if plan.taught:
        _yield_small_talk(plan, new)
        teach_declines(plan)
    for reason, number in (plan.set_aside() - before).items():
        log.info("%s set aside: %s.", count(number, "stored example"), reason)
    with_rows = {tool for row in plan.rows for tool in row.example.tools}
    if idle := [name for name in (*added, *plan.changes) if name not in with_rows | {*plan.version.retired}]:
        listed = ", ".join(idle) if len(idle) <= 12 else count(len(idle), "tool")
        if reads_definitions(plan.version):
            log.info("No example calls %s, so it is called by its definition alone, and is untested.", listed)
        else:
            log.warning(
                "no example calls %s, so the generator will not either; see toolkeep examples", listed
            )
    return plan


def check_renames(plan: Plan) -> None:
    """A forgotten rename sets a tool's examples aside, and with them the cases by which the gate would notice."""
    for name, change in plan.changes.items():
        if not (change.removed and change.added):
            continue
        had = [r for batch in plan.stored for r in batch if not r.aside and name in r.example.tools]
        left = sum(name in row.example.tools for row in plan.rows)
        guarded = any(row.split == "pin" for row in had)
        if 2 * left < len(had) and not guarded:
            raise InputError(
                printable(
                    f"{name} would keep {left} of its {count(len(had), 'example')}. If an argument was renamed, "
                    f"keep them with --rename {name}.{change.removed[0]}={change.added[0]}; if not, add --force"
                )
            )


def _known_splits(store: Store, plan: Plan) -> dict[str, Split]:
    """Versions that were rolled back count too: their gate cases come back if the user goes forward again."""
    others = {checksum for outline in store.sound(Outline) for checksum in outline.examples}
    rows = []
    for checksum in sorted(others.difference(plan.parent.examples)):
        with past_damage():
            rows += store.batch(checksum)
    rows += (row for batch in plan.batches for row in batch)
    return {row.example.near_key: row.split for row in rows if row.split not in ("correction", "pin")}


def _update_catalog(plan: Plan, inputs: Inputs) -> None:
    entries = {entry.name: entry for entry in plan.parent.tools}
    called = {tool for example in inputs.train for tool in example.tools}
    retired = set(plan.parent.retired)
    for name, tool in inputs.catalog.items():
        since = entries[name].since if name in entries else plan.version.number
        annotations = tool.over(plan.parent.known.get(name)).annotations
        definition = {
            "description": tool.description,
            "parameters": tool.parameters,
            "annotations": annotations,
        }
        if name in retired and name not in called:
            log.info("%s stays retired; give examples that call it to bring it back.", name)
            entries[name] = entries[name].model_copy(update=definition)
            continue
        if name in retired:
            log.warning("%s was retired, and these examples bring it back", name)
        entries[name] = Entry(name=name, since=since, **definition)  # type: ignore[arg-type]
    revived = {name for name in retired if not entries[name].retired}
    plan.taught |= {row.key for row in plan.rows if not revived.isdisjoint(row.example.tools)}
    plan.version = plan.version.but(tools=list(entries.values()))


def _forget_old_forms(plan: Plan) -> None:
    """A changed tool is held to its earlier scores for as long as some of its cases are the same."""
    changed = {name for name, change in plan.changes.items() if change.matters}
    keys = {row.key for row in plan.rows} if changed else set()
    plan.forget(
        [n for n in changed if n in plan.version.latest and keys.isdisjoint(plan.version.latest[n].right)]
    )


class _Uncertain(Exception):
    pass


def _migrate(plan: Plan) -> None:
    changes = {name: change for name, change in plan.changes.items() if change.matters}
    migrated = 0

    def migrate(row: Row) -> Row:
        nonlocal migrated
        example = row.example
        earlier = (call for turn in example.turns for call in turn.calls)
        if not any(call.name in changes for call in (*example.calls, *earlier)):
            return row
        text = " ".join(turn.content for turn in example.turns if turn.role == "user")

        def calls(old: Sequence[Call]) -> tuple[Call, ...]:
            new = [changes[call.name].migrate(call, text) if call.name in changes else call for call in old]
            for reason in (item for item in new if isinstance(item, str)):
                raise _Uncertain(reason)
            return tuple(item for item in new if isinstance(item, Call))

        def turns(old: Sequence[Turn]) -> tuple[Turn, ...]:
            return tuple(
                replace(turn, calls=calls(turn.calls), answers=turn.answers and calls([turn.answers])[0])
                for turn in old
            )

        try:
            example = replace(
                example,
                calls=calls(example.calls),
                history=turns(example.history),
                steps=turns(example.steps),
            )
        except _Uncertain as reason:
            return replace(row, aside=str(reason))
        migrated += 1
        plan.taught.add(example.key)
        return replace(row, example=example)

    if changes:
        plan.edit(migrate)
        log.info("%s migrated to the new form.", count(migrated, "stored example"))


def _without_tested_requests(inputs: Inputs, plan: Plan) -> list[Example]:
    tested = {example.request_key for example in inputs.test}
    pinned = {row.example.meaning_key for row in plan.rows if row.split == "pin"}
    kept = _leave_out(plan, inputs.train, lambda own: own.request_key in tested, "is also a test row")
    reason = "is pinned; unpin it, or teach it in other words"
    return _leave_out(plan, kept, lambda own: own.meaning_key in pinned, reason) if pinned else kept


def _leave_out(
    plan: Plan, examples: Sequence[Example], unfit: Callable[[Example], bool], reason: str
) -> list[Example]:
    """The others. `reason` says what is the matter with a request."""
    if left := list(filter(unfit, examples)):
        first = left[0].origin or f'"{left[0].request}"'
        log.warning(
            "left out %s whose request %s (the first is %s)", count(len(left), "example"), reason, first
        )
        plan.left_out += [(example, f"its request {reason}") for example in left]
    return list(filterfalse(unfit, examples))


def _dated(example: Example, now: datetime | None) -> Example:
    """An example whose value may count from today keeps the day, or it would mean something else tomorrow."""
    values = (item for call in example.calls for value in call.arguments.values() for item in items(value))
    worked_out = any(
        isinstance(v, str) and v not in example.request and any(map(str.isdigit, v)) for v in values
    )
    if example.now or not worked_out or stated_now(example.system):
        return example
    return replace(example, now=now or datetime.combine(date.today(), time()))


def _exact(example: Example) -> tuple[str, str]:
    return example.request_key, example.system


def _add(plan: Plan, examples: Sequence[Example], known: Mapping[str, Split], corrections: bool) -> list[Row]:
    """Add the examples that are not stored yet. Each supersedes stored ones with the same request."""
    if corrections:
        held = {
            (row.example.near_key, calls_key(row.example.calls))
            for row in plan.rows
            if row.split == "gate" and not plan.version.tagged(row.example.tools)
        }
        reason = "is one of the gate's cases, which are never trained on; teach it in other words"
        examples = _leave_out(
            plan, examples, lambda own: (own.near_key, calls_key(own.calls)) in held, reason
        )
    stored = {(_exact(row.example), calls_key(row.example.calls)): row for row in plan.rows}
    unique = {(_exact(example), calls_key(example.calls)): example for example in examples}
    if corrections:
        settled = {key for key, row in stored.items() if row.split == "correction"}
        new = [Row(example, "correction") for key, example in unique.items() if key not in settled]
    else:
        new = splits.assign(
            [example for key, example in unique.items() if key not in stored], plan.rows, known
        )
    if repeated := len(examples) - len(new):
        log.info("Left out %s given twice or already stored.", count(repeated, "example"))
    tools_now = {_exact(row.example): row.example.tools for row in new}
    # Or a gate case would go on testing what a correction, in other letters, has taught.
    corrected = {row.example.meaning_key: row.example.tools for row in new if corrections}

    def supersede(row: Row) -> Row:
        tools = tools_now.get(_exact(row.example)) or (corrected and corrected.get(row.example.meaning_key))
        if not tools or row.split == "pin":
            return row
        tagged = plan.version.tagged(row.example.tools)
        if (
            (not corrections if tagged else row.split == "gate")
            and tools != row.example.tools
            and not row.built_in
        ):
            plan.displaced.append(row)
        return replace(row, aside=SUPERSEDED)

    if new:
        plan.edit(supersede)
        plan.batches.append(new)
        plan.taught |= {row.key for row in new}
    return new


def _yield_small_talk(plan: Plan, new: Sequence[Row]) -> None:
    """The user's tools come before the built-in small talk: a store may well have a tool for jokes."""
    ours = [row.example.request for row in plan.rows if row.built_in]
    near = near_copies(ours, [row.example.request for row in new if row.example.calls])
    if taken := {request for request, is_near in zip(ours, near, strict=True) if is_near}:
        reason = "a tool answers this small talk"
        plan.edit(
            lambda row: replace(row, aside=reason) if row.built_in and row.example.request in taken else row
        )
