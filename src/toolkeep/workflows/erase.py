"""Removing examples from a store for good, with all that learned from them."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from toolkeep.data.atomic import locked
from toolkeep.data.example import Example
from toolkeep.data.reading.faults import count
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.splits import Row
from toolkeep.engines.auto import learned_files, learned_from
from toolkeep.engines.method import Method, Overrides
from toolkeep.errors import Declined, InputError
from toolkeep.progress import Listener, ignore
from toolkeep.scoring.gate import Standing
from toolkeep.store import files
from toolkeep.store.rows import Labels
from toolkeep.store.store import MANIFEST, Store
from toolkeep.store.version import Refit, Version
from toolkeep.store.writer import Writer, writer
from toolkeep.workflows.plan import start
from toolkeep.workflows.refit import retrained
from toolkeep.workflows.selection import Exactly, Holding, Selection, conversation, takes_line

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Erased:
    requests: list[str]
    """Those of the examples that matched, in any version."""
    log_lines: int
    copies: list[Path]
    """The folders inside the store that had a report, or an export that learned from the examples."""
    version: int
    """The store's current version afterwards."""
    to_refit: list[int]
    """The versions that lose what learned from the examples. Each is refitted when it is next used."""
    pruned: list[int]

    @property
    def anything(self) -> bool:
        return bool(self.requests or self.log_lines or self.copies or self.to_refit or self.pruned)

    def __str__(self) -> str:
        if self.log_lines:
            return f"{count(len(self.requests), 'request')} and {count(self.log_lines, 'line')} of logs"
        return count(len(self.requests), "request") if self.requests else "what an earlier erasure left"


def erase(
    store: str | Path,
    *paths: str | Path,
    matching: str | None = None,
    examples: Iterable[Example] = (),
    confirm: Callable[[Erased], bool] | None = None,
    dry_run: bool = False,
    prune: bool = False,
    seed: int = 0,
    settings: Overrides | None = None,
    mapping: Mapping[str, str] | None = None,
    progress: Listener = ignore,
) -> Erased:
    """Erase exactly the given examples, or those that hold the whole words `matching` in any letter case.

    `confirm` is shown what will go; after a no, this raises `Declined`. The gate cannot refuse an erasure. With
    `prune`, the older versions that learned from the examples are pruned, and never refitted.
    """
    opened, method = Store(store), Method.of(None, seed, settings)
    selection = _selection(opened, paths, list(examples), matching, mapping)
    with writer(opened) as changing:
        traces, head = _Traces(opened, selection), opened.head()
        logs = _logs(opened, selection)
        touched = [v.number for v in traces.versions if traces.lost_by(v) and v.number not in head.pruned]
        taught = {v.number for v in traces.versions if traces.lost_by(v) or traces.rows_of(v)}
        copies = _copies(opened, taught) if taught else {}
        erased = Erased(traces.requests, sum(logs.values()), list(copies), head.current, touched, [])
        traces.warn()
        if dry_run:
            return erased
        if erased.anything and confirm and not confirm(erased):
            raise Declined("nothing was erased, because the answer was no")
        if head.current in taught:
            _succeed(opened, changing, traces, method, progress)
        changing.drop_pending()
        for path in logs:
            # A server may be appending to it, under this lock.
            with locked(path), files.replacing(path) as temporary:
                temporary.touch(path.stat().st_mode)
                temporary.write_bytes(_without(path, selection)[0])
        for path in (path for own in copies.values() for path in own):
            with files.writing(path):
                path.unlink()
        if prune:
            changing.prune(touched)
            erased = replace(erased, to_refit=[], pruned=touched)
        # This is last, so that the same command still finds the examples after a kill.
        _rewrite(opened, changing, traces, method)
    return replace(erased, version=opened.current_number())


def _selection(
    store: Store,
    paths: tuple[str | Path, ...],
    given: list[Example],
    text: str | None,
    mapping: Mapping[str, str] | None,
) -> Selection:
    if (text is None) == (not paths and not given):
        raise InputError("say what to erase: either --matching TEXT, or files of examples")
    if text is not None:
        return Holding(text)
    if paths:
        inputs = read_inputs(paths, store.current().known, mapping=mapping, need_tools=False)
        given = given + inputs.train + inputs.test
    return Exactly(given)


class _Traces:
    """All that a store's versions hold of the selected examples."""

    def __init__(self, store: Store, selection: Selection) -> None:
        self._store, self._selection, self.versions = store, selection, store.versions()
        self.rest: dict[str, list[Row]] = {}
        self.gone: dict[str, list[Row]] = {}
        for checksum in dict.fromkeys(own for version in self.versions for own in version.examples):
            for row in store.batch(checksum):
                (self.gone if self.takes(row) else self.rest).setdefault(checksum, []).append(row)
        self._found = {conversation(r.example.turns): r.example for rows in self.gone.values() for r in rows}
        self.requests = [example.request for example in self._found.values()]
        self.keys, self.files = set[str](), self._left_earlier()
        for version in self.versions:
            rows, labels = self.rows_of(version), Labels(version)
            self.keys.update(labels.example(row).key for row in rows)
            paths = store.paths(version) if rows else {}
            self.files.update(paths[name] for name in learned_from(version, rows))

    def takes(self, row: Row) -> bool:
        return not row.built_in and self._selection.takes(row.example)

    def rows_of(self, version: Version) -> list[Row]:
        return [row for checksum in version.examples for row in self.gone.get(checksum, ())]

    def lost_by(self, version: Version) -> set[str]:
        return {name for name, path in self._store.paths(version).items() if path in self.files}

    def _left_earlier(self) -> set[Path]:
        """Earlier releases erased examples and left the weights. Those that a later version took over are clean."""
        left, clean, checksums = set[Path](), set[Path](), self._store.head().versions
        for version in self.versions:
            first = self._store.manifest_file(version.number, checksums[version.number]).name == MANIFEST
            paths = self._store.paths(version)
            (clean if first or version.cleansed else left).update(
                paths[name] for name in learned_files(version)
            )
        return left - clean

    def warn(self) -> None:
        """Of text that stays, and that the user may believe to be gone."""
        selection = self._selection
        if isinstance(selection, Holding):
            entries = (entry for version in self.versions for entry in version.tools)
            if named := sorted({e.name for e in entries if selection.within([e.description, e.parameters])}):
                log.warning("the text is also in the definition of %s, which is not erased", ", ".join(named))
        elif isinstance(selection, Exactly):
            if absent := selection.absent_from(self._found.keys()):
                first = absent[0].origin or f'"{absent[0].request}"'
                log.warning(
                    "the store does not have %s, such as %s", count(len(absent), "given example"), first
                )
            others = (row.example for rows in self.rest.values() for row in rows if not row.built_in)
            if echoes := {conversation(own.turns) for own in others if selection.echoed_by(own)}:
                log.warning(
                    "the same words stay in %s, in other letters or another conversation; --matching erases those",
                    count(len(echoes), "other example"),
                )


def _succeed(store: Store, changing: Writer, traces: _Traces, method: Method, progress: Listener) -> None:
    """Make a version without the examples current, so that the store can answer at every moment."""
    plan = start(store, "erase")
    plan.batches = [[row for row in batch if not traces.takes(row)] for batch in plan.batches]
    version, written = plan.version.but(scores=store.scores(plan.parent)), dict[str, Path]()
    if lost := traces.lost_by(plan.parent):
        plan.parent = _lacking(plan.parent, lost)
        version, written = retrained(store, plan, method, progress)
    changing.promote(_unrecorded(version, traces.keys), written, plan.files_of_examples())


def _rewrite(store: Store, changing: Writer, traces: _Traces, method: Method) -> None:
    """Take the examples, their results and what learned from them out of the older versions, in one step."""
    renamed = {own: changing.add_examples(traces.rest[own]) for own in traces.gone if own in traces.rest}
    refit = Refit(
        seed=method.seed, settings=method.settings.model_dump(exclude_defaults=True, exclude={"runtime"})
    )
    rewritten = []
    for version in traces.versions:
        if (lost := traces.lost_by(version)) or traces.rows_of(version):
            left = _unrecorded(store.with_record(version).but(scores=store.scores(version)), traces.keys)
            examples = [renamed.get(own, own) for own in version.examples if own in traces.rest]
            rewritten.append(
                _lacking(left, lost).but(examples=examples, refit=refit if lost else version.refit)
            )
    changing.rewrite(rewritten)


def _lacking(version: Version, names: Set[str]) -> Version:
    return version.but(
        files={name: checksum for name, checksum in version.files.items() if name not in names},
        homes={name: home for name, home in version.homes.items() if name not in names},
    )


def _unrecorded(version: Version, keys: Set[str]) -> Version:
    """A case's key is a digest of its text, which would confirm a guess at it."""

    def without(standings: Mapping[str, Standing]) -> dict[str, Standing]:
        left = {tool: own.only(own.right.keys() - keys) for tool, own in standings.items()}
        return {tool: own for tool, own in left.items() if own.right}

    latest = without(version.latest)
    scores = {tool: latest[tool].tally for tool in version.scores or () if tool in latest}
    best = {tool: own for tool, own in (latest | without(version.best)).items() if tool in latest}
    return version.but(latest=latest, best=best, scores=scores)


def _logs(store: Store, selection: Selection) -> dict[Path, int]:
    """The store's other files of JSON Lines that match, each with its number of such lines."""
    paths = (path for path in store.path.rglob("*.jsonl") if path.parent != store.path / "examples")
    return {path: gone for path in paths if (gone := _without(path, selection)[1])}


def _without(path: Path, selection: Selection) -> tuple[bytes, int]:
    lines = path.read_bytes().splitlines(keepends=True)
    kept = [line for line in lines if not takes_line(selection, line)]
    return b"".join(kept), len(lines) - len(kept)


def _copies(store: Store, versions: Set[int]) -> dict[Path, Sequence[Path]]:
    """The files of the reports in the store's folder, and of these versions' exports there.

    The file by which each is found comes last, so that an interrupted erasure finds it again.
    """
    found: dict[Path, Sequence[Path]] = {}
    for mark in store.path.rglob("store-1-history.csv"):
        own = [*mark.parent.glob("index.html"), *mark.parent.glob("store-[0-9]*-*.*")]
        found[mark.parent] = sorted(own, key=mark.__eq__)
    for mark in store.path.rglob("toolkeep-export.json"):
        try:
            export = json.loads(mark.read_bytes())
            number, names = export["version"], set(export["files"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{mark} is damaged; delete that export, or move it out of the store") from error
        if number in versions:
            own = [
                path for path in mark.parent.rglob("*") if path.relative_to(mark.parent).as_posix() in names
            ]
            found[mark.parent] = [*own, mark]
    return found
