"""What is wrong with an input, and where."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolkeep.errors import InputError

SHOWN = 10


@dataclass(frozen=True, slots=True)
class Fault:
    origin: str
    """`file:line`, or the file alone."""
    cause: str
    skippable: bool = True
    """Whether it spoils just one row. A file that cannot be read to its end is never skipped."""

    def __str__(self) -> str:
        return printable(f"{self.origin}: {self.cause}")


class Unreadable(InputError):
    """A file cannot be read from this line on."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def printable(text: str) -> str:
    """One line that a terminal shows as it is, whatever a file held."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def refusal(faults: Sequence[Fault]) -> InputError:
    lines = [str(fault) for fault in faults[:SHOWN]]
    if len(faults) > SHOWN:
        lines.append(f"... and {len(faults) - SHOWN:,} more; `toolkeep check` lists them all")
    if all(fault.skippable for fault in faults):
        lines.append(f"Correct {count(len(faults), 'faulty row')}, or go on without by --skip-faulty.")
    return InputError("\n".join(lines))
