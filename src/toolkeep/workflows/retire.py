"""Retiring tools: no longer calling them, and unlearning them.

A retired tool's examples stay. The router keeps its class, so that its requests go to no other tool, and the
generator learns them as requests that need no call. Only the user can say that another tool has taken them over:
"show my alarms" and "delete my alarms" are too alike for a guess.
"""

from dataclasses import replace
from pathlib import Path

from toolkeep.data.splits import Row
from toolkeep.engines.assignment import without
from toolkeep.engines.auto import Fresh, in_shared_weights, own_files
from toolkeep.engines.method import Method, Overrides
from toolkeep.errors import InputError, did_you_mean
from toolkeep.progress import Listener, ignore
from toolkeep.store.store import Store
from toolkeep.workflows.plan import Plan, start
from toolkeep.workflows.result import Update
from toolkeep.workflows.update import carry_out


def retire(
    store: str | Path,
    *tools: str,
    unlearn: bool = False,
    taken_over: bool = False,
    seed: int = 0,
    settings: Overrides | None = None,
    force: bool = False,
    progress: Listener = ignore,
) -> Update:
    """Stop returning calls to these tools, as a new version. Their heads are gone from it.

    A generator's next training teaches it to decline their requests. `unlearn` does that now, before the gate,
    for these and for any that were retired earlier. With `taken_over`, their requests now belong to other
    tools, and their examples are set aside instead.
    """
    opened = Store(store)
    if not tools and not unlearn:
        raise InputError(f"name the tools to retire; toolkeep status {store} lists them")

    def hand_over(row: Row) -> Row:
        old = next((tool for tool in row.example.tools if tool in tools), None)
        return replace(row, aside=f"another tool has taken over from {old}") if old else row

    def make_plan() -> Plan:
        plan = start(opened, "retire")
        parent = plan.parent
        for name in tools:
            if name not in parent.known:
                raise InputError(f'{store} has no tool "{name}"{did_you_mean(name, parent.catalog)}')
        names = dict.fromkeys([*tools, *(parent.not_unlearned if unlearn else ())])
        written = in_shared_weights(parent)
        heads, _ = own_files(tools)
        plan.version = without(plan.version, tools).but(
            action=f"{'unlearn' if unlearn else 'retire'} {', '.join(names)}",
            tools=[
                entry.model_copy(update={"retired": True, "unlearned": entry.name not in written})
                if entry.name in tools and not entry.retired
                else entry
                for entry in parent.tools
            ],
            files={name: checksum for name, checksum in parent.files.items() if name not in heads},
        )
        plan.forget(tools)
        if taken_over:
            plan.edit(hand_over)
        if unlearn:
            teach_declines(plan, now=True)
        return plan

    return carry_out(opened, make_plan, Method.of(None, seed, settings), force=force, progress=progress)


def teach_declines(plan: Plan, *, now: bool = False) -> None:
    """Have the generator decline retired tools' requests.

    A tool whose examples are set aside leaves nothing to decline. It is gone from the weights only if they
    start anew, and `now` has them start anew.
    """
    pending = set(plan.version.not_unlearned)
    declined = [row for row in plan.rows if row.split != "pin" and not pending.isdisjoint(row.example.tools)]
    plan.taught |= {row.key for row in declined}
    had = {name for batch in plan.batches for row in batch for name in row.example.tools}
    stuck = (pending & had).difference(name for row in declined for name in row.example.tools)
    if now and stuck:
        plan.start_anew(Fresh.SHARED_WEIGHTS)
    done = pending if plan.fresh else pending - stuck
    entries = [e.model_copy(update={"unlearned": True}) if e.name in done else e for e in plan.version.tools]
    plan.version = plan.version.but(tools=entries)
