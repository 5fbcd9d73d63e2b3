"""Removing examples from a store for good."""

import json
import logging
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toolkeep.data.atomic import locked
from toolkeep.data.example import NO_CALL, Example, words
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.splits import Row
from toolkeep.engines.auto import own_files
from toolkeep.engines.method import Method, Overrides
from toolkeep.errors import InputError
from toolkeep.progress import Listener, ignore
from toolkeep.store import files
from toolkeep.store.store import Store
from toolkeep.store.writer import Writer, writer
from toolkeep.workflows.plan import start
from toolkeep.workflows.retire import teach_declines
from toolkeep.workflows.update import apply

log = logging.getLogger(__name__)

Matcher = Callable[[str], bool]


@dataclass(frozen=True)
class Erased:
    requests: list[str]
    """Those of the examples that matched, in any version."""
    log_lines: int
    version: int
    """The store's current version afterwards."""
    still_learned: list[int]
    """The versions whose weights learned from the examples, and are still there."""
    pruned: list[int]


def erase(
    store: str | Path,
    *paths: str | Path,
    matching: str | None = None,
    examples: Iterable[Example] = (),
    dry_run: bool = False,
    prune: bool = False,
    seed: int = 0,
    settings: Overrides | None = None,
    mapping: Mapping[str, str] | None = None,
    progress: Listener = ignore,
) -> Erased:
    """Erase the examples that hold the text `matching`, or the given requests, and refit what learned from them.

    Letter case is ignored. The gate cannot refuse this. With `prune`, older weights that learned from them go too.
    """
    opened, method = Store(store), Method.of(None, seed, settings)
    matches = _matcher(opened, paths, list(examples), matching, mapping)

    def hit(row: Row) -> bool:
        example = row.example
        calls = [call.arguments for turn in example.turns for call in turn.calls] + [
            c.arguments for c in example.calls
        ]
        texts = _texts([[turn.content for turn in example.turns], example.answer, calls])
        return not row.built_in and any(map(matches, texts))

    with writer(opened) as changing:
        versions, head = opened.versions(), opened.head()
        batches = {own: opened.batch(own) for own in dict.fromkeys(c for v in versions for c in v.examples)}
        hits = {own: found for own, rows in batches.items() if (found := list(filter(hit, rows)))}
        learned = {own for own, rows in hits.items() if any(row.split != "pin" for row in rows)}
        tainted = [
            v.number for v in versions if v.files and v.number not in head.pruned and learned & {*v.examples}
        ]
        requests = list(dict.fromkeys(row.example.request for rows in hits.values() for row in rows))
        logs = _logs(opened, matches)
        result = Erased(requests, sum(logs.values()), head.current, tainted, [])
        entries = (entry for version in versions for entry in version.tools)
        if named := {
            e.name for e in entries if matching and any(map(matches, _texts([e.description, e.parameters])))
        }:
            log.warning(
                "the text is also in the definition of %s, which is not erased", ", ".join(sorted(named))
            )
        if dry_run:
            return result
        if hits.keys() & set(opened.current().examples):
            _refit(opened, changing, hit, method, progress)
        current = opened.current_number()
        older = [number for number in tainted if number != current]
        if prune:
            changing.prune(older)
        changing.drop_pending()
        for path in logs:
            # A server may be appending to it, under this lock.
            with locked(path), files.replacing(path) as temporary:
                temporary.touch(path.stat().st_mode)
                temporary.write_bytes(_without(path, matches)[0])
        _rewrite(opened, changing, {own: [r for r in batches[own] if not hit(r)] for own in hits}, hits)
    return replace(result, version=current, still_learned=[] if prune else older, pruned=older * prune)


def _matcher(
    store: Store,
    paths: tuple[str | Path, ...],
    given: list[Example],
    text: str | None,
    mapping: Mapping[str, str] | None,
) -> Matcher:
    if (text is None) == (not paths and not given):
        raise InputError("say what to erase: either --matching TEXT, or files of examples")
    if text is not None:
        if not (wanted := _folded(text)):
            raise InputError("the text to erase is empty, and would match every example; give a word or more")
        return lambda found: wanted in _folded(found)
    if paths:
        inputs = read_inputs(paths, store.current().known, mapping=mapping, need_tools=False)
        given = given + inputs.train + inputs.test
    requests = {tuple(words(example.request) or [example.request]) for example in given}
    return lambda found: tuple(words(found) or [found]) in requests


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _refit(
    store: Store, changing: Writer, hit: Callable[[Row], bool], method: Method, progress: Listener
) -> None:
    plan = start(store, "erase")
    gone = [row for batch in plan.batches for row in batch if hit(row) and row.split != "pin"]
    plan.batches = [[row for row in batch if not hit(row)] for batch in plan.batches]
    version = plan.version
    in_weights = {name for row in gone if row.split != "gate" for name in row.example.tools}
    if in_weights and (
        version.engine == "generator"
        or (version.in_generator and in_weights & {*version.in_generator, NO_CALL})
    ):
        log.info("A generator cannot forget one example, so it is trained anew on the others.")
        plan.start_anew("generator")
        teach_declines(plan)
    if all(row.built_in or row.split == "pin" for row in plan.rows):
        blank = plan.version.but(files={}, latest={}, best={}, scores={}, by_generator=[], in_generator=[])
        changing.promote(blank, {}, plan.files_of_examples())
    else:
        apply(store, plan, method, lambda: changing, force=True, progress=progress)


def _logs(store: Store, matches: Matcher) -> dict[Path, int]:
    """The store's other files of JSON Lines that match, each with its number of such lines."""
    paths = (path for path in store.path.rglob("*.jsonl") if path.parent != store.path / "examples")
    return {path: gone for path in paths if (gone := _without(path, matches)[1])}


def _without(path: Path, matches: Matcher) -> tuple[bytes, int]:
    lines = path.read_bytes().splitlines(keepends=True)
    kept = [line for line in lines if not any(map(matches, _line_texts(line)))]
    return b"".join(kept), len(lines) - len(kept)


def _line_texts(line: bytes) -> Iterable[str]:
    try:
        return list(_texts(json.loads(line)))
    except (ValueError, RecursionError):
        return [line.decode(errors="replace")]


def _rewrite(
    store: Store, changing: Writer, rest: Mapping[str, list[Row]], hits: Mapping[str, list[Row]]
) -> None:
    """Give every version its files of examples without the erased ones, and take what was cached of them."""
    renamed = {own: changing.add_examples(rows) if rows else None for own, rows in rest.items()}
    rewritten = []
    for version in store.versions():
        if own := [checksum for checksum in version.examples if checksum in hits]:
            rows = (row for checksum in own for row in hits[checksum] if row.split != "pin")
            _, cached = own_files({name for row in rows for name in row.example.tools})
            examples = [new for checksum in version.examples if (new := renamed.get(checksum, checksum))]
            kept = {name: checksum for name, checksum in version.files.items() if name not in cached}
            rewritten.append(version.but(examples=examples, files=kept))
    changing.rewrite(rewritten)
