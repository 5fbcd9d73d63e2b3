"""Moving between versions, and deleting old ones' weights."""

import logging
from pathlib import Path

from toolkeep.data.reading.faults import count
from toolkeep.errors import InputError, StoreError
from toolkeep.progress import Listener, ignore
from toolkeep.store.store import Store, past_damage
from toolkeep.store.version import Version
from toolkeep.store.writer import writer
from toolkeep.workflows.refit import refit
from toolkeep.workflows.status import stored_examples

log = logging.getLogger(__name__)


def rollback(store: str | Path, version: int | None = None, *, progress: Listener = ignore) -> int:
    """Make another version current, by default the one that the current one came from, and return its number.

    Weights, catalog and examples move together. Newer versions are kept, so this can also go forward.
    """
    opened = Store(store)
    with writer(opened) as changing:
        if version is None and (version := opened.current().parent) is None:
            raise InputError(f"{store} is at its first version; to go forward, name a version")
        left = opened.current_number()
        changing.switch(refit(opened, changing, version, "auto", progress))
    with past_damage():  # A rollback is also the way out of a damaged version.
        had, has = ({e.key for e in stored_examples(store, version=n, pins=True)} for n in (left, version))
        if had - has:
            log.warning(
                "version %d lacks %s that version %d has", version, count(len(had - has), "pin"), left
            )
    return version


def prune(store: str | Path, *, keep: int = 3, damaged: bool = False) -> list[int]:
    """Delete the weights of all but the current and the `keep` newest versions, and return their numbers.

    Their examples and scores stay. With `damaged`, it instead drops the older versions that are damaged, whole.
    """
    if keep < 0:
        raise InputError(f"cannot keep {keep} versions; give 0 or more")
    opened = Store(store)
    with writer(opened) as changing:
        head = opened.head()
        if damaged:
            opened.check(opened.current())
            changing.rewrite(
                (), dropped := [number for number in head.versions if _is_damaged(opened, number)]
            )
            return dropped
        whole = [
            version
            for version in opened.sound(Version)
            if version.files and version.number not in head.pruned
        ]
        old = [version for version in whole[: max(0, len(whole) - keep)] if version.number != head.current]
        changing.prune(version.number for version in old)
    return [version.number for version in old]


def _is_damaged(store: Store, number: int) -> bool:
    try:
        version = store.version(number)
        store.check(version.but(files={}) if number in store.head().pruned else version)
    except StoreError:
        return True
    return False
