"""Teaching a store new or changed tools."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from toolkeep.data.example import Example
from toolkeep.data.reading.checks import review
from toolkeep.data.reading.faults import refusal
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.dialogue.conversation import Dialogue
from toolkeep.engines.auto import learner, on_main, reads_definitions
from toolkeep.engines.method import Method, Overrides
from toolkeep.errors import InputError
from toolkeep.progress import Listener, ignore
from toolkeep.store.store import Store
from toolkeep.tools.tool import Tool
from toolkeep.workflows.caller import Caller
from toolkeep.workflows.check import readable
from toolkeep.workflows.intake import check_renames, plan_learning
from toolkeep.workflows.plan import Plan
from toolkeep.workflows.result import Update
from toolkeep.workflows.update import carry_out, differences

log = logging.getLogger(__name__)


def learn(
    store: str | Path,
    *paths: str | Path,
    tools: Iterable[Tool] = (),
    examples: Iterable[Example] = (),
    renames: Iterable[str] = (),
    corrections: bool | None = None,
    strategy: str | None = None,
    seed: int = 0,
    settings: Overrides | None = None,
    force: bool = False,
    dry_run: bool = False,
    skip_faulty: bool = False,
    mapping: Mapping[str, str] | None = None,
    now: datetime | None = None,
    progress: Listener = ignore,
) -> Update:
    """Learn from files, folders and objects, as a new version. Raises `GateRefused` if an earlier tool is harmed.

    Each rename is `TOOL.OLD=NEW`. A few examples for unchanged tools are corrections, unless `corrections`
    says otherwise. `now` is when examples without a date of their own were written, by default today.
    """
    opened, method = Store(store), Method.of(strategy, seed, settings)
    test: list[Example] = []

    def make_plan() -> Plan:
        version = opened.current()
        known = version.catalog
        inputs = read_inputs(
            paths, known, tools=tools, examples=examples, skip_faulty=skip_faulty, mapping=mapping
        )
        # A generator's tokenizer takes seconds to load, and its training refuses such a row by itself.
        if skip_faulty or reads_definitions(version):
            inputs = readable(inputs, partial(learner(version, method, Dialogue).faults, version))
        if inputs.skipped and not skip_faulty:
            raise refusal(inputs.skipped)
        if not inputs.train and not inputs.catalog:
            only_tests = ": test.* files are only scored, by toolkeep eval" if inputs.test else ""
            raise InputError(f"there is nothing to learn{only_tests}; give tools, examples or both")
        report = review(inputs, known)
        for warning in report.warnings():
            log.warning("%s", warning)
        test.extend(inputs.test)
        plan = plan_learning(opened, inputs, renames, corrections, now)
        for name, change in plan.changes.items():
            if not dry_run:
                log.info("%s changes:\n  %s", name, "\n  ".join(change.lines()))
        if not (dry_run or force):
            check_renames(plan)
        return plan

    if dry_run:
        plan = on_main(make_plan)
        plan.arrange(method)
        return Update(
            plan.parent.number, changed=False, differences=differences(plan), left_out=tuple(plan.left_out)
        )
    update = carry_out(opened, make_plan, method, force=force, progress=progress)
    if update.changed and (rows := on_main(lambda: test)):
        caller = Caller(store, version=update.version, device=method.settings.runtime.device)
        try:
            return replace(update, test=caller.score(rows, progress))
        except InputError as error:  # The version is in place, so this is no failure of the command.
            log.warning("the test rows were not scored: %s", error)
    return update
