"""Reads the notation that `data/README.md` defines. As a program, it checks the files that it is given."""

import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

ARGUMENT = re.compile(
    r"([\w.\-]+)(\*?) (string|integer|number|boolean|date|time|enum\(([^)]*)\))(\[\])?(?::\s*(.*))?"
)
MARK = re.compile(r"\[([^\[\]|]+)\|([\w.\-]+)(?:([=~^])([^\[\]]*))?\]|\{([^{}\[\]]+)\}")


class NotationError(ValueError):
    pass


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str
    description: str = ""
    required: bool = False
    choices: tuple[str, ...] = ()
    many: bool = False


@dataclass
class Tool:
    name: str
    description: str
    arguments: dict[str, Argument] = field(default_factory=dict)


@dataclass(frozen=True)
class Mark:
    start: int
    end: int
    argument: str
    choice: str | None = None
    role: str = "value"  # or "excluded", "reference"


@dataclass(frozen=True)
class Text:
    words: str
    marks: tuple[Mark, ...] = ()
    loose: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True)
class Row:
    tool: str | None
    sign: str
    request: Text
    before: Text | None = None


@dataclass
class Catalog:
    name: str
    tools: dict[str, Tool] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    several: list[list[Row]] = field(default_factory=list)

    @property
    def held_out(self) -> bool:
        return zlib.crc32(self.name.encode()) % 12 == 0


def marked(line: str, tool: Tool | None) -> Text:
    words, marks, loose, done = "", [], [], 0
    for match in MARK.finditer(line):
        said, name, sign, choice, stray = match.groups()
        words += line[done : match.start()]
        start, done = len(words), match.end()
        words += said or stray
        if stray:
            loose.append((start, len(words)))
            continue
        argument = tool.arguments.get(name) if tool else None
        if argument is None:
            raise NotationError(f"{name!r} is no argument of this line's tool")
        if argument.choices and sign != "^" and choice not in argument.choices:
            raise NotationError(f"{name} needs one of {argument.choices} after its sign")
        if not argument.choices and (choice or sign == "="):
            raise NotationError(f"{name} has no choices")
        role = {"~": "excluded", "^": "reference"}.get(sign, "value")
        marks.append(Mark(start, len(words), name, choice or None, role))
    words += line[done:]
    if re.search(r"\|[^\s\]]*\]|\{[^}]*$|^[^{]*\}", words) or not words.strip():
        raise NotationError("a mark is broken, or stands inside another")
    return Text(words, tuple(marks), tuple(loose))


def _row(tool: Tool | None, sign: str, line: str, before: Text | None) -> Row:
    if tool is None and sign != "?":
        raise NotationError("no @tool comes before this line")
    text = marked(line, tool)
    if bool(text.loose) != (sign == "-"):
        raise NotationError("loose words belong in `-` lines, and every `-` line has some")
    if sign in "?xn" and text.marks:
        raise NotationError(f"a `{sign}` line has no marks")
    if sign == "a" and not text.marks:
        raise NotationError("an `a` line gives a value")
    return Row(tool.name if tool and sign != "?" else None, sign, text, before)


def _clauses(line: str, catalog: Catalog) -> list[Row]:
    rows: list[Row] = []
    for clause in line.split(" && "):
        name, _, words = clause.partition(": ")
        continues = name == "..." and bool(rows)
        tool = catalog.tools.get(str(rows[-1].tool) if continues else name)
        if tool is None:
            raise NotationError(f"{name!r} is no tool of this catalog")
        rows.append(_row(tool, "a" if continues else "+", words, None))
    if len(rows) < 2:
        raise NotationError("an `&` line has several clauses")
    return rows


def _argument(line: str) -> Argument:
    match = ARGUMENT.fullmatch(line)
    if not match:
        raise NotationError("this is no `name type: description`")
    name, star, kind, listed, many, description = match.groups()
    choices = (
        ("true", "false")
        if kind == "boolean"
        else tuple(each.strip() for each in listed.split(","))
        if listed
        else ()
    )
    return Argument(name, "enum" if listed else kind, description or "", bool(star), choices, bool(many))


def read(path: Path) -> tuple[list[Catalog], list[str]]:
    """The catalogs of a file, and what is wrong with each line that was left out."""
    catalogs: list[Catalog] = []
    faults = []
    tool, before, defining = None, None, False
    for number, raw in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        line = raw.strip()
        sign, _, rest = line.partition(" ")
        try:
            if not line:
                continue
            if sign == "==":
                catalogs.append(Catalog(rest))
                tool, before, defining = None, None, False
            elif not catalogs:
                raise NotationError("a file begins with `== name`")
            elif raw.startswith("tool "):
                name, _, description = rest.partition(":")
                tool = catalogs[-1].tools[name] = Tool(name, description.strip())
                defining = True
            elif raw.startswith("@"):
                tool, before, defining = catalogs[-1].tools.get(line[1:]), None, False
                if tool is None:
                    raise NotationError("no such tool")
            elif raw.startswith(" ") and defining and tool:
                argument = _argument(line)
                tool.arguments[argument.name] = argument
            elif raw.startswith(" ") and before and sign in ("a", "y", "n", "x", "+", "-"):
                catalogs[-1].rows.append(_row(tool, sign, rest, before))
            elif raw.startswith(("+ ", "- ", "? ")):
                before = None
                catalogs[-1].rows.append(_row(tool, sign, rest, None))
            elif raw.startswith("< "):
                before = None
                before = marked(rest, tool)
            elif raw.startswith("& "):
                catalogs[-1].several.append(_clauses(rest, catalogs[-1]))
            else:
                raise NotationError("this line's sign is unknown, or wrong here")
        except NotationError as error:
            faults.append(f"{path}:{number}: {error}: {line[:90]}")
    return catalogs, faults


def read_all(paths: Iterable[Path]) -> list[Catalog]:
    catalogs = []
    for path in sorted(paths):
        found, faults = read(path)
        if faults:
            raise NotationError("\n".join(faults))
        catalogs += found
    return catalogs


if __name__ == "__main__":
    checked = [read(Path(name)) for name in sys.argv[1:]]
    everything = [catalog for found, _ in checked for catalog in found]
    signs = Counter(row.sign for catalog in everything for row in catalog.rows) + Counter(
        "&" for catalog in everything for _ in catalog.several
    )
    wrong = [fault for _, faults in checked for fault in faults]
    print(*wrong, f"{len(everything)} catalogs, {signs.total()} requests: {dict(signs)}", sep="\n")
    sys.exit(bool(wrong))
