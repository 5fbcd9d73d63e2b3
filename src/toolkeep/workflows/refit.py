"""Making anew the parts that a version lost to an erasure."""

import logging
from pathlib import Path

from toolkeep.engines.assignment import after_erasure
from toolkeep.engines.auto import Fresh, in_shared_weights, reads_definitions, shared_weights
from toolkeep.engines.method import Method
from toolkeep.progress import Listener, ignore
from toolkeep.store.store import Store
from toolkeep.store.version import Version
from toolkeep.store.writer import Writer, writer
from toolkeep.workflows.candidate import prepare
from toolkeep.workflows.plan import Plan
from toolkeep.workflows.retire import teach_declines

log = logging.getLogger(__name__)


def whole(store: Store, number: int | None, device: str = "auto", progress: Listener = ignore) -> Version:
    """A version, by default the current one, that is ready to be used. Only a refit takes the store's lock."""
    if (version := store.version(number)).refit is None:
        return version
    with writer(store) as changing:
        return refit(store, changing, version.number, device, progress)


def refit(store: Store, changing: Writer, number: int, device: str, progress: Listener) -> Version:
    stored = store.version(number)
    if stored.refit is None:
        return stored
    if number in store.head().pruned:
        raise store.was_pruned(number)
    log.info("Examples were erased from version %d, so what learned from them is trained again.", number)
    method = Method.of(None, stored.refit.seed, stored.refit.settings).on(device)
    rest = store.with_record(stored).but(refit=None)
    plan = Plan(rest, rest, [store.batch(checksum) for checksum in rest.examples])
    version, written = retrained(store, plan, method, progress)
    changing.complete(version.but(forced=stored.forced), written, plan.files_of_examples())
    return store.version(number)


def retrained(
    store: Store, plan: Plan, method: Method, progress: Listener
) -> tuple[Version, dict[str, Path]]:
    """The version and its new files, where the parent lacks some. The gate scores it, and cannot refuse it."""
    rows = plan.lesson(0).rows
    plan.version = version = after_erasure(plan.version, rows)
    # The reader answers without examples, from the store's own copy. A generator alone then has nothing to say.
    if not reads_definitions(version) and all(row.built_in or row.split in ("gate", "stop") for row in rows):
        return version.but(files={}, latest={}, best={}, scores={}), {}
    if in_shared_weights(version) and not shared_weights(store.paths(plan.parent)):
        log.info("A generator cannot forget one example, so it is trained anew on the others.")
        plan.start_anew(Fresh.SHARED_WEIGHTS)
        teach_declines(plan)
    candidate, written = prepare(store, plan, method, progress)
    return candidate.version, written
