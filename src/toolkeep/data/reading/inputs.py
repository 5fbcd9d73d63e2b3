"""From paths and objects to a catalog and checked examples."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolkeep.data.example import Example
from toolkeep.data.reading.collector import Collector, Row
from toolkeep.data.reading.definitions import Definitions, tools_in_prose
from toolkeep.data.reading.faults import Fault, count, printable, refusal
from toolkeep.data.reading.marks import implied_tools, with_types
from toolkeep.data.reading.readers.files import find_files
from toolkeep.data.reading.validation import validated
from toolkeep.data.reading.written import calls_of_known, check_is_words
from toolkeep.errors import InputError
from toolkeep.tools.definitions import check_count, check_tool
from toolkeep.tools.tool import Catalog, Tool

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    catalog: Catalog
    """Only the tools that these inputs define."""
    train: list[Example]
    test: list[Example]
    skipped: list[Fault] = field(default_factory=list)
    validated: bool = True
    """False when there was no definition at all to check the calls against."""


def _take_from_prose(rows: list[Row], definitions: Definitions, known: Catalog) -> None:
    """Tools that a system message merely spells out count only when the rows cannot do without them."""
    defined = {*known, *definitions.catalog()}
    called = (c for row in rows if row.from_file and not row.marked for e in row.examples for c in e.calls)
    if defined and all(call.name in defined for call in called):
        return
    for row in rows:
        first = row.examples[0]
        for turn in first.history if row.from_file else ():
            if turn.role == "system" and (tools := tools_in_prose(turn.content)):
                try:
                    row.conflicts = {**(row.conflicts or {}), **definitions.carry(tools, first.origin)}
                except InputError as error:
                    row.conflicts = {"": str(error)}


def _catalog(rows: list[Row], definitions: Definitions, known: Catalog) -> Catalog:
    _take_from_prose(rows, definitions, known)
    definitions.warn_of_drift()
    defined = definitions.catalog()
    implied = list(implied_tools((row.examples[0].calls[0] for row in rows if row.marked), defined, known))
    check_count(len(implied))
    if defined and implied:
        names = printable(", ".join(tool.name for tool in implied)[:300])
        log.warning(
            "No file of tools defines these intents, so their tools are made from their marks: %s", names
        )
    return defined.with_tools(map(check_tool, implied))


def _checked(row: Row, definitions: Definitions, catalog: Catalog | None) -> list[Example]:
    for name, cause in (row.conflicts or {}).items():
        if not definitions.is_declared(name):
            raise InputError(cause)
    checked = []
    for example in row.examples:
        if catalog and row.marked:
            example = with_types(example, catalog)
        # Words after a result may well tell of the call that was made.
        elif catalog and row.from_file and example.answer and not example.calls and not example.steps:
            calls = calls_of_known(example.answer, catalog)
            example = replace(example, calls=calls, answer=None) if calls else example
        if row.from_file and example.answer and not example.calls:
            check_is_words(example.answer)
        checked.append(validated(example, catalog))
    return checked


def _drop_closings(rows: list[Row]) -> None:
    """Words after a result teach a model to stop calling, which only one that chains calls has to learn."""
    if any(example.steps and example.calls for row in rows if not row.test for example in row.examples):
        return
    dropped = 0
    for row in rows:
        if row.from_file and any(example.steps for example in row.examples):
            kept = [example for example in row.examples if example.calls or not example.steps]
            dropped += len(row.examples) - len(kept)
            row.examples = kept
    if dropped:
        log.info("Left out %s in words after a result: no example chains calls", count(dropped, "message"))


def gather(
    paths: Sequence[str | Path],
    known: Catalog | None = None,
    *,
    tools: Iterable[Tool] = (),
    examples: Iterable[Example] = (),
    need_tools: bool = True,
    ignore: Iterable[Path] = (),
    mapping: Mapping[str, str] | None = None,
) -> Inputs:
    """Everything that can be read, with every fault in `skipped`."""
    reader, ignored = Collector(mapping), {path.resolve() for path in ignore}
    for number, tool in enumerate(tools):
        reader.tool(tool, f"tools[{number}]")
    for path, named in find_files([paths] if isinstance(paths, str | Path) else paths):
        if named or path.resolve() not in ignored:
            reader.file(path, named=named)
    for number, example in enumerate(examples):
        reader.example(example, f"examples[{number}]")

    known = known or Catalog()
    catalog = _catalog([item for item in reader.found if isinstance(item, Row)], reader.definitions, known)
    whole = known.with_tools(catalog.values())
    against = whole if whole or need_tools else None
    rows, faults = [], []
    for item in reader.found:
        if not isinstance(item, Row):
            faults.append(item)
            continue
        try:
            item.examples = _checked(item, reader.definitions, against)
            rows.append(item)
        except InputError as error:
            faults.append(Fault(item.examples[0].origin, str(error)))
    if reader.map:
        faults += reader.map.faults()
        reader.map.warn()
    if reader.rejected:
        left_out, first = count(len(reader.rejected), "row"), printable(reader.rejected[0])
        log.warning("Left out %s marked as not to be learned; the first is %s", left_out, first)
    _drop_closings(rows)
    train = [example for row in rows if not row.test for example in row.examples]
    test = [example for row in rows if row.test for example in row.examples]
    # What spoils a file or a tool comes first: it explains many of the faulty rows.
    faults.sort(key=lambda fault: fault.skippable)
    return Inputs(catalog, train, test, faults, validated=against is not None)


def read_inputs(
    paths: Sequence[str | Path],
    known: Catalog | None = None,
    *,
    tools: Iterable[Tool] = (),
    examples: Iterable[Example] = (),
    skip_faulty: bool = False,
    ignore: Iterable[Path] = (),
    mapping: Mapping[str, str] | None = None,
    need_tools: bool = True,
) -> Inputs:
    """Read files, folders and objects, and check each call against their tools and the `known` ones.

    A fault raises `InputError`. With `skip_faulty`, faulty rows are left out and listed instead; a file
    that cannot be read, or a faulty definition in a file of tools, still raises. `ignore` names files
    that a folder holds but that are no input, such as the one being written. `mapping` gives, for rows in a
    layout of their own, the JMESPath of `request`, `tool`, `arguments`, `calls` or `system`.
    """
    inputs = gather(
        paths, known, tools=tools, examples=examples, ignore=ignore, mapping=mapping, need_tools=need_tools
    )
    if faults := [fault for fault in inputs.skipped if not (skip_faulty and fault.skippable)]:
        raise refusal(faults)
    return inputs
