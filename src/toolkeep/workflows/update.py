"""The frame that every change of weights shares: lock, plan, train, gate, promote."""

import logging
from collections.abc import Callable
from contextlib import ExitStack

from toolkeep.engines.auto import on_main
from toolkeep.engines.method import Method
from toolkeep.engines.models import with_base
from toolkeep.progress import Listener
from toolkeep.scoring.gate import PINS, Broken, Finding
from toolkeep.store.rows import Labels
from toolkeep.store.store import Store
from toolkeep.store.writer import Writer, writer
from toolkeep.tools.call import describe
from toolkeep.workflows.candidate import prepare
from toolkeep.workflows.plan import Plan
from toolkeep.workflows.result import GateRefused, Update

log = logging.getLogger(__name__)

_LISTED = 12


def differences(plan: Plan) -> dict[str, list[str]]:
    added = {name: ["+ a new tool"] for name in plan.version.catalog if name not in plan.parent.catalog}
    return added | {name: change.lines() for name, change in plan.changes.items()}


def _lost_pins(plan: Plan) -> Finding | None:
    """A pin is also broken when its tool is retired, or changes so that its call no longer fits."""
    labels, standing = Labels(plan.version), plan.parent.latest.get(PINS)
    before = Labels(plan.parent)
    pairs = (
        pair for both in zip(plan.stored, plan.batches, strict=False) for pair in zip(*both, strict=False)
    )
    broken = [
        Broken(
            request=was.example.request, expected=describe(was.example.calls), actual=now.aside or "no call"
        )
        for was, now in pairs
        if was.split == now.split == "pin" and not was.aside and was.example.request == now.example.request
        if now.aside or labels.example(now).tools != before.example(was).tools
    ]
    if standing is None or not broken:
        return None
    return Finding(
        tool=PINS, verdict="harmed", before=standing.tally, against=plan.parent.number, broken=broken
    )


def carry_out(
    store: Store, make_plan: Callable[[], Plan], method: Method, *, force: bool, progress: Listener
) -> Update:
    """Every process runs this. The main one alone locks, plans and writes."""
    method.settings.runtime.announce()
    with ExitStack() as stack:
        writers: list[Writer] = []
        on_main(lambda: writers.append(stack.enter_context(writer(store))))
        plan = on_main(make_plan)
        left_out = tuple(plan.left_out)
        if (lost := _lost_pins(plan)) and not force:
            raise GateRefused((lost,))
        if not plan.needs_training:
            if plan.version.tools == plan.parent.tools and plan.files_of_examples() == plan.parent.examples:
                return Update(plan.parent.number, changed=False, left_out=left_out)
            # Only the catalog or held-out rows changed, and the weights stay as they are.
            scores = {t: own for t, own in store.scores(plan.parent).items() if t in plan.version.latest}
            version = plan.version.but(scores=scores, forced=bool(lost))
            on_main(lambda: writers[0].promote(version, {}, plan.files_of_examples()))
            return Update(version.number, changed=True, differences=differences(plan), left_out=left_out)

        plan.arrange(method)
        plan.version = on_main(lambda: with_base(plan.version))
        candidate, written = prepare(store, plan, method, progress)
        findings, version = tuple(candidate.findings), candidate.version
        if version.forced and not force:
            raise GateRefused(findings)
        on_main(lambda: writers[0].promote(version, written, plan.files_of_examples()))
    _warn_of_weak(findings, plan)
    return Update(
        version.number,
        changed=True,
        differences=differences(plan),
        findings=findings,
        steps=version.training["steps"],
        examples_trained=version.training["presentations"],
        seconds=version.training["seconds"],
        stopped_by=version.training["reason"],
        advice=tuple(candidate.advice),
        left_out=left_out,
    )


def _warn_of_weak(findings: tuple[Finding, ...], plan: Plan) -> None:
    """The gate protects only earlier tools, so a new one is promoted however badly it was learned."""
    if weak := [f.tool for f in findings if f.verdict == "new" and f.after and f.after.accuracy < 0.5]:
        longer = " or, if it stopped improving, train longer with --set recipe.min_gain=0.02"
        log.warning(
            "under half of the held-out cases are right for %s; toolkeep eval shows the misses. Give more "
            "examples (toolkeep examples can write some)%s",
            ", ".join(weak[:_LISTED]) + ", ..." * (len(weak) > _LISTED),
            "" if plan.version.tagged(weak) else longer,
        )
